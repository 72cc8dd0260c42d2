"""Everything that is wanted of a GPU, checked. It needs a CUDA card, and ends with an error if a target is missed."""

import numpy as np
import torch

import nnunet_peer
import uqseg
from benchmarks.inputs import full_size_model
from benchmarks.solver import liver_in_a_whole_ct, rounds
from benchmarks.timing import say, timed
from shared_data import DATA, LIVER_MODEL


def run(scratch, device="cuda"):
    missed = []

    def check(what, figure, holds):
        say(what, f"{figure} ({'met' if holds else 'MISSED'})")
        missed.extend([what] * (not holds))

    model, scan = uqseg.load_model(LIVER_MODEL), DATA / "liver_ct/test/images/liver_046_0000.nii.gz"
    here, there = (
        uqseg.segment(model, ct=scan, method="tta", also=["local-gradients"], device=d) for d in ("cpu", device)
    )
    dice = min(nnunet_peer.dice(here.maps["labels"].array == n, there.maps["labels"].array == n) for n in (1, 2))
    check("agreement with the CPU, lowest Dice", f"{dice:.4f}", dice >= 0.99)
    apart = np.abs(here.maps["uncertainty"].array - there.maps["uncertainty"].array).max()
    check("largest difference of the uncertainty", f"{apart:.4f}", apart < 0.02)

    folder, phantom = full_size_model(scratch / "model"), uqseg.make_phantom(3, spacing_mm=(3, 2.04, 2.04))
    model, peer = uqseg.load_model(folder), nnunet_peer.predictor(folder, [0], device=device)
    image, properties = (
        np.stack([phantom.ct.array, phantom.pet.array]),
        {"spacing": phantom.ct.grid.spacing_mm.tolist()},
    )

    def ours():  # random weights make a great many lesions, which no real model would have to measure
        return uqseg.segment(model, ct=phantom.ct, pet=phantom.pet, device=device, min_volume_ml=50)

    seconds = min(timed(ours)[0] for _ in range(2))
    theirs = min(timed(peer.predict_single_npy_array, image, properties)[0] for _ in range(2))
    check("a whole body, full-size network, 8 mirrors (the target is for an H100)", f"{seconds:.2f} s", seconds < 3)
    check("beside nnU-Net", f"{theirs / seconds:.1f} times as fast", theirs >= 2 * seconds)

    del peer
    torch.cuda.empty_cache()
    free_bytes, _ = torch.cuda.mem_get_info()
    ballast = torch.empty(max(0, free_bytes - 7 * 10**9), dtype=torch.uint8, device=device)
    used = ours().summary["provenance"]["device"]["name"]
    check("with 7 GB free, as on an 8 GB card, it runs on", used, used != "cpu")
    del ballast
    torch.cuda.empty_cache()
    print("The target for a round is 0.2 s.")
    rounds(f"a liver in 512 x 512 x 300 on {device}", liver_in_a_whole_ct((1, 0.75, 0.75)), 8, device)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}")
