"""The assessments on phantoms that neither the starter model nor the ranking has seen."""

import toys
import uqseg
from uqseg.cli.main import main

SEEDS = range(201, 209)


def write_phantoms(scratch, seeds=SEEDS):
    for seed in seeds:
        phantom = uqseg.make_phantom(seed)
        for channel, volume in enumerate((phantom.ct, phantom.pet)):
            toys.save(volume, scratch / "images" / f"phantom{seed}_000{channel}.nii.gz")
        toys.save(phantom.truth, scratch / "labels" / f"phantom{seed}.nii.gz")


def run(scratch):
    write_phantoms(scratch)
    common = [
        "evaluate",
        "--model",
        "starter",
        "--scans",
        str(scratch),
        "--pet-units",
        "suv",
        "--out",
        str(scratch / "out"),
    ]
    labels = ["--labels", str(scratch / "labels")]
    for more in (
        [*labels, "--also", "dropout,local-gradients"],
        [*labels, "--fast"],
        ["--folds", "0", "--degrade", "noise=0.5,1"],
    ):
        print(*more)
        main([*common, *more])
