"""Which slices a user's strokes amount to."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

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
