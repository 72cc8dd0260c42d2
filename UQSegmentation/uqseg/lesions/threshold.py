"""Outlines at a threshold of the SUV, as in the benchmark for total tumour volume (Boellaard et al. 2024)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.imaging.volume import Volume
from uqseg.lesions.regions import FACES_AND_EDGES, Regions
from uqseg.options import Threshold

SMALLEST_ML = 3.0
SHIFT = 0.1
_REACH_MM = 30.0


@dataclass(frozen=True, eq=False)
class Thresholded:
    """`outlines` has every region at the threshold, and `wider` and `narrower` at one that is `SHIFT` lower and higher.

    One that `is_small` was found under the benchmark's volume. One that `leaks` would run on through its surroundings
    at its share of its maximum, and so keeps the outline that it was found with.
    """

    outlines: Regions
    wider: Regions
    narrower: Regions
    is_small: np.ndarray
    leaks: np.ndarray

    @classmethod
    def of(cls, pet: Volume, threshold: Threshold) -> Thresholded:
        found = Regions.connected(pet.array >= threshold.suv, pet.grid)
        maxima = found.max(found.values(pet.array))
        levels, leaks = np.full(len(found), threshold.suv), np.zeros(len(found), bool)
        outlines, is_small = found, ~found.at_least(SMALLEST_ML)
        if threshold.share is not None:
            outlines, leaks = _redrawn(found, pet, threshold.share * maxima, may_be_cut=False)
            levels = np.where(leaks, levels, threshold.share * maxima)
        # The small ones are in no total, so they do not grow at a lesion's cost.
        wider, _ = _redrawn(outlines, pet, np.where(is_small, np.nan, levels * (1 - SHIFT)), may_be_cut=True)
        stays = outlines.values(pet.array) >= (levels * (1 + SHIFT))[outlines.owners]
        narrower = Regions.grouped(pet.grid, outlines.indices[stays], outlines.owners[stays], len(found))
        return cls(outlines, wider, narrower, is_small, leaks)


def _redrawn(regions: Regions, pet: Volume, levels: np.ndarray, *, may_be_cut: bool) -> tuple[Regions, np.ndarray]:
    """Each at its level unless that is NaN, the highest first, and never into another. With those that leak."""
    owners, parts = regions.to_volume().array, list(regions)
    reach, shape = np.ceil(_REACH_MM / pet.grid.spacing_mm).astype(int), np.array(pet.grid.shape)
    leaks = np.zeros(len(regions), bool)
    for at in np.argsort(-levels, kind="stable")[: np.isfinite(levels).sum()].tolist():
        first, stop = parts[at].min(0) - reach, parts[at].max(0) + reach + 1
        corner = first.clip(0)
        box = tuple(map(slice, corner, stop))
        is_free = (owners[box] == 0) | (owners[box] == at + 1)
        pieces, count = ndimage.label((pet.array[box] >= levels[at]) & is_free, FACES_AND_EDGES)
        is_own = np.zeros(count + 1, bool)
        is_own[pieces[*(parts[at] - corner).T]], is_own[0] = True, False
        voxels = np.argwhere(is_own[pieces]) + corner
        leaks[at] = ((voxels.min(0) == first) | ((voxels.max(0) == stop - 1) & (stop <= shape))).any()
        if may_be_cut or not leaks[at]:
            parts[at] = voxels
            owners[*voxels.T] = at + 1
    return Regions.listed(pet.grid, parts), leaks
