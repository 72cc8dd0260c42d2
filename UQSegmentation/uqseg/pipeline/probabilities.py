"""Another network's probabilities, from NIfTI, NRRD or nnU-Net's `.npz`."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uqseg.errors import InputError
from uqseg.export.layout import MAP_FILES
from uqseg.findings.kinds import MapName
from uqseg.imaging.files import ITK_ENDINGS, NIFTI_ENDINGS, Source, read_layers, read_volume
from uqseg.imaging.fit import on_grid
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.volume import Volume
from uqseg.model.nnunet.configuration import reader_orientation
from uqseg.model.nnunet.dataset import Dataset
from uqseg.storage.json_file import parsing, read_json

_ROUNDING = 0.01


@dataclass(frozen=True, eq=False)
class Probabilities:
    """A volume for each head of the network that `dataset` describes, or a lone one of lesion."""

    name: str
    heads: Sequence[Volume]
    dataset: Dataset

    @classmethod
    def read(cls, source: Source, scans: Sequence[Volume]) -> Probabilities:
        """`scans` lend their geometry to an `.npz` that has no mask beside it."""
        path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
        if path is None:
            heads = [read_volume(source)]
        else:
            heads = _read_npz(path, scans) if path.suffix.lower() == ".npz" else read_layers(path)[0]
        name = "The probability map" if path is None else path.name
        if name == MAP_FILES[MapName.PROBABILITY]:
            heads = [Volume(head.array / np.float32(100), head.grid) for head in heads]
        low, high = np.min([head.array.min() for head in heads]), np.max([head.array.max() for head in heads])
        if not -_ROUNDING <= low <= high <= 1 + _ROUNDING:
            found = f"its values run from {low:.4g} to {high:.4g}" if np.isfinite([low, high]).all() else "it holds NaN"
            raise InputError(f"{name} is not a probability: {found}; give values from 0 to 1, or a mask as --lesions.")
        return cls(name, heads, _dataset_of(path, heads))

    @property
    def grid(self) -> Grid:
        return self.heads[0].grid

    def on(self, grid: Grid) -> np.ndarray:
        """(heads, z, y, x). What it does not cover is background."""
        has_background = not self.dataset.has_regions
        array = np.empty((len(self.dataset.head_labels), *grid.shape), np.float32)
        own = self.heads[-(len(array) - has_background) :]
        for out, head in zip(array[has_background:], own, strict=True):
            np.clip(on_grid(head, grid, order=1), 0, 1, out=out)
        if has_background:
            np.clip(1 - array[1:].sum(0), 0, 1, out=array[0])
        return array


def _dataset_of(path: Path | None, heads: Sequence[Volume]) -> Dataset:
    """From the `dataset.json` that nnU-Net leaves with it. Otherwise the first of several is the background."""
    if path is not None and len(heads) > 1 and (file := path.with_name("dataset.json")).is_file():
        with parsing(str(file)):
            dataset = Dataset.from_json(read_json(file))
        if len(dataset.head_labels) != len(heads):
            raise InputError(f"{path.name} has {len(heads)} classes, and the dataset.json beside it another number.")
        return dataset
    if len(heads) > 1 and np.abs(sum(head.array[::4, ::4, ::4] for head in heads) - 1).max() > 5 * _ROUNDING:
        raise InputError(
            f"The {len(heads)} maps in {path and path.name} do not add up to 1; put the model's dataset.json beside "
            "it, or give the lesion's map alone."
        )
    names = ["lesion"] if len(heads) <= 2 else [f"label {n}" for n in range(1, len(heads))]
    return Dataset.of_labels(names)


def _read_npz(path: Path, scans: Sequence[Volume]) -> list[Volume]:
    """Its geometry is in a pickle, which could run code. The mask that nnU-Net saved with it has the same."""
    try:
        with np.load(path, allow_pickle=False) as content:
            array = content["probabilities"]
    except FileNotFoundError:
        raise InputError(f"There is no file {path}; check the path.") from None
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not from nnU-Net's --save_probabilities; save it again.") from error
    masks = [file for ending in NIFTI_ENDINGS + ITK_ENDINGS if (file := path.with_name(path.stem + ending)).is_file()]
    grids = [read_volume(masks[0]).grid] if masks else [scan.grid for scan in scans if not scan.dicom_headers]
    if (plans := path.with_name("plans.json")).is_file() and (code := reader_orientation(read_json(plans))):
        grids = [AxisOrder.towards(grid, code).turn(grid) for grid in grids]
    grid = next((grid for grid in grids if grid.shape == array.shape[1:]), None)
    if grid is None:
        raise InputError(
            f"{path.name} does not fit the scan: it has no geometry, and no file has its shape {array.shape[:0:-1]}; "
            "keep nnU-Net's mask beside it, or give the very file that nnU-Net was given."
        )
    return [Volume(head, grid) for head in array]
