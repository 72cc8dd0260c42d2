"""Tiny nnU-Net folders and scans whose right answer is known. Desktop Slicer imports this too, so torch comes late."""

import copy
import json

import numpy as np

import uqseg
from uqseg.model.nnunet.folder import STARTER_FOLDER

THRESHOLD_SUV = 4.0
ORGANS = {3: "kidney_left", 5: "liver", 31: "vertebrae_L1"}
BLOBS = [((10, 12, 10), 4.2, 9.0), ((22, 10, 24), 3.2, 7.0), ((20, 24, 8), 2.2, 4.6), ((8, 24, 24), 2.2, 3.75)]
"""Centre and radius in voxels, and SUV: two clear lesions, a borderline one, and one just below the threshold."""


def toy_plans(*, channels=("CT", "PET"), labels=None, norm="InstanceNorm3d", patch=(16, 16, 16), **architecture):
    plans = json.loads((STARTER_FOLDER / "plans.json").read_text())
    plans["dataset_name"] = "Dataset001_Toy"
    configuration = plans["configurations"]["3d_fullres"]
    configuration |= {"patch_size": list(patch), "normalization_schemes": ["CTNormalization"] * len(channels)}
    configuration["architecture"]["arch_kwargs"] |= {
        "n_stages": 3,
        "features_per_stage": [4, 8, 8],
        "kernel_sizes": [[3, 3, 3]] * 3,
        "strides": [[1, 1, 1], [2, 2, 2], [2, 2, 2]],
        "n_conv_per_stage": [2, 1, 1],
        "n_conv_per_stage_decoder": [1, 2],
        "norm_op": norm and f"torch.nn.{norm}",
        **architecture,
    }
    if tuple(channels) == ("PET",):
        windows = plans["foreground_intensity_properties_per_channel"]
        windows["0"] = windows["1"]
    names = {str(number): name for number, name in enumerate(channels)}
    return plans, {"channel_names": names, "labels": labels or {"background": 0, "tumour": 1}, "file_ending": ".nii.gz"}


def write_model(folder, plans, dataset, *, configuration="3d_fullres", folds=(0,), mirror=None, adjust=None, **extra):
    """With random weights, unless `adjust(network, fold)` sets them."""
    import torch

    from uqseg.model.nnunet.architecture import build_network
    from uqseg.model.nnunet.configuration import resolve_configuration

    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (("plans", plans), ("dataset", dataset)):
        (folder / f"{name}.json").write_text(json.dumps(content))
    resolved = resolve_configuration(copy.deepcopy(plans), configuration)
    heads = len(dataset["regions_class_order"] if "regions_class_order" in dataset else dataset["labels"])
    channels = len(dataset["channel_names"]) + (heads - 1 if resolved.get("previous_stage") else 0)
    for number, fold in enumerate(folds):
        torch.manual_seed(extra.get("seed", 0) + number)
        network = build_network(resolved, channels=channels, heads=heads)
        with torch.no_grad():
            for name, parameter in network.named_parameters():
                parameter += 0.2 * torch.randn_like(parameter) * (".norm." in name)
            if adjust:
                adjust(network, number)
        checkpoint = {
            "network_weights": network.state_dict(),
            "trainer_name": "nnUNetTrainer",
            "init_args": {"configuration": configuration},
            "inference_allowed_mirroring_axes": tuple(range(len(resolved["patch_size"]))) if mirror is None else mirror,
        }
        (folder / f"fold_{fold}").mkdir(exist_ok=True)
        torch.save(checkpoint | extra, folder / f"fold_{fold}" / "checkpoint_final.pth")
    return folder


def pass_the_last_channel_through(network, channels):
    for parameter in network.parameters():
        parameter *= 0.02
    encoder, decoder = network.encoder.stages[0][0].convs, network.decoder.stages[-1].convs
    for block, source in ((encoder[0], channels - 1), (encoder[1], 0), (decoder[0], 4), (decoder[1], 0)):
        block.conv.weight[0] *= 0.2
        block.conv.weight[0, source, 1, 1, 1] = 1


