"""A slice through an array, along its axes or oblique."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uqseg.errors import InputError


@dataclass(frozen=True)
class Plane:
    """One voxel in each line along `axis`: number round(index + slopes . (u, v)), for (u, v) on the other two axes.

    Without slopes it is simply the slice `index`. What lies on a plane is always a 2D array over (u, v).
    """

    axis: int
    index: float
    slopes: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def through(cls, point_mm: ArrayLike, normal: ArrayLike, spacing_mm: np.ndarray) -> Plane:
        """Both in millimetres along the array's axes, from the centre of its first voxel."""
        point, normal = np.asarray(point_mm, float), np.asarray(normal, float)
        if point.shape != (3,) or normal.shape != (3,) or not np.isfinite(point + normal).all() or not normal.any():
            raise InputError(f"A plane needs a point and a non-zero normal of three numbers, not {point} and {normal}.")
        per_voxel = normal * spacing_mm
        axis = int(np.abs(per_voxel).argmax())
        first, second = (-np.delete(per_voxel, axis) / per_voxel[axis]).round(9).tolist()
        index = float(normal @ point / per_voxel[axis])
        return cls(axis, index, (first, second)) if first or second else cls(axis, round(index))

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Plane:
        return cls(data[0], data[1], (data[2], data[3]))

    def to_json(self) -> list[float]:
        return [self.axis, self.index, *self.slopes]

    @property
    def is_oblique(self) -> bool:
        return any(self.slopes)

    def normal(self, spacing_mm: np.ndarray) -> np.ndarray:
        normal = np.insert(np.negative(self.slopes), self.axis, 1) / spacing_mm
        return normal / np.linalg.norm(normal)

    def point_mm(self, near_index: ArrayLike, spacing_mm: np.ndarray) -> np.ndarray:
        """The plane's point in the same line as a voxel."""
        across = np.delete(np.asarray(near_index, float), self.axis)
        return np.insert(across, self.axis, self.index + across @ self.slopes) * spacing_mm

    def pixel_mm(self, spacing_mm: np.ndarray) -> np.ndarray:
        return np.hypot(np.delete(spacing_mm, self.axis), np.multiply(self.slopes, spacing_mm[self.axis]))

    def voxels(self, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's voxel as (3, u, v), and whether that lies in the array."""
        across = np.indices(np.delete(shape, self.axis).tolist())
        along = np.floor(self.index + np.tensordot(self.slopes, across, 1) + 0.5).astype(np.intp)
        inside = (along >= 0) & (along < shape[self.axis])
        return np.insert(across, self.axis, along.clip(0, shape[self.axis] - 1), 0), inside

    def voxels_at(self, pixels: np.ndarray) -> np.ndarray:
        """The voxel of each pixel, both one a row."""
        along = np.floor(self.index + pixels @ np.array(self.slopes) + 0.5).astype(np.intp)
        return np.insert(pixels, self.axis, along, 1)

    def holds(self, voxels: np.ndarray) -> np.ndarray:
        """For voxels, one a row: whether each is on the plane."""
        return voxels[:, self.axis] == self.voxels_at(np.delete(voxels, self.axis, 1))[:, self.axis]

    def take(self, mask: np.ndarray) -> np.ndarray:
        """What a 3D mask has on the plane."""
        voxels, inside = self.voxels(mask.shape)
        return (mask[*voxels] != 0) & inside

    def put(self, array: np.ndarray, values: Any) -> None:
        """Write 2D values into a 3D array, as far as the plane lies within it."""
        if self.is_oblique:
            voxels, inside = self.voxels(array.shape)
            array[*voxels[:, inside]] = values[inside]
        elif 0 <= self.index < array.shape[self.axis]:
            np.moveaxis(array, self.axis, 0)[int(self.index)] = values

    def shifted(self, corner: Sequence[int]) -> Plane:
        """The same plane, in an array that begins at `corner`."""
        index = self.index - corner[self.axis] + float(np.delete(corner, self.axis) @ self.slopes)
        return Plane(self.axis, index if self.is_oblique else round(index), self.slopes)
