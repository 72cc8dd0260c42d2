"""A map of small whole numbers, such as structures, that is held only where it is not zero."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uqseg.imaging.grid import Box
from uqseg.imaging.outline import NO_VOXELS
from uqseg.imaging.resample import bounding_box
from uqseg.walker.box import box_of, corner_of, moved, shape_of, union
from uqseg.walker.packing import pack, unpack
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice

_SAMPLED_VOXELS = 50_000


@dataclass(frozen=True, eq=False)
class Patch:
    """`values` begins at the voxel `corner` of a grid, and is never changed. Lists of voxels have one a row.

    A liver has millions of voxels, so whatever concerns all of them works on the array, and never lists them.
    """

    corner: tuple[int, ...] = (0, 0, 0)
    values: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0), np.uint8))

    @classmethod
    def of(cls, corner: ArrayLike, values: np.ndarray) -> Patch:
        """A copy, without the zeros around it."""
        if (box := bounding_box(values)) is None:
            return cls()
        return cls(tuple(np.add(corner, corner_of(box)).tolist()), values[box].astype(np.uint8, order="C"))

    @classmethod
    def layered(cls, patches: Sequence[Patch]) -> Patch:
        """Where several are not zero, the last stands."""
        patches = list(filter(None, patches))
        if len(patches) < 2:
            return patches[0] if patches else cls()
        box = union(patch.box for patch in patches)
        values = np.zeros(shape_of(box), np.uint8)
        for patch in patches:
            np.copyto(values[moved(patch.box, -corner_of(box))], patch.values, where=patch.values > 0)
        return cls(tuple(corner_of(box).tolist()), values)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Patch:
        return cls.of(data["corner"], unpack(dict(data)))

    def to_json(self) -> dict[str, Any]:
        return self._packed

    def __bool__(self) -> bool:
        return bool(self.values.any())

    @property
    def box(self) -> Box:
        return tuple(slice(start, start + size) for start, size in zip(self.corner, self.values.shape, strict=True))

    @functools.cached_property
    def voxels(self) -> np.ndarray:
        """Those that are not zero."""
        return _listed(self.values > 0) + self.corner

    def some_voxels(self) -> np.ndarray:
        """An even sample of them."""
        step = 1 + int((self.values.size / _SAMPLED_VOXELS) ** (1 / 3))
        return _listed(self.values[::step, ::step, ::step] > 0) * step + self.corner

    def voxels_on(self, plane: Plane) -> np.ndarray:
        across = np.indices(np.delete(self.values.shape, plane.axis).tolist()).reshape(2, -1).T
        voxels = plane.voxels_at(across + np.delete(self.corner, plane.axis))
        return voxels[self.at(voxels) > 0]

    def at(self, voxels: np.ndarray) -> np.ndarray:
        held, found = self._holds(voxels), np.zeros(len(voxels), np.uint8)
        found[held] = self.values[*(voxels[held] - self.corner).T]
        return found

    def within(self, box: Box) -> np.ndarray:
        """A new array over any box."""
        values = np.zeros(shape_of(box), np.uint8)
        shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, self.box, strict=True))
        if min(shape_of(shared)) > 0:
            values[moved(shared, -corner_of(box))] = self.values[moved(shared, -corner_of(self.box))]
        return values

    def whole(self, shape: Sequence[int]) -> np.ndarray:
        return self.within(tuple(slice(0, size) for size in shape))

    def only(self, value: int, becomes: int = 1) -> Patch:
        return Patch.of(self.corner, (self.values == value) * np.uint8(becomes))

    def slice_on(self, plane: Plane, shape: Sequence[int]) -> DrawnSlice:
        """Whole, on a grid of this shape."""
        labels, voxels = np.zeros(np.delete(shape, plane.axis).tolist(), np.uint8), self.voxels_on(plane)
        labels[*np.delete(voxels, plane.axis, 1).T] = self.at(voxels)
        return DrawnSlice(plane, labels)

    def differences(self, other: Patch) -> np.ndarray:
        """The voxels where the two differ."""
        if not (boxes := [patch.box for patch in (self, other) if patch.values.size]):
            return NO_VOXELS
        box = union(boxes)
        return _listed(self.within(box) != other.within(box)) + corner_of(box)

    def with_voxels(self, voxels: np.ndarray, values: np.ndarray | int) -> Patch:
        values = np.broadcast_to(values, len(voxels))
        differs = self.at(voxels) != values
        if not differs.any():
            return self
        box = union([box_of(voxels[differs]), *[self.box] * bool(self.values.size)])
        changed = self.within(box)
        changed[*(voxels[differs] - corner_of(box)).T] = values[differs]
        return Patch(tuple(corner_of(box).tolist()), changed)

    def with_slices(self, slices: Sequence[DrawnSlice]) -> Patch:
        patch = self
        for drawn in slices:
            voxels = np.concatenate([patch.voxels_on(drawn.plane), drawn.plane.voxels_at(np.argwhere(drawn.labels))])
            patch = patch.with_voxels(voxels, drawn.labels[*np.delete(voxels, drawn.plane.axis, 1).T])
        return patch

    @functools.cached_property
    def _packed(self) -> dict[str, Any]:
        return {"corner": self.corner, **pack(self.values)}

    def _holds(self, voxels: np.ndarray) -> np.ndarray:
        local = voxels - self.corner
        return ((local >= 0) & (local < self.values.shape)).all(1)


def _listed(mask: np.ndarray) -> np.ndarray:
    """As `np.argwhere`, which is many times slower on a large and nearly empty mask."""
    return np.stack(np.unravel_index(np.flatnonzero(mask), mask.shape), 1) if mask.size else NO_VOXELS
