"""What the network is shown. Its weights were fitted to exactly this, so any change here means training it again."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from uqseg.walker.prior.appearance import Appearance
from uqseg.walker.prior.surface import Drawn, interpolate

COUNT = 16
_MOST_MARKS = 48


@dataclass(frozen=True, eq=False)
class Evidence:
    """On the coarse grid. `share` is how much is inside of each voxel that is `known` from a slice.

    `inside` and `outside` are the voxels of clicks and scribbles, one a row. `start` is a probability to improve on.
    """

    known: np.ndarray
    share: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    start: np.ndarray | None = None

    @property
    def anchors(self) -> np.ndarray:
        """The voxels that were said to hold some of the structure."""
        anchors = self.share > 0
        anchors[*self.inside.T] = True
        return anchors if self.start is None else anchors | (self.start > 0.5)

    def transposed(self, axes: np.ndarray) -> Evidence:
        known, share = (np.ascontiguousarray(values.transpose(axes)) for values in (self.known, self.share))
        start = None if self.start is None else np.ascontiguousarray(self.start.transpose(axes))
        return Evidence(known, share, self.inside[:, axes], self.outside[:, axes], start)


def features(appearance: Appearance, evidence: Evidence, spacing_mm: np.ndarray) -> torch.Tensor:
    """(`COUNT`, z, y, x). Something of the structure must be known."""
    known, step = evidence.known, spacing_mm / spacing_mm.prod() ** (1 / 3)
    drawn = Drawn.of(known, evidence.share, step)
    near_inside, near_outside = (_nearness(marks, known.shape, step) for marks in (evidence.inside, evidence.outside))
    inside, outside = (np.where(near > 0.6, near**4, 0) for near in (near_inside, near_outside))
    outside.ravel()[::7] += 30 / outside.size  # most of a window is background, which serves until some is drawn
    if drawn is None:
        inside += known * evidence.share
    else:
        weights = 1 / (1 + (drawn.distance / (drawn.distance.max() / 2 + 1)) ** 2) + 0.03
        inside[*drawn.voxels.T] += weights * (drawn.distance > 0)
        outside[*drawn.voxels.T] += weights * (drawn.distance <= 0)
    if evidence.start is not None:
        inside += 0.02 * evidence.start**4 * ~known
    inside.flat[0] += 1e-9

    maps = np.zeros((COUNT, *known.shape), np.float32)
    maps[:4], maps[4:6] = appearance.contrast(inside), appearance.likeness(inside, outside)
    maps[6], maps[7], maps[8], maps[9] = known, known * (2 * evidence.share - 1), 2 * near_inside, 2 * near_outside
    if drawn is not None:
        maps[10:13] = interpolate(drawn, maps[4], step)
    if evidence.start is not None:
        maps[13] = 2 * evidence.start - 1
    anchors = evidence.anchors
    smooth = ndimage.uniform_filter(maps[4] + maps[5], 3, mode="nearest") / 2
    maps[14] = np.log(step[0])
    maps[15] = sum(joined(smooth > level, anchors) for level in (-0.3, 0.1, 0.5)) / 2
    return torch.from_numpy(maps)


def joined(region: np.ndarray, anchors: np.ndarray, structure: np.ndarray | None = None) -> np.ndarray:
    """The anchors, and the pieces of the region that touch one."""
    pieces, count = ndimage.label(region | anchors, structure)
    is_kept = np.zeros(count + 1, bool)
    is_kept[pieces[anchors]] = True
    return is_kept[pieces]


def _nearness(marks: np.ndarray, shape: tuple[int, ...], step: np.ndarray) -> np.ndarray:
    """1 at a mark, and a half at three voxels from the nearest."""
    return 1 / (1 + np.sqrt(squared_distances(marks, shape, step)) / 3)


def squared_distances(marks: np.ndarray, shape: tuple[int, ...], step: np.ndarray) -> np.ndarray:
    """To the nearest mark. Of a long scribble, only some voxels are measured from."""
    squares = np.full(shape, np.inf, np.float32)
    for mark in marks[:: 1 + len(marks) // _MOST_MARKS]:
        z, y, x = (
            ((np.arange(n) - at) * by).astype(np.float32) ** 2 for n, at, by in zip(shape, mark, step, strict=True)
        )
        np.minimum(squares, (z[:, None] + y)[..., None] + x, out=squares)
    squares[*marks.T] = 0
    return squares
