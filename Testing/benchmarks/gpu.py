"""Everything that is wanted of a GPU, checked. It needs a CUDA card, and ends with an error if a target is missed."""

import numpy as np
import torch

import nnunet_peer
import toys
import uqseg
from benchmarks.inputs import full_size_model, real_size_petct
from benchmarks.solver import liver_in_a_whole_ct, rounds
from benchmarks.timing import command, say, timed
from shared_data import DATA, LIVER_MODEL
from uqseg.imaging.resample import resample
from uqseg.model.prepare import prepare
from uqseg.pipeline.inputs import gather_scan


def briefly_trained(folder, device, steps=120):
    """Random weights would give thousands of lesions and no empty tile, so they learn one phantom's hot spots."""
    ct, pet, _ = real_size_petct(1)
    model = uqseg.load_model(full_size_model(folder))
    prepared = prepare(gather_scan(model, ct=ct, pet=pet), model)
    image, rng = prepared.image.to(device), np.random.default_rng(0)
    hot = torch.from_numpy(resample(pet, prepared.placement.grid) > 4).to(device)

    def train(network, fold):
        optimiser = torch.optim.Adam(network.to(device).parameters(), 2e-3)
        network.decoder.seg_layers[-1].bias[0] = 6
        for _ in range(steps):
            first = rng.integers(np.array(hot.shape) - model.plans.patch + 1)
            box = tuple(map(slice, first, first + model.plans.patch))
            with torch.enable_grad(), torch.autocast(device, torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(network(image[None, :, *box]), hot[None, *box].long())
                optimiser.zero_grad()
                loss.backward()
            optimiser.step()
        network.cpu()

    return full_size_model(folder, adjust=train)


def agreement(check, device):
    model, scan = uqseg.load_model(LIVER_MODEL, folds=[0]), DATA / "liver_ct/test/images/liver_046_0000.nii.gz"
    here, there = (
        uqseg.segment(model, ct=scan, method="tta", also=["local-gradients"], device=d) for d in ("cpu", device)
    )
    dice = min(nnunet_peer.dice(here.maps["labels"].array == n, there.maps["labels"].array == n) for n in (1, 2))
    check("agreement with the CPU, lowest Dice", f"{dice:.4f}", dice >= 0.99)
    apart = np.abs(here.maps["uncertainty"].array - there.maps["uncertainty"].array).max()
    check("largest difference of the uncertainty", f"{apart:.4f}", apart < 0.02)
    counts = [sum(lesion.volume_ml >= 0.1 for lesion in result.lesions) for result in (here, there)]
    check("lesions of 0.1 ml or more, on the CPU and the GPU", counts, counts[0] == counts[1])


def whole_body(check, scratch, device):
    folder, (ct, pet, _) = briefly_trained(scratch / "model", device), real_size_petct(2)
    files = {"ct": toys.save(ct, scratch / "ct.nii.gz"), "pet": toys.save(pet, scratch / "pet.nii.gz")}
    model, peer = uqseg.load_model(folder), nnunet_peer.predictor(folder, [0], device=device)

    def ours():
        result = uqseg.segment(model, **files, pet_units="suv", device=device, keep_flagged=True)
        result.save(scratch / "out")
        return result

    def theirs():  # it is given the CT on the PET's grid
        image = np.stack([uqseg.read_volume(path).array for path in (scratch / "fused.nii.gz", files["pet"])])
        labels = peer.predict_single_npy_array(image.astype(np.float32), {"spacing": pet.grid.spacing_mm.tolist()})
        toys.save(uqseg.Volume(labels, pet.grid), scratch / "theirs.nii.gz")
        return labels

    toys.save(uqseg.Volume(resample(ct, pet.grid, fill=-1024).astype(np.int16), pet.grid), scratch / "fused.nii.gz")
    (first, _), (seconds, result) = timed(ours), timed(ours)
    figure = f"{seconds:.2f} s, and {first:.2f} s the first time; {len(result.lesions)} lesions, {result.tiles}"
    check("400 x 400 x 330, files to files, with the model loaded (the target is for an H100)", figure, seconds < 5)
    their_seconds, labels = timed(theirs)
    check("beside nnU-Net", f"{their_seconds:.1f} s; {their_seconds / seconds:.1f} times", their_seconds >= 3 * seconds)
    say("Dice with nnU-Net, whose tiles lie elsewhere", nnunet_peer.dice(labels > 0, result.maps["labels"].array > 0))
    words = ("--ct", files["ct"], "--pet", files["pet"], "--pet-units", "suv", "--keep-flagged")
    say("uqseg segment", command("segment", "--model", folder, *words, "--out", scratch / "out"))

    peer.network.cpu()
    torch.cuda.empty_cache()
    free_bytes, _ = torch.cuda.mem_get_info()
    ballast = torch.empty(max(0, free_bytes - 7 * 10**9), dtype=torch.uint8, device=device)
    seconds, result = timed(ours)
    used = result.summary["provenance"]["device"]["name"]
    check("with 7 GB free, as on an 8 GB card, it runs on", f"{used}, in {seconds:.1f} s", used != "cpu")
    del ballast
    torch.cuda.empty_cache()


def run(scratch, device="cuda"):
    missed = []

    def check(what, figure, holds):
        say(what, f"{figure} ({'met' if holds else 'MISSED'})")
        missed.extend([what] * (not holds))

    agreement(check, device)
    whole_body(check, scratch, device)
    rounds(f"a liver in 512 x 512 x 300 on {device}", liver_in_a_whole_ct((1, 0.75, 0.75)), 8, device)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}")
