"""A loaded model: its networks, plans and settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch

from uqseg.errors import InputError
from uqseg.imaging.tracers import tracers_named_in
from uqseg.model.classes import Classes
from uqseg.model.network import Network
from uqseg.model.nnunet.dataset import Dataset
from uqseg.model.nnunet.folder import ModelFolder, choose_folds
from uqseg.model.normalise import SCALE_FREE_SCHEMES
from uqseg.model.plans import Plans
from uqseg.model.settings import ModelSettings, default_reference, list_labels, load_settings
from uqseg.storage.json_file import read_json

_HIGHEST_MEAN_SUV = 100


@dataclass(eq=False)
class Model:
    """A loaded model, from `load_model`.

    A setting that is neither evident nor saved raises its question as an `InputError` when it is first needed.

    Attributes:
        plans: Its `patch` in voxels, `spacing_mm` and preprocessing.
        dataset: Its `channel_names` and `label_names`.
        sha256: The digest of each fold's weights, by fold.
        networks: One a fold.
        previous: For a cascade, the stage whose labels this one is given.

    Example:
        >>> list(uqseg.load_model("my_model").with_folds([1]).sha256)
        ['1']
    """

    source: str
    folder: ModelFolder
    plans: Plans
    dataset: Dataset
    configuration: str
    trainer: str
    mirror_axes: tuple[int, ...]  # of the 3D patch
    sha256: dict[str, str]
    networks: list[Network] = field(repr=False)
    previous: Model | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.settings = self._settings()
        for stage in self.stages:
            stage.settings = self.settings
        self.move_to(self.device)

    def with_folds(self, folds: Sequence[int | str] | None) -> Model:
        """The same networks, or some of them, with the settings as they are saved now."""
        networks = dict(zip(self.sha256, self.networks, strict=True))
        chosen = choose_folds(list(networks), folds)
        previous = self.previous and self.previous.with_folds([f for f in chosen if f in self.previous.sha256])
        return replace(
            self, sha256={f: self.sha256[f] for f in chosen}, networks=[networks[f] for f in chosen], previous=previous
        )

    @property
    def stages(self) -> list[Model]:
        """Itself, after any that run before it."""
        return [*self.previous.stages, self] if self.previous else [self]

    @property
    def input_count(self) -> int:
        """Of its networks' channels."""
        return len(self.plans.channels) + (len(self.dataset.foreground_labels) if self.previous else 0)

    def _settings(self) -> ModelSettings:
        saved = load_settings(self.folder)
        saved.check(self.dataset)
        is_any_axial_order = len(self.mirror_axes) == self.plans.rank and self.plans.are_files_axial
        described = " ".join(map(str, [self.name, *map(self.folder.dataset.get, ("name", "description"))]))
        tracers = tracers_named_in(" ".join([described, *self.dataset.channel_names]))
        return saved.over(
            ModelSettings(
                channels=self.dataset.evident_roles(self.plans.channels),
                lesion_labels=self.dataset.evident_lesion_labels(),
                orientation=self.plans.reader_orientation or ("LPS" if is_any_axial_order else None),
                tracers=tuple(sorted(tracers)) or None,
            )
        )

    def move_to(self, device: torch.device) -> None:
        for network in (network for stage in self.stages for network in stage.networks):
            network.move_to(device)

    @property
    def device(self) -> torch.device:
        return self.networks[0].device

    @property
    def name(self) -> str:
        return str(self.folder.plans.get("dataset_name", self.folder.root.name))

    @property
    def roles(self) -> tuple[str, ...]:
        """For each channel: "ct", "pet" or "other"."""
        if self.settings.channels is None:
            example = ",".join(self.dataset.likely_roles(self.plans.channels))
            names = ", ".join(self.dataset.channel_names)
            raise self._question(f"the role of each channel ({names}), CT or PET", f"--channels {example}")
        return self.settings.channels

    @property
    def pet_units(self) -> str | None:
        """What its plans show that it was trained on: "suv" or "bqml". None without a PET, or if its scale is free."""
        for role, plan in zip(self.settings.channels or (), self.plans.channels, strict=False):
            if role == "pet" and plan.scheme not in SCALE_FREE_SCHEMES:
                return "suv" if plan.foreground["mean"] < _HIGHEST_MEAN_SUV else "bqml"
        return None

    @property
    def classes(self) -> Classes:
        if self.settings.lesion_labels is None:
            raise self._question(f"which labels are lesions ({list_labels(self.dataset)})", "--lesion-labels 1")
        return Classes.of(self.dataset, self.settings.lesion_labels)

    @property
    def orientation(self) -> str:
        if self.settings.orientation is None:
            why = "it was not trained with all mirroring" if self.plans.are_files_axial else "they may not be axial"
            raise self._question(
                f"the orientation of its training files, which matters since {why}", "--orientation LPS"
            )
        return self.settings.orientation

    @property
    def has_reference(self) -> bool:
        """Whether scans are compared with one when none is named."""
        file = default_reference(self.folder, self.sha256.values())
        return file is not None and bool(read_json(file).get("baselines"))

    def describe(self) -> str:
        """What it takes and finds, in a few sentences."""
        settings, names = self.settings, self.dataset.label_names
        takes = [role.upper() for role in settings.channels or ()]
        inputs = takes if takes and "OTHER" not in takes else self.dataset.channel_names
        finds = ", ".join(names[label] for label in settings.lesion_labels or names)
        checks = "Scans are checked against its reference." if self.has_reference else ""
        crop = settings.crop_to and f"It looks only around the {' and '.join(settings.crop_to)}."
        task = f"It takes {' and '.join(inputs)}, and outlines: {finds}."
        return " ".join(filter(None, [settings.notice, task, crop or "", checks, *self.folder.notes]))

    def require_answers(self) -> None:
        """Ask now, and not after a scan has been read, what every run needs."""
        _ = self.classes, self.orientation

    def _question(self, unknown: str, example: str) -> InputError:
        return InputError(
            f'The model does not make clear {unknown}; say it once, as in: uqseg models set "{self.source}" {example}'
        )


@dataclass(frozen=True, eq=False)
class Fold:
    """One of a model's networks."""

    model: Model
    network: Network