def threshold_model(folder, *, channels=("CT", "PET"), labels=None, folds=(0, 1), patch=(16, 16, 16), **extra):
    """A real network, without norms, that calls a voxel lesion where its last channel is above about 4 SUV.

    Small random weights around that make its folds and mirror images differ a little.
    """

    def adjust(network, fold):
        pass_the_last_channel_through(network, len(channels))
        head = network.decoder.seg_layers[-1]
        head.weight[-1, 0], head.bias[-1] = 4, -4 * ((THRESHOLD_SUV - 1) / 1.5 + 0.04 * (fold - 0.5))
        head.bias[1:-1] = -20

    plans, dataset = toy_plans(channels=channels, labels=labels, norm=None, patch=patch)
    return write_model(folder, plans, dataset, folds=folds, adjust=adjust, **extra)


def toy_scan(seed=0, *, shape=(32, 32, 32), blobs=BLOBS, noise=0.05):
    """CT in HU and PET in SUV on the model's own 4 mm grid, in a body that differs with the seed."""
    rng, grid, at = (
        np.random.default_rng(seed),
        uqseg.Grid.axial(shape, (4, 4, 4), (-50, -60, 100)),
        np.indices(shape).T,
    )
    ct = np.where(
        np.linalg.norm((at - np.array(shape) * rng.uniform(0.4, 0.6, 3)) / shape, axis=-1).T < 0.6, 40.0, -1000
    )
    for centre in rng.uniform(0, shape, (6, 3)):
        ct[np.linalg.norm(at - centre, axis=-1).T < 6] = rng.choice([-100, 300])
    pet = np.ones(shape)
    for centre, radius, suv in blobs:
        inside = radius >= np.linalg.norm(at - centre, axis=-1).T
        pet[inside], ct[inside] = suv, 60
    ct = (ct + rng.normal(0, 100 * noise, shape)).round().clip(-1024).astype(np.int16)
    return uqseg.Volume(ct, grid), uqseg.Volume((pet + rng.normal(0, noise, shape)).clip(0).astype(np.float32), grid)


def organs():
    """Those of `ORGANS`, on the toy scan's grid. The first blob lies in the liver, and the second in the kidney."""
    labels = np.zeros((32, 32, 32), np.uint8)
    labels[3:17, 5:19, 3:15], labels[17:28, 5:15, 19:29], labels[2:30, 27:30, 15:18] = 5, 3, 31
    return uqseg.Volume(labels, toy_scan()[0].grid)


def ragged_scan():
    """A clear lesion, with a borderline lobe towards the last axis' far end."""
    ct, pet = toy_scan(blobs=[((16, 16, 19), 5, 4.0), ((16, 16, 16), 3.2, 9)], noise=0.1)
    return {"ct": ct, "pet": pet}


def save(volume, path):
    from uqseg.imaging.nifti import write_nifti

    path.parent.mkdir(parents=True, exist_ok=True)
    write_nifti(volume, path)
    return path


def labelled_folder(folder, seeds, **scan):
    """Cases with nnU-Net's names. In the labels, the borderline lesion is false and the faint one is true."""
    for seed in seeds:
        ct, pet = toy_scan(seed, **scan)
        for channel, volume in enumerate((ct, pet)):
            save(volume, folder / "images" / f"case{seed}_000{channel}.nii.gz")
        true = toy_scan(seed, blobs=[(centre, radius, 9) for centre, radius, suv in BLOBS if suv != 4.6], noise=0)[1]
        save(uqseg.Volume((true.array > 5).astype(np.uint8), pet.grid), folder / "labels" / f"case{seed}.nii.gz")
    return folder


def egg(shape=(36, 40, 44), centre=(18, 20, 22), radii=(12, 10, 14), contrast=1.5):
    truth = (((np.indices(shape).T - centre) / radii) ** 2).sum(-1).T < 1
    return (contrast * truth + np.random.default_rng(0).normal(size=shape)).astype(np.float32), truth
