"""What an nnU-Net folder does not record, and the user therefore says once."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from uqseg.errors import InputError
from uqseg.home import user_folder
from uqseg.imaging.anatomy import structure_named
from uqseg.imaging.orientation import check_orientation
from uqseg.imaging.tracers import tracers_named_in
from uqseg.model.nnunet.dataset import Dataset
from uqseg.model.nnunet.folder import ModelFolder
from uqseg.storage.json_file import LaterVersionError, parsing, read_json
from uqseg.storage.single_file import write_json

FORMAT_VERSION = 2
FILE_NAME = "uqseg.json"
REFERENCE_NAME = "uqseg-reference.json"
ROLES = ("ct", "pet", "other")
_USUAL_MARGIN_MM = 10.0


@dataclass(frozen=True)
class ModelSettings:
    """None means "not said". `notice` goes into every result of the model.

    A model with organs to `crop_to` sees only the box around them and `crop_margin_mm`; `organ_model` can find them.
    One that is `linear` has its scans interpolated so, whatever its plans say.
    """

    channels: tuple[str, ...] | None = None
    lesion_labels: tuple[int, ...] | None = None
    orientation: str | None = None
    notice: str | None = None
    tracers: tuple[str, ...] | None = None
    crop_to: tuple[str, ...] | None = None
    crop_margin_mm: float | None = None
    organ_model: str | None = None
    linear: bool | None = None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelSettings:
        def one(name: str, kind: Callable[[Any], Any]) -> Any:
            return None if data.get(name) in (None, "") else kind(data[name])

        return cls(
            channels=_optional(data.get("channels"), str),
            lesion_labels=_optional(data.get("lesion_labels"), int),
            orientation=one("orientation", str),
            notice=one("notice", str),
            tracers=_optional(data.get("tracers"), _tracer),
            crop_to=_optional(data.get("crop_to"), lambda name: structure_named(name).organ),
            crop_margin_mm=one("crop_margin_mm", float),
            organ_model=one("organ_model", str),
            linear=one("linear", bool),
        )

    @property
    def margin_mm(self) -> float:
        return _USUAL_MARGIN_MM if self.crop_margin_mm is None else self.crop_margin_mm

    def over(self, other: ModelSettings) -> ModelSettings:
        """These settings, and the other's where these are silent."""
        return replace(other, **{key: value for key, value in vars(self).items() if value is not None})

    def check(self, dataset: Dataset) -> None:
        if self.orientation is not None:
            check_orientation(self.orientation)
        if not 0 <= self.margin_mm < math.inf:
            raise InputError(f"The margin of the crop must be 0 mm or more, not {self.margin_mm}.")
        roles, count = self.channels, len(dataset.channel_names)
        if roles is not None and (
            len(roles) != count or set(roles) - set(ROLES) or max(map(roles.count, ROLES[:2])) > 1
        ):
            raise InputError(
                f"The channel roles {','.join(roles)} do not fit: give {count} of {', '.join(ROLES)}, in the model's "
                "order, with one ct and one pet at most."
            )
        labels = self.lesion_labels
        if labels is not None and not (labels and set(labels) <= set(dataset.label_names)):
            raise InputError(f"The lesion labels {list(labels)} do not fit: the model has {list_labels(dataset)}.")


def list_labels(dataset: Dataset) -> str:
    return ", ".join(f"{label} {name}" for label, name in sorted(dataset.label_names.items()))


def user_settings_path(folder: ModelFolder) -> Path:
    """Named after the plans, so that it holds for a read-only, zipped or moved model."""
    digest = hashlib.sha256(json.dumps([folder.plans, folder.dataset], sort_keys=True).encode()).hexdigest()
    return user_folder() / "models" / digest[:16] / FILE_NAME


def load_settings(folder: ModelFolder) -> ModelSettings:
    """The user's own file, over the one that came in the model's folder."""
    settings = ModelSettings()
    for file in (folder.root / FILE_NAME, user_settings_path(folder)):
        if file.is_file():
            data = read_json(file, format_version=FORMAT_VERSION)
            with parsing(str(file)):
                settings = ModelSettings.from_json(data).over(settings)
    return settings


def user_reference_path(folder: ModelFolder, weights: Collection[str]) -> Path:
    """`weights` has each fold's digest. A model that was trained again has the same plans, and needs its own."""
    digest = hashlib.sha256(" ".join(sorted(weights)).encode()).hexdigest()
    return user_settings_path(folder).with_name(f"{Path(REFERENCE_NAME).stem}-{digest[:16]}.json")


def default_reference(folder: ModelFolder, weights: Collection[str]) -> Traversable | None:
    """The user's own that knows most of these weights, the latest in a tie; or else the one in the model's folder."""

    def known(file: Path) -> int:
        with parsing(str(file)):
            content = read_json(file)
            return len(set(content["baselines"] or content["ranking"]["conditions"]["weights"]) & set(weights))

    own = user_settings_path(folder).parent.glob(f"{Path(REFERENCE_NAME).stem}*.json")
    fits = [(count, file.stat().st_mtime_ns, file) for file in own if (count := known(file))]
    if fits:
        return max(fits)[2]
    return folder.root / REFERENCE_NAME if (folder.root / REFERENCE_NAME).is_file() else None


def save_settings(folder: ModelFolder, answers: ModelSettings) -> Path:
    with parsing(f"{folder.root}'s dataset.json"):
        answers.check(Dataset.from_json(folder.dataset))
    path = user_settings_path(folder)
    try:
        earlier = load_settings(folder)
    except LaterVersionError:
        raise
    except InputError:  # the answers take the place of a damaged file, which is kept beside them
        if path.exists():
            path.replace(path.with_suffix(".damaged"))
        earlier = load_settings(folder)
    write_json(path, {"format_version": FORMAT_VERSION, **asdict(answers.over(earlier))})
    return path


def _tracer(name: str) -> str:
    named = tracers_named_in(name)
    if len(named) != 1:
        raise InputError(f"The tracer {name!r} is not one that we know; give a family, such as FDG, PSMA or SSTR.")
    return named.pop()


def _optional(values: list | None, kind: Callable[[Any], Any]) -> tuple | None:
    return None if values is None else tuple(map(kind, values))
