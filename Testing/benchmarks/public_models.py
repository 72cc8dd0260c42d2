"""Download each catalogue model, which accepts its terms, and run it on a real scan beside nnU-Net.

It needs the internet and about 8 GB. UQSEG_MODELS may name some of them, as "lyroi,lion-fdg".
"""

import os
import zipfile
from typing import NamedTuple

import numpy as np
import torch

import nnunet_peer
import toys
import uqseg
from benchmarks.timing import say, timed
from shared_data import DATA
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import bounding_box, resample
from uqseg.model.catalogue import CATALOGUE, ORGAN_MODEL
from uqseg.model.download import download


class Trial(NamedTuple):
    """`agreement` is the share of all voxels that have nnU-Net's label, and `dice` that of the lesions."""

    result: uqseg.Result
    seconds: float
    agreement: float
    dice: float


def try_entry(entry, scan, scratch):
    """With one fold and no mirror image. nnU-Net is given the part that was examined, in the model's axis order."""
    download(entry)
    model = uqseg.load_model(entry.name)
    fold, given = next(iter(model.sha256)), {role: scan[role] for role in model.roles}
    options = {"folds": [fold], "mirror": False, "pet_units": "suv", "keep_flagged": True}
    seconds, result = timed(lambda: uqseg.segment(model, **given, **options))
    examined = result.maps.get("examined")
    box = bounding_box(examined.array) if examined else tuple(slice(0, n) for n in result.grid.shape)
    order = AxisOrder.towards(result.grid.cropped(box), model.orientation)
    grid = order.turn(result.grid.cropped(box))
    images = [uqseg.Volume(resample(uqseg.read_volume(file), grid), grid) for file in given.values()]
    files = [toys.save(image, scratch / f"{entry.name}_{number}.nii.gz") for number, image in enumerate(images)]
    peer = nnunet_peer.predictor(plain_copy(model, fold, scratch / f"{entry.name} for nnU-Net"), [fold], mirror=False)
    ours, theirs = order.view(result.maps["labels"].array[box]), nnunet_peer.labels(peer, files)
    dice = nnunet_peer.dice(*map(model.classes.is_lesion, (ours, theirs)))
    return Trial(result, seconds, float(np.mean(ours == theirs)), dice)


def plain_copy(model, fold, folder):
    """nnU-Net itself knows neither their trainers nor extra heads. We have already loaded the file as a safe one."""
    with zipfile.ZipFile(CATALOGUE[model.source].path) as archive:
        for file in (
            model.folder.root / "plans.json",
            model.folder.root / "dataset.json",
            model.folder.checkpoints[fold],
        ):
            archive.extract(file.at, folder)
    root = folder / model.folder.root.at
    content = torch.load(folder / model.folder.checkpoints[fold].at, "cpu", weights_only=False)
    weights = {name: each for name, each in content["network_weights"].items() if "organ_seg_layers" not in name}
    torch.save(
        content | {"network_weights": weights, "trainer_name": "nnUNetTrainer"},
        root / f"fold_{fold}" / "checkpoint_final.pth",
    )
    return root


def run(scratch):
    chest = {"ct": DATA / "chest_petct" / "ct.nii.gz", "pet": DATA / "chest_petct" / "pet_suv.nii.gz"}
    abdomen, failed = {"ct": DATA / "abdomen_ct" / "CRLM-CT-1004_0000.nii.gz"}, []
    for name in os.environ.get("UQSEG_MODELS", ",".join(CATALOGUE.keys() - {ORGAN_MODEL})).split(","):
        try:
            trial = try_entry(CATALOGUE[name], abdomen if "liver" in name else chest, scratch)
        except uqseg.UQSegError as error:
            say(name, f"FAILED: {error}")
            failed.append(name)
            continue
        totals, size_gb = trial.result.totals, CATALOGUE[name].path.stat().st_size / 1e9
        say(
            name, f"{size_gb:.2f} GB; {totals.lesion_count} lesions, {totals.volume_ml:.1f} ml in {trial.seconds:.0f} s"
        )
        say("  lesion Dice with nnU-Net; scan check", f"{trial.dice:.4f}; {trial.result.check.reason}")
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")
