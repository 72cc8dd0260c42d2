"""From an nnU-Net folder to a `Model`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import torch

from uqseg.errors import InputError
from uqseg.model.model import Model
from uqseg.model.network import Network
from uqseg.model.nnunet.architecture import build_network
from uqseg.model.nnunet.checkpoint import Checkpoint, read_checkpoint
from uqseg.model.nnunet.configuration import read_plans, resolve_configuration
from uqseg.model.nnunet.dataset import Dataset
from uqseg.model.nnunet.folder import ModelFolder, find_model
from uqseg.model.nnunet.unet import UNet
from uqseg.model.plans import Plans
from uqseg.storage.json_file import parsing

ModelSource = str | os.PathLike[str] | Model
_EXTRA_HEAD = re.compile(r"decoder\W\w+_seg_layers\.")  # some trainers learn a second task, which inference never asks


def load_model(where: str | os.PathLike[str], *, folds: Sequence[int | str] | None = None) -> Model:
    """Load an nnU-Net v2 model once, for any number of scans.

    Args:
        where: A folder, a zip, the name of a downloaded model, or "starter". Of several configurations, name one
            as in "export.zip/3d_fullres".
        folds: Those to load. By default every numbered fold, or else "all".

    Raises:
        InputError: If the model is missing, damaged, unsafe or of a kind that cannot be run.

    Example:
        >>> uqseg.load_model("starter", folds=[0]).roles
        ('ct', 'pet')
    """
    return load_folder(find_model(where, folds), str(where))


def as_model(source: ModelSource, folds: Sequence[int | str] | None = None, *, first_fold_only: bool = False) -> Model:
    """Loaded if need be, and with its settings as they are saved now."""
    if isinstance(source, Model):
        model = source.with_folds(folds)
        return model.with_folds(list(model.sha256)[:1]) if first_fold_only else model
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A model cannot be given here as {type(source).__name__}; give one folder, zip or name.")
    return load_model(source, folds=list(find_model(source, folds).checkpoints)[:1] if first_fold_only else folds)


def load_folder(folder: ModelFolder, source: str, later_stages: Sequence[str] = ()) -> Model:
    networks: list[Network] = []
    sha256, kinds, previous = {}, set(), None
    with parsing(f"plans.json or dataset.json of {folder.root}"):
        dataset = Dataset.from_json(folder.dataset)
        for fold, file in folder.checkpoints.items():
            checkpoint = read_checkpoint(file)
            configuration = resolve_configuration(folder.plans, checkpoint.configuration)
            if stage := None if previous else configuration.get("previous_stage"):
                previous = _stage_before(folder, str(stage), source, (checkpoint.configuration, *later_stages))
            plans = read_plans(folder.plans, configuration, len(dataset.channel_names))
            network = _trained_network(configuration, dataset, checkpoint, plans)
            networks.append(network)
            sha256[fold] = network.sha256()
            kinds.add((checkpoint.configuration, checkpoint.mirror_axes))
        if not set(checkpoint.mirror_axes) <= set(range(plans.rank)):
            raise ValueError(f"mirror axes {checkpoint.mirror_axes}")
    if len(kinds) > 1:
        raise InputError(
            f"The folds of {folder.root} come from different trainings; choose folds that belong together."
        )
    axes = tuple(axis + 3 - plans.rank for axis in checkpoint.mirror_axes)
    return Model(
        source, folder, plans, dataset, checkpoint.configuration, checkpoint.trainer, axes, sha256, networks, previous
    )


def _stage_before(folder: ModelFolder, stage: str, source: str, later_stages: Sequence[str]) -> Model:
    if stage in later_stages:
        raise InputError("The stages of the cascade follow each other in a circle; use the model's own plans.")
    return load_folder(folder.stage(stage), source, later_stages)


def _trained_network(configuration: dict[str, Any], dataset: Dataset, checkpoint: Checkpoint, plans: Plans) -> UNet:
    channels = len(plans.channels) + (len(dataset.foreground_labels) if configuration.get("previous_stage") else 0)
    try:
        with torch.device("meta"):  # no time or memory goes on random weights that are replaced at once
            module = build_network(configuration, channels=channels, heads=len(dataset.head_labels))
        module.load_state_dict(
            {name: w for name, w in checkpoint.weights.items() if not _EXTRA_HEAD.match(name)}, assign=True
        )
    except RuntimeError as error:
        raise InputError(
            f"The weights do not fit the network in plans.json, so the trainer {checkpoint.trainer} builds a custom "
            "network or the files are mixed up; only networks that the plans describe can be run."
        ) from error
    network = UNet(module, plans.rank)
    if (plans.patch % network.reduction).any():
        raise ValueError(f"patch size {plans.patch} for strides {network.reduction.tolist()}")
    return network
