"""A user's strokes, as voxels one a row: which slices they amount to, and how they join the walker's answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice


def slices_holding(changed: np.ndarray, preferred: Sequence[Plane]) -> list[Plane]:
    """Few slices that between them hold every changed voxel (one a row). In a tie, the `preferred` come first."""
    planes = []
    while len(changed):
        fullest = [Plane(axis, int(np.bincount(changed[:, axis]).argmax())) for axis in range(3)]
        parallel = [fullest[plane.axis] for plane in preferred]
        plane = max([*preferred, *parallel, *fullest], key=lambda plane: plane.holds(changed).sum())
        planes.append(plane)
        changed = changed[~plane.holds(changed)]
    return planes


def differences(first: np.ndarray, second: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The voxels that are in only one of the two."""
    flat = np.setxor1d(_flat(first, shape), _flat(second, shape), assume_unique=True)
    return np.stack(np.unravel_index(flat, shape), 1)


def overwritten(voxels: np.ndarray, slices: Sequence[DrawnSlice], shape: Sequence[int]) -> np.ndarray:
    for drawn in slices:
        voxels = np.concatenate([voxels[~drawn.plane.holds(voxels)], drawn.voxels_of(1)])
    return voxels


def with_strokes(solved: np.ndarray, before: np.ndarray, after: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`solved`, with what was painted and erased between `before` and `after`."""
    flat_before, flat_after = _flat(before, shape), _flat(after, shape)
    if np.array_equal(flat_before, flat_after):
        return solved
    erased, painted = flat_before[~np.isin(flat_before, flat_after)], after[~np.isin(flat_after, flat_before)]
    return np.concatenate([solved[~np.isin(_flat(solved, shape), erased)], painted])


def _flat(voxels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    return np.ravel_multi_index(tuple(voxels.T), shape)
