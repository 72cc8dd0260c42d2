"""What an nnU-Net folder does not record, and the user therefore says once."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from uqseg.errors import InputError
from uqseg.home import user_folder
from uqseg.imaging.orientation import check_orientation
from uqseg.imaging.tracers import tracers_named_in
from uqseg.model.nnunet.dataset import Dataset
from uqseg.model.nnunet.folder import ModelFolder
from uqseg.storage.json_file import LaterVersionError, parsing, read_json
from uqseg.storage.single_file import write_json

FORMAT_VERSION = 1
FILE_NAME = "uqseg.json"
REFERENCE_NAME = "uqseg-reference.json"
ROLES = ("ct", "pet", "other")


@dataclass(frozen=True)
class ModelSettings:
    """None means "not said". `notice` goes into every result of the model."""

    channels: tuple[str, ...] | None = None
    lesion_labels: tuple[int, ...] | None = None
    orientation: str | None = None
    notice: str | None = None
    tracers: tuple[str, ...] | None = None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ModelSettings:
        orientation, notice = (str(data[name]) if data.get(name) else None for name in ("orientation", "notice"))
        channels, labels = _optional(data.get("channels"), str), _optional(data.get("lesion_labels"), int)
        return cls(channels, labels, orientation, notice, _optional(data.get("tracers"), _tracer))

    def over(self, other: ModelSettings) -> ModelSettings:
        """These settings, and the other's where these are silent."""
        return replace(other, **{key: value for key, value in vars(self).items() if value is not None})

    def check(self, dataset: Dataset) -> None:
        if self.orientation is not None:
            check_orientation(self.orientation)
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
