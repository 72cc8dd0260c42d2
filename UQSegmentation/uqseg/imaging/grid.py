"""Where an array's voxels lie in the patient."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uqseg.errors import InputError

Box = tuple[slice, ...]

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # its own inverse
POSITION_TOLERANCE = 0.1  # of a step: how far a DICOM slice may lie from its place in an even stack
_AXIAL = np.eye(3)[:, ::-1]
_ROUNDING = 2e-3  # axes this close to perpendicular (a cosine: 0.1 degrees) were only stored with few digits
_SAME_VOXEL = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """A regular lattice in LPS millimetres. Everything is in the array's axis order, which is (k, j, i) for files.

    Args:
        shape: In voxels.
        spacing_mm: The step along each array axis.
        direction: 3 x 3. Column `a` is the unit vector along array axis `a`.
        origin_mm: The centre of the first voxel.

    Raises:
        InputError: If a step is not positive, or the axes do not span space.

    Example:
        >>> grid = uqseg.Grid.axial((10, 20, 20), spacing_mm=(5, 2, 2))
        >>> grid.to_lps([1, 0, 0]).tolist(), round(grid.voxel_ml, 3)
        ([0.0, 0.0, 5.0], 0.02)
    """

    shape: tuple[int, ...]
    spacing_mm: np.ndarray
    direction: np.ndarray
    origin_mm: np.ndarray

    def __post_init__(self) -> None:
        finite = all(np.isfinite(part).all() for part in (self.spacing_mm, self.direction, self.origin_mm))
        if not finite or self.spacing_mm.min() <= 0 or abs(np.linalg.det(self.direction)) < 0.1:
            raise InputError(
                f"The scan's geometry is not valid (spacing {self.spacing_mm.tolist()} mm, "
                f"axes {self.direction.T.round(3).tolist()}); export it again from its source."
            )

    @classmethod
    def axial(cls, shape: Sequence[int], spacing_mm: ArrayLike, origin_mm: ArrayLike = (0, 0, 0)) -> Grid:
        """The usual layout: array axes run to superior, posterior and left."""
        return cls(tuple(shape), np.array(spacing_mm, float), _AXIAL, np.array(origin_mm, float))

    @classmethod
    def from_affine(cls, shape: Sequence[int], index_to_lps: ArrayLike) -> Grid:
        """From a 4 x 4 matrix that takes an array index to LPS millimetres."""
        matrix = np.array(index_to_lps, float)
        spacing = np.linalg.norm(matrix[:3, :3], axis=0)
        return cls(tuple(map(int, shape)), spacing, matrix[:3, :3] / np.maximum(spacing, 1e-30), matrix[:3, 3])

    @classmethod
    def from_ijk_to_ras(cls, shape: Sequence[int], ijk_to_ras: ArrayLike) -> Grid:
        """From the matrix of Slicer and NIfTI, for an array in (k, j, i) order."""
        return cls.from_affine(shape, (LPS_TO_RAS @ np.asarray(ijk_to_ras))[:, [2, 1, 0, 3]])

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Grid:
        return cls(tuple(data["shape"]), *(np.array(data[key]) for key in ("spacing_mm", "direction", "origin_mm")))

    def to_json(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @property
    def index_to_lps(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.direction * self.spacing_mm, self.origin_mm
        return matrix

    @property
    def ijk_to_ras(self) -> np.ndarray:
        return (LPS_TO_RAS @ self.index_to_lps)[:, [2, 1, 0, 3]]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.direction)) * self.spacing_mm.prod() / 1000)

    @property
    def is_sheared(self) -> bool:
        """True for a tilted gantry, false for directions that were merely rounded."""
        return bool(np.abs(self.direction.T @ self.direction - np.eye(3)).max() > _ROUNDING)

    def to_lps(self, indices: ArrayLike) -> np.ndarray:
        """Positions of array indices, one a row."""
        return np.asarray(indices) @ (self.direction * self.spacing_mm).T + self.origin_mm

    def to_index(self, points_lps: ArrayLike) -> np.ndarray:
        """Continuous array indices of positions, one a row."""
        return (np.asarray(points_lps) - self.origin_mm) @ np.linalg.inv(self.direction * self.spacing_mm).T

    def corners_lps(self) -> np.ndarray:
        """The centres of the eight corner voxels."""
        return self.to_lps(list(itertools.product(*((0, n - 1) for n in self.shape))))

    def holds(self, points_lps: ArrayLike, *, margin: float = 0.0) -> np.ndarray:
        """For positions, one a row: whether each lies in a voxel, or within `margin` voxels of one."""
        middle = (np.array(self.shape) - 1) / 2
        return (np.abs(self.to_index(points_lps) - middle) <= middle + 0.5 + margin).all(-1)

    def matches(self, other: Grid) -> bool:
        """Whether both put every voxel in the same place, up to the rounding of a file header."""
        apart_mm = np.abs(self.corners_lps() - other.corners_lps()).max()
        return self.shape == other.shape and bool(apart_mm < _SAME_VOXEL * self.spacing_mm.min())

    def cropped(self, box: Box) -> Grid:
        shape = tuple(side.stop - side.start for side in box)
        return Grid(shape, self.spacing_mm, self.direction, self.to_lps([side.start for side in box]))

    def resized(self, shape: Sequence[int]) -> Grid:
        """The same extent, edge to edge, in another number of voxels."""
        scale = np.divide(self.shape, shape)
        return Grid(tuple(shape), self.spacing_mm * scale, self.direction, self.to_lps((scale - 1) / 2))

    def without_shear(self) -> Grid:
        """A right-angled grid that holds this one and keeps the plane of its slices."""
        basis, upper = np.linalg.qr(self.direction[:, ::-1])
        direction = (basis * np.sign(np.diag(upper)))[:, ::-1]
        upright = Grid(self.shape, self.spacing_mm * np.abs(np.diag(upper))[::-1], direction, self.origin_mm)
        corners = upright.to_index(self.corners_lps()).round(3)
        low, high = np.floor(corners.min(0)), np.ceil(corners.max(0))
        return upright.cropped(tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True)))
