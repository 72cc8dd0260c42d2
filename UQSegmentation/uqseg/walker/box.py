"""The working box: found from what is drawn, and moved when the structure comes near its faces."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from uqseg.imaging.grid import Box

CLICK_REACH = 17
_MARGIN_MM, _MARGIN_SHARE = 12.0, 0.45
_NEAR_MM, _NEAR_SHARE = 5.0, 0.08
_SNUG_VOXELS, _SNUG_SHARE = 5, 0.14


def box_of(voxels: np.ndarray) -> Box:
    return tuple(map(slice, voxels.min(0).tolist(), (voxels.max(0) + 1).tolist()))


def corner_of(box: Box) -> np.ndarray:
    return _ends(box)[0]


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def moved(box: Box, by: np.ndarray) -> Box:
    return tuple(map(slice, *(_ends(box) + by).tolist()))


def union(boxes: Iterable[Box]) -> Box:
    ends = np.array(list(map(_ends, boxes)))
    return tuple(map(slice, ends[:, 0].min(0).tolist(), ends[:, 1].max(0).tolist()))


def around(structure: Box, spacing_mm: np.ndarray, shape: Sequence[int]) -> Box:
    """With a margin. Where only one slice is known, the structure may be twice as long as it is wide."""
    size_mm = spacing_mm * shape_of(structure)
    margin_mm = _MARGIN_MM + np.maximum(_MARGIN_SHARE * size_mm.max(), size_mm.max() - size_mm)
    return _widened(structure, margin_mm / spacing_mm, shape)


def around_clicks(clicks: Box, spacing_mm: np.ndarray, shape: Sequence[int], reach: int = CLICK_REACH) -> Box:
    """`reach` is in mean voxels, since a scan's voxels are chosen to suit what is looked for in it."""
    return _widened(clicks, reach * _mean_mm(spacing_mm) / spacing_mm, shape)


def snug(structure: Box, spacing_mm: np.ndarray, shape: Sequence[int]) -> Box:
    """With the margin that a structure needs once its extent is known."""
    margin_mm = _SNUG_VOXELS * _mean_mm(spacing_mm) + _SNUG_SHARE * (spacing_mm * shape_of(structure)).mean()
    return _widened(structure, margin_mm / spacing_mm, shape)


def grown(box: Box, structure: Box, spacing_mm: np.ndarray, shape: Sequence[int]) -> Box:
    """The same box, unless the structure is near a face or beyond it; that face then moves well out."""
    (low, high), (inner_low, inner_high) = _ends(box), _ends(structure)
    near = np.maximum(1, (_NEAR_MM + _NEAR_SHARE * (inner_high - inner_low) * spacing_mm) // spacing_mm)
    room = np.maximum(2 * near, _MARGIN_SHARE * (inner_high - inner_low)).astype(int) + 1
    return _box(
        np.where(inner_low - low < near, inner_low - room, low),
        np.where(high - inner_high < near, inner_high + room, high),
        shape,
    )


def _mean_mm(spacing_mm: np.ndarray) -> float:
    return float(spacing_mm.prod() ** (1 / 3))


def _widened(box: Box, margin: np.ndarray, shape: Sequence[int]) -> Box:
    (low, high), margin = _ends(box), np.maximum(2, np.ceil(margin)).astype(int)
    return _box(low - margin, high + margin, shape)


def _ends(box: Box) -> np.ndarray:
    return np.array([(side.start, side.stop) for side in box]).T


def _box(low: np.ndarray, high: np.ndarray, shape: Sequence[int]) -> Box:
    return tuple(map(slice, np.maximum(low, 0).tolist(), np.minimum(high, shape).tolist()))
