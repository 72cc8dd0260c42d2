"""A user's strokes that are not confirmed yet: which slices they amount to, and how they join the walker's answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane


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


def strokes_in(shown: Patch, filled: Patch, earlier: Patch) -> Patch:
    """For each voxel that the user has painted or erased, one more than its structure.

    `earlier` strokes that still show are kept, even where the walker has come to agree: it may not do so for ever.
    """
    kept = earlier.voxels[shown.at(earlier.voxels) + 1 == earlier.at(earlier.voxels)]
    voxels = np.concatenate([kept, shown.differences(filled)])
    return Patch().with_voxels(voxels, shown.at(voxels) + 1)


def with_strokes(filled: Patch, strokes: Patch) -> Patch:
    return filled.with_voxels(strokes.voxels, strokes.at(strokes.voxels) - 1)


def without_slices(strokes: Patch, planes: Sequence[Plane]) -> Patch:
    for plane in planes:
        strokes = strokes.with_voxels(strokes.voxels_on(plane), 0)
    return strokes
