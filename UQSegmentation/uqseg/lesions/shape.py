"""Diameters, between the middles of voxel faces: the vertices of the IBSI's surface mesh."""

from __future__ import annotations

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.lesions.regions import Regions

_FEW_POINTS = 400


def diameters_mm(indices: np.ndarray, grid: Grid) -> tuple[float, float]:
    """The long axis within one axial slice, as RECIST measures it, and the largest diameter in any direction."""
    axes = list(AxisOrder.towards(grid, "LPS").axes)
    steps_mm = (grid.direction * grid.spacing_mm).T[axes]
    ends = _row_ends(indices[:, axes])
    # The triangular factor keeps distances within a slice, in two coordinates.
    in_plane = np.linalg.qr(steps_mm[1:].T).R.T
    slices = np.split(ends[:, 1:], np.flatnonzero(np.diff(ends[:, 0])) + 1)
    return max(_widest(voxels, in_plane) for voxels in slices), _widest(ends, steps_mm)


def _row_ends(indices: np.ndarray) -> np.ndarray:
    """The first and last voxel of each row; no other can end a diameter."""
    ordered = indices[np.lexsort(indices.T[::-1])]
    new_row = (ordered[1:, :2] != ordered[:-1, :2]).any(1)
    return ordered[np.r_[True, new_row] | np.r_[new_row, True]]


def _widest(voxels: np.ndarray, steps_mm: np.ndarray) -> float:
    faces = np.concatenate([steps_mm, -steps_mm]) / 2
    points = ((voxels @ steps_mm)[:, None] + faces).reshape(-1, faces.shape[1])
    if len(points) > _FEW_POINTS:
        points = points[ConvexHull(points).vertices]
    return float(pdist(points).max())


def elongations(regions: Regions, resolution_mm: float) -> np.ndarray:
    """The log ratio of the largest to the smallest variance of each region's voxels."""
    spacing_mm = regions.grid.spacing_mm
    offsets = [
        (axis - regions.mean(axis)[regions.owners]) * step
        for axis, step in zip(regions.indices.T, spacing_mm, strict=True)
    ]
    covariances = np.array([[regions.mean(first * second) for first in offsets] for second in offsets]).T
    variances = np.linalg.eigvalsh(covariances + np.diag(np.maximum(spacing_mm, resolution_mm) ** 2 / 12))
    return np.log(variances[:, 2] / variances[:, 0])
