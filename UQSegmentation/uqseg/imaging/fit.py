"""Whether a mask or a map belongs on a scan. Nothing is ever moved to make it fit."""

from __future__ import annotations

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import resample
from uqseg.imaging.volume import Volume

_SAME_VOXEL = 0.1
_LEAST_OVERLAP = 0.5


def corner_on(own: Grid, grid: Grid) -> np.ndarray | None:
    """Where its first voxel lies once its axes are turned to the grid's, if all its voxels are the grid's."""
    turned = AxisOrder.like(own, grid).turn(own)
    corner = grid.to_index(turned.origin_mm).round().astype(int)
    expected = grid.cropped(tuple(map(slice, corner, corner + turned.shape)))
    apart = np.abs(grid.to_index(turned.corners_lps()) - grid.to_index(expected.corners_lps())).max()
    return corner if apart < _SAME_VOXEL and abs(own.voxel_ml / grid.voxel_ml - 1) < _SAME_VOXEL else None


def on_grid(volume: Volume, grid: Grid, *, order: int = 0) -> np.ndarray:
    """With 0 beyond it. It is interpolated only if its voxels are not the grid's."""
    corner = corner_on(volume.grid, grid)
    if corner is None:
        return resample(volume, grid, order=order, fill=0)
    turned, array = AxisOrder.like(volume.grid, grid).view(volume.array), np.zeros(grid.shape, volume.array.dtype)
    first, stop = corner.clip(0, grid.shape), (corner + turned.shape).clip(0, grid.shape)
    if (first < stop).all():
        array[*map(slice, first, stop)] = turned[*map(slice, first - corner, stop - corner)]
    return array


def check_fit(own: Grid, scans: dict[str, Grid], what: str) -> None:
    """`scans` are by name. A part of a scan's field fits, in any voxel size or order."""
    misfits = [_misfit(own, grid, name) for name, grid in scans.items()]
    is_displaced = [
        sorted(own.shape) == sorted(grid.shape) and bool(why) for grid, why in zip(scans.values(), misfits, strict=True)
    ]
    is_exact = any(
        not why and corner_on(own, grid) is not None for grid, why in zip(scans.values(), misfits, strict=True)
    )
    if all(misfits) or (any(is_displaced) and not is_exact):
        why = misfits[is_displaced.index(True) if any(is_displaced) else 0]
        raise InputError(
            f"{what} does not fit the scan: {why}; give one that was made on this scan, with its geometry."
        )


def check_within(points_lps: np.ndarray, grid: Grid, what: str) -> None:
    """For the voxels that it marks."""
    beyond = ~grid.holds(points_lps, margin=_SAME_VOXEL)
    if beyond.any():
        raise InputError(
            f"{what} does not fit the scan: {beyond.sum():,} of its {len(beyond):,} marked voxels lie outside it; give "
            "the whole scan that it was made on."
        )


def _misfit(own: Grid, grid: Grid, name: str) -> str | None:
    apart_mm = np.linalg.norm(own.corners_lps().mean(0) - grid.corners_lps().mean(0))
    turned = AxisOrder.like(own, grid).turn(own)
    if sorted(own.shape) == sorted(grid.shape):
        corner = corner_on(own, grid)
        if corner is not None and not corner.any() and turned.shape == grid.shape:
            return None
        if not np.allclose(turned.spacing_mm, grid.spacing_mm, rtol=1e-2):
            ours, theirs = (" x ".join(f"{mm:.3g}" for mm in each.spacing_mm[::-1]) for each in (turned, grid))
            return f"it has the {name}'s shape, but voxels of {ours} mm in place of {theirs}"
        return f"it has the {name}'s shape, but " + (
            f"lies {apart_mm:.1f} mm from it" if apart_mm > 0.1 else "is turned"
        )
    corners = grid.to_index(own.corners_lps())
    low, high = corners.min(0) - 0.5, corners.max(0) + 0.5
    shared = (np.minimum(high, np.array(grid.shape) - 0.5) - np.maximum(low, -0.5)).clip(0)
    if (shared / np.minimum(high - low, grid.shape)).prod() < _LEAST_OVERLAP:
        return f"it lies {'mostly' if shared.all() else 'wholly'} outside the {name}, {apart_mm:.0f} mm from its middle"
    return None
