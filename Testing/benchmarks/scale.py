"""How everything but the network grows: the network here is tiny."""

from dataclasses import replace

import numpy as np

import toys
import uqseg
from benchmarks.inputs import spotted
from benchmarks.timing import command, say


def segment(title, scratch, model, ct, pet, *more):
    files = [toys.save(volume, scratch / f"{name}.nii") for name, volume in (("ct", ct), ("pet", pet))]
    words = (
        "--model",
        model,
        "--ct",
        files[0],
        "--pet",
        files[1],
        "--pet-units",
        "suv",
        "--out",
        scratch / "out",
        *more,
    )
    cost = command("segment", *words)
    say(title, f"{cost}; {len(uqseg.load_result(scratch / 'out').table)} lesions")


def run(scratch):
    model = toys.threshold_model(scratch / "model", patch=(48, 48, 48), folds=(0,))
    for depth, lesions in ((48, 100), (480, 100), (480, 1000)):
        segment(f"96 x 96 x {depth}", scratch, model, *spotted((depth, 96, 96), lesions), "--no-mirror")
    ct, pet = spotted((250, 128, 128), 200)
    fine = ct.grid.resized((1000, 512, 512))
    ct, pet = (replace(v, array=np.kron(v.array, np.ones((4, 4, 4), v.array.dtype)), grid=fine) for v in (ct, pet))
    for classes in (2, 100):
        labels = {"background": 0, **{f"organ {n}": n for n in range(1, classes - 1)}, "tumour": classes - 1}
        model = toys.threshold_model(scratch / f"model{classes}", patch=(64, 64, 64), labels=labels, folds=(0, 1))
        segment(f"512 x 512 x 1000, PET on the same grid, {classes} classes", scratch, model, ct, pet, "--no-mirror")
