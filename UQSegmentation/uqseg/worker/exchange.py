"""A job's folder, through which volumes and messages pass between Slicer and the worker.

The client writes `request.json` and the volumes, then names the folder on the worker's standard input. The worker
appends one JSON line an event to `events.jsonl`, and ends with "done" or "failed". Deleting the request cancels.
"""

from __future__ import annotations

import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.grid import Grid
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.imaging.volume import Volume

REQUEST, EVENTS = "request.json", "events.jsonl"
_KIND = "__kind__"


def encode(value: Any, folder: Path) -> str:
    """One line of JSON. Arrays go into files beside it, never through pickle."""

    def describe(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            name = f"{uuid.uuid4().hex}.npy"
            np.save(folder / name, item, allow_pickle=False)
            return {_KIND: "array", "name": name}
        if isinstance(item, Grid):
            return {_KIND: "grid", **item.to_json()}
        if isinstance(item, Volume):
            return {_KIND: "Volume", "array": item.array, "grid": item.grid, "suv_source": item.suv_source}
        if isinstance(item, Segmentation):
            return {
                _KIND: "Segmentation",
                "layers": [[layer.volume, list(layer.names.items())] for layer in item.layers],
            }
        if isinstance(item, Dicom):
            return {_KIND: "Dicom", **vars(item)}
        if isinstance(item, Path):
            return str(item)
        if isinstance(item, np.generic | range):
            return np.asarray(item).tolist()
        raise TypeError(f"A {type(item).__name__} cannot be sent to the worker.")

    return json.dumps(value, default=describe)


def decode(text: str | bytes, folder: Path) -> Any:
    def build(fields: dict[str, Any]) -> Any:
        kind = fields.pop(_KIND, None)
        if kind == "array":
            return np.load(folder / Path(fields["name"]).name, allow_pickle=False)
        if kind == "grid":
            return Grid.from_json(fields)
        if kind == "Segmentation":
            return Segmentation(tuple(Layer(volume, dict(names)) for volume, names in fields["layers"]))
        return fields if kind is None else {"Volume": Volume, "Dicom": Dicom}[kind](**fields)

    return json.loads(text, object_hook=build)
