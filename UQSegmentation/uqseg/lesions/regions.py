"""Numbered regions of a volume, held as lists of voxels so that work grows with the lesions and not with the scan."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from uqseg.imaging.fit import on_grid
from uqseg.imaging.grid import Box, Grid
from uqseg.imaging.outline import NO_VOXELS
from uqseg.imaging.resample import bounding_box
from uqseg.imaging.volume import Volume

FACES_AND_EDGES = ndimage.generate_binary_structure(3, 2)  # 18-connected, as in autoPET


@dataclass(frozen=True, eq=False)
class Regions:
    """`indices` has one voxel a row, region after region; `sizes` says how many rows each region has.

    Region `n`, counted from 0, has the id `n + 1`.
    """

    grid: Grid
    indices: np.ndarray
    sizes: np.ndarray

    @classmethod
    def connected(cls, mask: np.ndarray, grid: Grid) -> Regions:
        return cls.connected_within([mask], grid)

    @classmethod
    def connected_within(cls, masks: Iterable[np.ndarray], grid: Grid) -> Regions:
        """The regions of each mask, which stay apart from another's even where they touch, in the usual order."""
        regions = cls.listed(grid, [part for mask in masks for part in pieces_of(mask, grid)])
        return regions.select(regions.usual_order())

    @classmethod
    def listed(cls, grid: Grid, parts: Sequence[np.ndarray]) -> Regions:
        """From each region's voxels."""
        return cls(grid, np.concatenate([NO_VOXELS, *parts]), np.array([len(part) for part in parts], np.intp))

    @classmethod
    def grouped(cls, grid: Grid, indices: np.ndarray, owners: np.ndarray, count: int) -> Regions:
        """From voxels in any order, each with the number of its region."""
        return cls(grid, indices[np.argsort(owners, kind="stable")], np.bincount(owners, minlength=count))

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.split(self.indices))

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """The region of each row of `indices`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @functools.cached_property
    def centroids_lps(self) -> np.ndarray:
        return self.grid.to_lps(np.stack([self.mean(axis) for axis in self.indices.T], 1))

    @property
    def volumes_ml(self) -> np.ndarray:
        return self.sizes * self.grid.voxel_ml

    def usual_order(self) -> np.ndarray:
        """Largest first, then head to foot, so that ids depend on neither the method nor the file's axis order."""
        left, posterior, superior = self.centroids_lps.round(2).T
        return np.lexsort((left, posterior, -superior, -self.sizes))

    def on_grid(self, grid: Grid) -> Regions:
        """The voxels whose centres lie in each; for one that slips between them, the nearest voxel."""
        if self.grid.matches(grid) or not len(self):
            return replace(self, grid=grid)
        last = np.array(grid.shape) - 1
        reach = grid.to_index(self.grid.cropped(self._box).corners_lps())
        first, stop = (
            np.floor(reach.min(0)).clip(0, last).astype(int),
            np.ceil(reach.max(0)).clip(0, last).astype(int) + 1,
        )
        ids = on_grid(self.to_volume(), grid.cropped(tuple(map(slice, first.tolist(), stop.tolist()))))
        indices = np.argwhere(ids)
        owners = ids[*indices.T].astype(np.intp) - 1
        lost = np.setdiff1d(np.arange(len(self)), owners)
        nearest = grid.to_index(self.centroids_lps[lost]).round().clip(0, last).astype(np.intp)
        return Regions.grouped(
            grid, np.concatenate([indices + first, nearest]), np.concatenate([owners, lost]), len(self)
        )

    @property
    def _box(self) -> Box:
        """With a voxel to spare on each side."""
        return tuple(map(slice, (self.indices.min(0) - 1).tolist(), (self.indices.max(0) + 2).tolist()))

    def select(self, which: np.ndarray) -> Regions:
        """The regions at these positions, or where this is true, renumbered."""
        parts, numbers = list(self), np.arange(len(self))[which]
        return Regions.listed(self.grid, [parts[number] for number in numbers])

    def at_least(self, volume_ml: float) -> np.ndarray:
        """Which regions pass the size filter. One of just that size does, whatever the rounding."""
        return self.volumes_ml >= volume_ml - 1e-9

    def values(self, array: np.ndarray) -> np.ndarray:
        """One value for each row of `indices`."""
        return array[*self.indices.T]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.sizes))[:-1]

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, values, len(self))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.sum(values) / self.sizes

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, np.cumsum(self.sizes) - self.sizes).astype(float)

    def to_volume(self) -> Volume:
        ids = np.zeros(self.grid.shape, np.uint16 if len(self) < 2**16 else np.uint32)
        ids[*self.indices.T] = self.owners + 1
        return Volume(ids, self.grid)


def pieces_of(mask: np.ndarray, grid: Grid) -> list[np.ndarray]:
    """The voxels of each connected part."""
    if (box := bounding_box(mask)) is None:
        return []
    ids, count = ndimage.label(mask[box], FACES_AND_EDGES)
    indices = np.argwhere(mask[box])
    return list(Regions.grouped(grid, np.add(indices, [side.start for side in box]), ids[*indices.T] - 1, count))
