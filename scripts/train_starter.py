"""Train one member of the starter model, on one core, and save it in nnU-Net's format.

    python scripts/train_starter.py --sarcoma FOLDER --fold 0

FOLDER holds `images/CASE_0000.nii.gz` (HU), `images/CASE_0001.nii.gz` (SUVbw) and `labels/CASE.nii.gz`.
The folds are three seeds: each sees every scan, and phantoms of its own.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from uqseg.imaging.phantom import make_phantom
from uqseg.model.nnunet.architecture import build_network
from uqseg.model.normalise import fit_normalisation

STARTER = Path(__file__).parents[1] / "UQSegmentation" / "uqseg" / "starter_model"
PATCH, SPACING_MM = (48, 64, 48), 4.0
FIRST_PHANTOM_SEED = 1_000_000_000  # far from any seed that a demo, test or benchmark uses

# Fixed windows, in the place where nnU-Net keeps foreground statistics, so that absolute HU and SUV reach the network.
WINDOWS = {
    "0": {"percentile_00_5": -400.0, "percentile_99_5": 500.0, "mean": 0.0, "std": 120.0},
    "1": {"percentile_00_5": 0.0, "percentile_99_5": 12.0, "mean": 1.0, "std": 1.5},
}
DATASET = {
    "name": "UQSegmentation starter model",
    "description": "For trying out, not for patients.",
    "reference": "Trained on phantoms and on TCIA Soft-tissue-Sarcoma (Vallieres et al. 2015), CC BY 3.0.",
    "channel_names": {"0": "CT", "1": "PET"},
    "labels": {"background": 0, "lesion": 1},
    "file_ending": ".nii.gz",
}
CONFIGURATION: dict[str, Any] = {
    "data_identifier": "nnUNetPlans_3d_fullres",
    "preprocessor_name": "DefaultPreprocessor",
    "batch_size": 2,
    "batch_dice": False,
    "patch_size": PATCH,
    "spacing": [SPACING_MM] * 3,
    "normalization_schemes": ["CTNormalization"] * 2,
    "use_mask_for_norm": [False] * 2,
    **{f"resampling_fn_{kind}": "resample_data_or_seg_to_shape" for kind in ("data", "seg", "probabilities")},
    **{
        f"resampling_fn_{kind}_kwargs": {
            "is_seg": kind == "seg",
            "order": order,
            "order_z": 0,
            "force_separate_z": None,
        }
        for kind, order in (("data", 3), ("seg", 1), ("probabilities", 1))
    },
    "architecture": {
        "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
        "_kw_requires_import": ["conv_op", "norm_op", "dropout_op", "nonlin"],
        "arch_kwargs": {
            "n_stages": 5,
            "features_per_stage": [16, 16, 32, 64, 64],
            "kernel_sizes": [[3, 3, 3]] * 5,
            "strides": [[1, 1, 1]] + [[2, 2, 2]] * 4,
            "n_conv_per_stage": [1, 2, 2, 2, 2],
            "n_conv_per_stage_decoder": [1, 1, 1, 1],
            "conv_op": "torch.nn.modules.conv.Conv3d",
            "conv_bias": True,
            "norm_op": "torch.nn.modules.instancenorm.InstanceNorm3d",
            "norm_op_kwargs": {"eps": 1e-5, "affine": True},
            "dropout_op": None,
            "dropout_op_kwargs": None,
            "nonlin": "torch.nn.LeakyReLU",
            "nonlin_kwargs": {"inplace": True},
        },
    },
}
PLANS = {
    "dataset_name": "Dataset900_StarterNotForPatients",
    "plans_name": "nnUNetPlans",
    "image_reader_writer": "SimpleITKIO",
    "label_manager": "LabelManager",
    "transpose_forward": [0, 1, 2],
    "transpose_backward": [0, 1, 2],
    "original_median_spacing_after_transp": [3.27, 2.93, 2.93],
    "foreground_intensity_properties_per_channel": WINDOWS,
    "configurations": {"3d_fullres": CONFIGURATION},
}


@dataclass
class Case:
    """CT, PET and label, stacked."""

    data: torch.Tensor
    spacing_mm: np.ndarray
    is_phantom: bool

    def __post_init__(self) -> None:
        self.lesion_voxels = torch.nonzero(self.data[2]).numpy()


def read_cases(folder: Path) -> list[Case]:
    cases = []
    for label in sorted((folder / "labels").glob("*.nii.gz")):
        channels = [folder / "images" / label.name.replace(".nii", f"_000{n}.nii") for n in (0, 1)]
        images = [nibabel.Nifti1Image.from_filename(path) for path in (*channels, label)]
        data = np.stack([image.get_fdata(dtype=np.float32).T for image in images])
        cases.append(Case(torch.from_numpy(data), np.array(images[0].header.get_zooms()[::-1]), is_phantom=False))
    return cases


def new_phantom(rng: np.random.Generator) -> Case:
    phantom = make_phantom(
        FIRST_PHANTOM_SEED + int(rng.integers(2**31)),
        lesions=int(rng.integers(5, 70)),
        spacing_mm=[rng.uniform(3, 4)] * 3,
    )
    data = np.stack([phantom.ct.array, phantom.pet.array, phantom.truth.array], dtype=np.float32)
    return Case(torch.from_numpy(data), phantom.ct.grid.spacing_mm, is_phantom=True)


def random_patch(case: Case, rng: np.random.Generator) -> torch.Tensor:
    """A turned, scaled and mirrored patch: normalised CT, normalised PET and label."""
    shape = np.array(case.data.shape[1:])
    if not case.is_phantom:
        centre = shape * rng.uniform(0.3, 0.7, 3)
    elif rng.random() < 0.5:
        centre = rng.choice(case.lesion_voxels) + rng.uniform(-16, 16, 3)
    else:
        centre = shape * rng.uniform((0, 0.2, -0.1), (1.05, 0.8, 1.1))
    angles = rng.normal(0, 0.1, 3) if case.is_phantom else rng.normal(0, (1.5, 0.25, 0.25))
    turn = Rotation.from_rotvec(angles).as_matrix() * rng.choice((-1, 1), 3)
    step = SPACING_MM * np.exp(rng.normal(0, 0.06 if case.is_phantom else 0.17, 3))
    # affine_grid counts from -1 to 1 across each volume, last axis first.
    matrix = (turn * step * PATCH / (case.spacing_mm * shape)[:, None])[::-1, ::-1]
    theta = torch.tensor(np.c_[matrix, (2 * centre / shape - 1)[::-1]], dtype=torch.float32)
    grid = functional.affine_grid(theta[None], [1, 1, *PATCH], align_corners=False)
    ct, pet, label = functional.grid_sample(case.data[None], grid, padding_mode="border", align_corners=False)[0]
    ct = ct * rng.normal(1, 0.04) + rng.normal(0, 6) + torch.randn(PATCH) * rng.uniform(0, 10)
    pet = pet * rng.lognormal(0, 0.15 if case.is_phantom else 0.3) * (1 + torch.randn(PATCH) * rng.uniform(0, 0.06))
    channels = [
        torch.from_numpy(fit_normalisation("CTNormalization", window, values)(values))
        for window, values in zip(WINDOWS.values(), (ct.numpy(), pet.numpy()), strict=True)
    ]
    patch = torch.stack([*channels, (label > 0.5).float()])
    # Around a small scan nnU-Net pads with zeros; around a whole body there is more air.
    return patch if case.is_phantom else patch * (grid[0].abs() <= 1).all(-1)


def loss_of(logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    """Cross-entropy and Dice, the latter for each patch so that a sarcoma does not drown small lesions."""
    margin = logits[:, 1] - logits[:, 0]
    probability, truth = margin.sigmoid().flatten(1), label.flatten(1)
    dice = (2 * (probability * truth).sum(1) + 20) / (probability.sum(1) + truth.sum(1) + 20)
    return 2 * functional.binary_cross_entropy_with_logits(margin, label) + 1 - dice.mean()


def train(sarcomas: list[Case], *, seed: int, steps: int) -> torch.nn.Module:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = build_network(CONFIGURATION, channels=2, heads=2)
    with torch.no_grad():
        network.get_parameter("decoder.seg_layers.3.bias").copy_(torch.tensor([2.0, -2.0]))  # lesions are rare
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.05)
    phantoms, losses = [new_phantom(rng) for _ in range(12)], []
    for step in range(1, steps + 1):
        if step % 30 == 0:
            phantoms = [*phantoms[1:], new_phantom(rng)]
        batch = torch.stack([random_patch(pool[rng.integers(len(pool))], rng) for pool in (sarcomas, phantoms)])
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(batch[:, :2])
        loss = loss_of(logits.float(), batch[:, 2])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 200 == 0:
            print(f"step {step}: loss {np.mean(losses[-200:]):.3f}", flush=True)
    return network


def save(network: torch.nn.Module, folder: Path, fold: int) -> None:
    (folder / f"fold_{fold}").mkdir(parents=True, exist_ok=True)
    for name, content in (("plans", PLANS), ("dataset", DATASET)):
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
    checkpoint = {
        "network_weights": network.state_dict(),
        "trainer_name": "nnUNetTrainer",  # tells nnU-Net's predictor to build the network from the plans
        "init_args": {"configuration": "3d_fullres", "fold": fold},
        "inference_allowed_mirroring_axes": (0, 1, 2),
    }
    torch.save(checkpoint, folder / f"fold_{fold}" / "checkpoint_final.pth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sarcoma", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--fold", type=int, required=True)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--out", type=Path, default=STARTER)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = train(read_cases(arguments.sarcoma), seed=arguments.fold, steps=arguments.steps)
    save(network, arguments.out, arguments.fold)


if __name__ == "__main__":
    main()
