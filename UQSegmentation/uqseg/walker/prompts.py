"""What a user tells the loop: whole slices, and clicks or scribbles. Structures count from 1, and 0 is none of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uqseg.errors import InputError
from uqseg.walker.packing import pack, unpack
from uqseg.walker.plane import Plane


@dataclass(frozen=True, eq=False)
class DrawnSlice:
    """`labels` is 2D, and has each pixel's structure."""

    plane: Plane
    labels: np.ndarray

    @classmethod
    def checked(cls, plane: Plane, labels: np.ndarray, shape: Sequence[int], structures: int = 1) -> DrawnSlice:
        """For an image of this shape. With one structure, whatever is not zero is inside."""
        labels, (_, inside) = np.asarray(labels), plane.voxels(shape)
        if labels.shape != inside.shape:
            raise InputError(f"A slice on axis {plane.axis} must have the shape {inside.shape}, not {labels.shape}.")
        if not inside.any():
            raise InputError("The plane does not cross the image; its point is in mm from the first voxel.")
        if structures > 1 and (labels.dtype == bool or not np.isin(labels, range(structures + 1)).all()):
            raise InputError(f"With {structures} structures, a slice must hold their numbers, from 0 to {structures}.")
        return cls(plane, np.where(inside, labels if structures > 1 else labels != 0, 0).astype(np.uint8))

    @classmethod
    def along(cls, axis: int, index: int, labels: np.ndarray, shape: Sequence[int], structures: int = 1) -> DrawnSlice:
        if axis not in (0, 1, 2) or index not in range(shape[axis]):
            raise InputError(f"There is no slice {index} on axis {axis} of an image of shape {shape}.")
        return cls.checked(Plane(int(axis), int(index)), labels, shape, structures)

    def voxels_of(self, structure: int) -> np.ndarray:
        return self.plane.voxels_at(np.argwhere(self.labels == structure))

    def to_json(self) -> Any:
        return self.plane.to_json(), pack(self.labels)

    def equals(self, other: Prompt) -> bool:
        return isinstance(other, DrawnSlice) and self.plane == other.plane and np.array_equal(self.labels, other.labels)


@dataclass(frozen=True, eq=False)
class Mark:
    """A click or a scribble: voxels, one a row, that all belong to `structure`."""

    voxels: np.ndarray
    structure: int

    @classmethod
    def checked(cls, voxels: ArrayLike, inside: bool, structure: int, shape: Sequence[int], structures: int) -> Mark:
        voxels = np.asarray(voxels)
        if voxels.ndim != 2 or voxels.shape[1] != 3 or not len(voxels) or voxels.dtype.kind not in "iuf":
            raise InputError(
                f"A voxel is three indices, and a scribble one voxel a row, not an array of {voxels.shape}."
            )
        if (bad := ~((voxels == voxels.round()) & (voxels >= 0) & (voxels < shape)).all(1)).any():
            raise InputError(f"There is no voxel {tuple(voxels[bad][0].tolist())} in an image of shape {tuple(shape)}.")
        if structure not in range(1, structures + 1):
            raise InputError(f"There is no structure {structure!r}; they count from 1 to {structures}.")
        return cls(voxels.astype(np.intp), int(structure) if inside else 0)

    def voxels_of(self, structure: int) -> np.ndarray:
        return self.voxels if structure == self.structure else self.voxels[:0]

    def to_json(self) -> Any:
        return {"voxels": self.voxels.tolist(), "structure": self.structure}

    def equals(self, other: Prompt) -> bool:
        return (
            isinstance(other, Mark) and self.structure == other.structure and np.array_equal(self.voxels, other.voxels)
        )


Prompt = DrawnSlice | Mark


def prompt_from_json(data: Any) -> Prompt:
    if isinstance(data, dict):
        return Mark(np.array(data["voxels"], np.intp), data["structure"])
    return DrawnSlice(Plane.from_json(data[0]), unpack(data[1]))
