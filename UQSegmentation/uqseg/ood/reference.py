"""The file that commissioning writes: plain JSON with statistics only, tied to the model that it was made with."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.model.model import Model
from uqseg.model.settings import default_reference
from uqseg.ood.baseline import Baseline
from uqseg.ood.measure import Arrays
from uqseg.ood.measures import MEASURE_NAMES
from uqseg.storage.json_file import parsing, read_json
from uqseg.storage.single_file import write_json

FORMAT_VERSION = 2
NO_REFERENCE = "none"


@dataclass(frozen=True, eq=False)
class Reference:
    """`baselines` are keyed by the digest of a fold's weights. There are none if it was learnt from decisions alone.

    `ranking` is what labels or reviews added, as JSON.
    """

    made_with: dict[str, Any]
    scans: int
    measure: str
    baselines: dict[str, Baseline]
    ranking: dict[str, Any] | None = None

    @property
    def id(self) -> str:
        """Scores are comparable only between results with the same id."""
        return _checksum({digest: baseline.scores.tolist() for digest, baseline in self.baselines.items()})[:12]

    @property
    def learnt_from(self) -> int:
        """How many scans its ranking rests on. Version 1 did not say."""
        return self.ranking["report"].get("scans", 0) if self.ranking else 0

    def save(self, path: str | os.PathLike[str]) -> None:
        baselines = {
            digest: {
                "scores": baseline.scores.tolist(),
                "threshold": baseline.threshold,
                "sizes": None if baseline.sizes is None else baseline.sizes.tolist(),
                "state": _pack(baseline.state),
                "classes": _pack(baseline.classes),
            }
            for digest, baseline in self.baselines.items()
        }
        content = {"format_version": FORMAT_VERSION, **vars(self), "baselines": baselines}
        write_json(Path(path), content | {"checksum": _checksum(content)})

    def check_fits(self, model: Model, name: str) -> None:
        if unknown := [
            fold for fold, digest in model.sha256.items() if self.baselines and digest not in self.baselines
        ]:
            known = [fold for fold, digest in model.sha256.items() if digest in self.baselines]
            remedy = f"use --folds {','.join(known)}, or " if known else ""
            raise InputError(
                f"The reference {name} was made with other weights than those of fold {', '.join(unknown)}; "
                f"{remedy}run uqseg commission again with this model."
            )
        now = identity_of(model)
        if changed := [key for key in ("preprocessing", "orientation") if now[key] != self.made_with[key]]:
            raise InputError(
                f"The reference {name} was made with another {' and '.join(changed)}; run uqseg commission again."
            )


def identity_of(model: Model) -> dict[str, Any]:
    """What, beside the weights, decides the features that a scan gives."""
    plans = model.plans
    interpolation = plans.image_interpolation
    preprocessing = [
        (plans.patch, plans.spacing_mm, plans.transpose),
        (interpolation.order, interpolation.order_z, interpolation.force_separate_z),
        [(channel.scheme, channel.use_mask, channel.foreground) for channel in plans.channels],
    ]
    return {"model": model.name, "orientation": model.orientation, "preprocessing": _checksum(preprocessing)}


def find_reference(model: Model, wish: str | os.PathLike[str] | None) -> Reference | None:
    """The file asked for, or else the model's default. "none" switches the comparison off."""
    if wish == NO_REFERENCE:
        return None
    file = Path(wish).expanduser() if wish else default_reference(model.folder, model.sha256.values())
    if file is None:
        return None
    reference = read_reference(file)
    with parsing(f"The reference {file}"):
        reference.check_fits(model, str(file))
    return reference


def is_reference(file: Path) -> bool:
    try:
        return {"made_with", "baselines"} <= read_json(file).keys()
    except InputError:
        return False


def read_reference(file: Traversable) -> Reference:
    content = read_json(file, format_version=FORMAT_VERSION)
    if content.pop("checksum", None) != _checksum(content):
        raise InputError(f"{file} is damaged, edited or not a reference; copy it again, or run uqseg commission.")
    with parsing(f"The reference {file}"):
        if content["measure"] not in MEASURE_NAMES:
            raise InputError(f"{file} uses the measure {content['measure']}, unknown here; update UQSegmentation.")
        baselines = {digest: _baseline(plain) for digest, plain in content["baselines"].items()}
        return Reference(content["made_with"], content["scans"], content["measure"], baselines, content["ranking"])


def _baseline(plain: dict[str, Any]) -> Baseline:
    sizes = np.array(plain["sizes"], float) if plain.get("sizes") else None
    scores, threshold = np.array(plain["scores"]), float(plain["threshold"])
    return Baseline(_unpack(plain["state"]), _unpack(plain["classes"]), scores, threshold, sizes)


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _pack(arrays: Arrays) -> dict[str, Any]:
    return {
        name: {"shape": array.shape, "float32": base64.b64encode(array.astype("<f4").tobytes()).decode()}
        for name, array in arrays.items()
    }


def _unpack(packed: dict[str, Any]) -> Arrays:
    return {
        name: np.frombuffer(base64.b64decode(entry["float32"]), "<f4").reshape(entry["shape"]).astype(float)
        for name, entry in packed.items()
    }
