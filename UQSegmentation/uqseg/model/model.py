"""A loaded model: its networks, plans and settings."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from uqseg.errors import InputError
from uqseg.jsonfile import understanding
from uqseg.model.architecture import build_network
from uqseg.model.checkpoint import Checkpoint, read_checkpoint
from uqseg.model.classes import Classes
from uqseg.model.dataset import Dataset
from uqseg.model.folder import ModelFolder, choose_folds, find_model
from uqseg.model.plans import Plans, read_plans, resolve_configuration
from uqseg.model.settings import ModelSettings, default_reference, list_labels, load_settings
from uqseg.model.speedups import memory_format, speed_up


@dataclass(eq=False)
class Model:
    """One network a fold. A setting that is neither evident nor saved raises its question when it is first needed."""

    source: str
    folder: ModelFolder
    plans: Plans
    dataset: Dataset
    configuration: str
    trainer: str
    mirror_axes: tuple[int, ...]  # of the 3D patch
    sha256: dict[str, str]
    networks: list[nn.Module] = field(repr=False)

    def __post_init__(self) -> None:
        self.settings = self._settings()
        self.move_to(self.device)

    def with_folds(self, folds: Sequence[int | str] | None) -> Model:
        """The same networks, or some of them, with the settings as they are saved now."""
        networks = dict(zip(self.sha256, self.networks, strict=True))
        chosen = choose_folds(list(networks), folds)
        return replace(self, sha256={f: self.sha256[f] for f in chosen}, networks=[networks[f] for f in chosen])

    def _settings(self) -> ModelSettings:
        saved = load_settings(self.folder)
        saved.check(self.dataset)
        mirrored = len(self.mirror_axes) == self.plans.rank
        return saved.over(
            ModelSettings(
                channels=self.dataset.evident_roles(self.plans.channels),
                lesion_labels=self.dataset.evident_lesion_labels(),
                orientation=self.plans.reader_orientation or ("LPS" if mirrored else None),
            )
        )

    def move_to(self, device: torch.device) -> None:
        for network in self.networks:
            network.to(device, memory_format=memory_format(device, self.plans.rank))  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return next(self.networks[0].parameters()).device

    @property
    def reduction(self) -> np.ndarray:
        """By how much the encoder shrinks each axis of the 3D patch."""
        return _reduction(self.networks[0], self.plans.rank)

    @property
    def name(self) -> str:
        return str(self.folder.plans.get("dataset_name", self.folder.root.name))

    @property
    def roles(self) -> tuple[str, ...]:
        if self.settings.channels is None:
            example = ",".join(["ct", "pet", *["other"] * len(self.plans.channels)][: len(self.plans.channels)])
            names = ", ".join(self.dataset.channel_names)
            raise self._question(f"the role of each channel ({names}), CT or PET", f"--channels {example}")
        return self.settings.channels

    @property
    def classes(self) -> Classes:
        if self.settings.lesion_labels is None:
            raise self._question(f"which labels are lesions ({list_labels(self.dataset)})", "--lesion-labels 1")
        return Classes.of(self.dataset, self.settings.lesion_labels)

    @property
    def orientation(self) -> str:
        if self.settings.orientation is None:
            unknown = "the orientation of its training files, which matters since it was not trained with all mirroring"
            raise self._question(unknown, "--orientation LPS")
        return self.settings.orientation

    def describe(self) -> str:
        settings, names = self.settings, self.dataset.label_names
        takes = [role.upper() for role in settings.channels or ()]
        inputs = takes if takes and "OTHER" not in takes else self.dataset.channel_names
        finds = ", ".join(names[label] for label in settings.lesion_labels or names)
        checks = "Scans are checked against its reference." if default_reference(self.folder) else ""
        return " ".join(
            filter(None, [settings.notice, f"It takes {' and '.join(inputs)}, and outlines: {finds}.", checks])
        )

    def require_answers(self) -> None:
        """Ask now, and not after a scan has been read, what every run needs."""
        _ = self.classes, self.orientation

    def _question(self, unknown: str, example: str) -> InputError:
        return InputError(
            f'The model does not make clear {unknown}; say it once, as in: uqseg models set "{self.source}" {example}'
        )


def load_model(where: str | os.PathLike[str], *, folds: Sequence[int | str] | None = None) -> Model:
    """Load an nnU-Net v2 model from a folder or zip, or the starter model from "starter"."""
    folder = find_model(where, folds)
    networks, sha256, kinds = [], {}, set()
    with understanding(f"plans.json or dataset.json of {folder.root}"):
        dataset = Dataset.from_json(folder.dataset)
        for fold, file in folder.checkpoints.items():
            checkpoint = read_checkpoint(file)
            configuration = resolve_configuration(folder.plans, checkpoint.configuration)
            plans = read_plans(folder.plans, configuration, len(dataset.channel_names))
            networks.append(_trained_network(configuration, dataset, checkpoint, plans))
            sha256[fold] = _digest(networks[-1])
            kinds.add((checkpoint.configuration, checkpoint.mirror_axes))
        if not set(checkpoint.mirror_axes) <= set(range(plans.rank)):
            raise ValueError(f"mirror axes {checkpoint.mirror_axes}")
    if len(kinds) > 1:
        raise InputError(
            f"The folds of {folder.root} come from different trainings; choose folds that belong together."
        )
    axes = tuple(axis + 3 - plans.rank for axis in checkpoint.mirror_axes)
    return Model(
        str(where), folder, plans, dataset, checkpoint.configuration, checkpoint.trainer, axes, sha256, networks
    )


def _reduction(network: Any, rank: int) -> np.ndarray:
    strides = np.reshape(network.encoder.strides, (-1, rank))
    if strides.min() < 1:
        raise ValueError(f"strides {strides.tolist()}")
    return np.r_[1, strides.prod(0)][-3:]


def _digest(network: nn.Module) -> str:
    """Of the weights alone, so that a checkpoint stripped of its training state is still the same model."""
    digest = hashlib.sha256()
    for parameter in network.parameters():
        digest.update(parameter.contiguous().numpy().data)
    return digest.hexdigest()


def _trained_network(configuration: dict, dataset: Dataset, checkpoint: Checkpoint, plans: Plans) -> nn.Module:
    try:
        with torch.device("meta"):  # no time or memory goes on random weights that are replaced at once
            network = build_network(configuration, channels=len(plans.channels), heads=len(dataset.head_labels))
        network.load_state_dict(checkpoint.weights, assign=True)
    except RuntimeError as error:
        raise InputError(
            f"The weights do not fit the network in plans.json, so the trainer {checkpoint.trainer} builds a custom "
            "network or the files are mixed up; only networks that the plans describe can be run."
        ) from error
    if (plans.patch % (reduction := _reduction(network, plans.rank))).any():
        raise ValueError(f"patch size {plans.patch} for strides {reduction.tolist()}")
    network.float().eval().requires_grad_(False)
    speed_up(network)
    return network
