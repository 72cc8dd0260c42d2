"""An array with its geometry."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.acquisition import Acquisition
from uqseg.imaging.grid import Grid

MAX_VOXELS = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D array on a grid.

    Args:
        array: Of real numbers, in the grid's shape. A CT is in HU.
        grid: Where its voxels lie.
        suv_source: Who vouches that the values are SUVbw: "dicom", "slicer" or "user".
        dicom_headers: One for each slice of a volume that was read from DICOM, for exports to refer to.
        suv_factors: What the slices of a DICOM PET were multiplied by; only one if that is the same for all.
        acquisition: What the headers of a DICOM series say of its study and tracer.
        notes: What was done to a DICOM series to make it one volume. They go into its result.

    Raises:
        InputError: If the array does not fit the grid, or does not hold real numbers.

    Example:
        >>> volume = uqseg.Volume(np.zeros((10, 20, 20)), uqseg.Grid.axial((10, 20, 20), spacing_mm=(5, 2, 2)))
        >>> volume.grid.spacing_mm.tolist()
        [5.0, 2.0, 2.0]
    """

    array: np.ndarray
    grid: Grid
    suv_source: str | None = None
    dicom_headers: tuple[Any, ...] = field(default=(), repr=False)
    suv_factors: tuple[float, ...] = field(default=(), repr=False)
    acquisition: Acquisition | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.array.ndim != 3 or self.array.shape != self.grid.shape:
            raise InputError(f"An array of shape {self.array.shape} does not fit a 3D grid of {self.grid.shape}.")
        if self.array.dtype.kind not in "biuf":
            raise InputError(f"A scan needs one real number a voxel; this one holds {self.array.dtype}.")


def check_header(name: str, size: Sequence[int], *, components: int = 1) -> None:
    """Refuse, before any voxel is read, what is not one grey volume of a workable size. `size` is (i, j, k, ...)."""
    if components != 1:
        raise InputError(
            f"{name} has {components} values a voxel (colour, vectors or time frames); give one grey-value volume."
        )
    if (frames := math.prod(size[3:])) != 1:
        raise InputError(f"{name} is a time series of {frames} frames; save the frame you want as a volume of its own.")
    if not 0 < math.prod(size) <= MAX_VOXELS:
        raise InputError(
            f"{name} has {' x '.join(map(str, size))} voxels, and the limit is 1 to {MAX_VOXELS:,}; "
            "crop it or split it."
        )
