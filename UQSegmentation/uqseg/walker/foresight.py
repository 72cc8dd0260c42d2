"""Try the best few slices before asking: each is filled in as it is expected to be, and the doubt left is summed."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from uqseg.walker.plane import Plane
from uqseg.walker.prior.features import Evidence
from uqseg.walker.prior.window import Window

_MOST, _MOST_AN_AXIS, _LEAST_SHARE, _BLOCKS_APART = 6, 3, 0.55, 3


def shortlist(ranked: Sequence[tuple[float, Plane]], factors: Sequence[int]) -> list[Plane]:
    """Slices that are nearly as good as the best, and unlike each other."""
    planes: list[Plane] = []
    for gain, plane in ranked:
        if len(planes) == _MOST or gain < _LEAST_SHARE * ranked[0][0]:
            break
        apart = [abs(other.index - plane.index) / factors[plane.axis] for other in planes if other.axis == plane.axis]
        if len(apart) < _MOST_AN_AXIS and min(apart, default=np.inf) >= _BLOCKS_APART:
            planes.append(plane)
    return planes


def doubt_left(window: Window, evidence: Evidence, inside: np.ndarray, planes: Sequence[Plane]) -> np.ndarray:
    """After each of the slices, as a share of the structure. `inside` is the present mask, on the window's grid."""

    def after(plane: Plane) -> float:
        known, side = evidence.known.copy(), window.box[plane.axis]
        if side.start <= plane.index < side.stop:
            Plane(plane.axis, (plane.index - side.start) // window.blocks.factors[plane.axis]).put(known, np.True_)
        share = np.where(evidence.known, evidence.share, known & inside)
        probability = window.probability(replace(evidence, known=known, share=share), mirrored=False)
        return float((probability * (1 - probability))[~known].sum())

    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(after, planes))) / max(1, int(inside.sum()))
