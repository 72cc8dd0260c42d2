"""Regions that nearly became lesions. Those are listed that are round and stand out, however faint."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from uqseg.findings.scoring import COMBINED
from uqseg.lesions.neighbourhood import Neighbourhood
from uqseg.lesions.regions import Regions
from uqseg.lesions.shape import elongations
from uqseg.uncertainty.default_ranking import DEFAULTS
from uqseg.uncertainty.method import Evidence

_BACKED_FROM, _MAJOR_VOXELS, _MOST_LISTED = 0.25, 100, 20
_FAINTEST, _MOST_PEAKS = 0.002, 150
_DROP_LOG_ODDS, _REACH_STEPS = 1.0, 8
_SLAB = 32
_ALL_AROUND = np.ones((3, 3, 3), bool)


@dataclass(frozen=True, eq=False)
class NearMisses:
    """`support` is each region's highest probability, or share of members that found it."""

    regions: Regions
    support: np.ndarray
    features: dict[str, np.ndarray]

    @classmethod
    def of(cls, evidence: Evidence) -> NearMisses:
        """All that could be listed."""
        around, probability = evidence.surroundings, evidence.prediction.probability
        is_backed = around.support >= (0 if evidence.lists_all else _BACKED_FROM)
        backed = around.near_misses.select(is_backed)
        faint = list(_faint_regions(evidence, [evidence.lesions, around.rims, backed]))
        regions = Regions.listed(backed.grid, [*backed, *faint])
        peaks = regions.max(regions.values(probability))
        doubt = evidence.scores(COMBINED)
        features = {
            "size": np.log(regions.volumes_ml / evidence.view.grid.voxel_ml),
            "lesions_found": np.full(len(regions), np.log1p((1 - doubt).sum())),
            "peak": logit(peaks.clip(_FAINTEST, 0.5)),
            "elongation": elongations(regions, evidence.resolution_mm),
            "contrast": np.array([_contrast(evidence, voxels) for voxels in regions]),
        }
        return cls(regions, np.concatenate([around.support[is_backed], peaks[len(backed) :]]), features)

    @property
    def is_major(self) -> np.ndarray:
        """Too large and well backed to go unmentioned, whatever its shape."""
        return (self.support >= _BACKED_FROM) & (self.features["size"] >= np.log(_MAJOR_VOXELS))

    def listed(self, *, all_backed: bool = False) -> np.ndarray:
        """The places of those that a reader is shown, the likeliest first."""
        score = DEFAULTS.missed(self.features)
        order = np.argsort(-score.round(3), kind="stable")
        is_likely = (score[order] >= DEFAULTS.listed_from) & (np.arange(len(order)) < _MOST_LISTED)
        return order[is_likely | self.is_major[order] | all_backed]


def _contrast(evidence: Evidence, voxels: np.ndarray) -> float:
    """The logarithm of its contrast to the noise around it."""
    around = Neighbourhood.of(voxels, evidence.lesions.grid, evidence.resolution_mm)
    values = around.values(evidence.view.image)
    outside = values[around.far_shell]
    return np.log(min(abs(values[around.inside].mean() - np.median(outside)) / (outside.std() + 0.01), 20) + 0.1)


def _faint_regions(evidence: Evidence, taken: list[Regions]) -> Iterator[np.ndarray]:
    """Around each peak of the probability that stands alone, the voxels that are nearly as high."""
    probability, grid = evidence.prediction.probability, evidence.lesions.grid
    is_taken = np.zeros(grid.shape, bool)
    for regions in taken:
        is_taken[*regions.indices.T] = True
    peaks = _peaks(probability)
    peaks = peaks[~is_taken[*peaks.T]]
    reach = np.ceil(_REACH_STEPS * evidence.resolution_mm / grid.spacing_mm).astype(int)
    for peak in peaks[np.argsort(-probability[*peaks.T], kind="stable")[:_MOST_PEAKS]]:
        first, top = np.maximum(peak - reach, 0), probability[*peak]
        near = probability[*map(slice, first, peak + reach + 1)]
        pieces, _ = ndimage.label(near >= expit(logit(top) - _DROP_LOG_ODDS), _ALL_AROUND)
        voxels = np.argwhere(pieces == pieces[*(peak - first)]) + first
        is_enclosed = (np.abs(voxels - peak) < reach).all()
        if is_enclosed and probability[*voxels.T].max() <= top and not is_taken[*voxels.T].any():
            is_taken[*voxels.T] = True
            yield voxels


def _peaks(probability: np.ndarray) -> np.ndarray:
    """The voxels that none of their six neighbours exceeds. Of a plateau, only corners."""
    found, last = [], np.array(probability.shape) - 1
    for start in range(0, len(probability), _SLAB):
        slab = probability[start : start + _SLAB]
        voxels = np.stack(np.unravel_index(np.flatnonzero(slab >= _FAINTEST), slab.shape), 1)
        voxels[:, 0] += start
        for axis, step in enumerate(np.eye(3, dtype=int)):
            before, after = (probability[*(voxels + side).clip(0, last).T] for side in (-step, step))
            here = probability[*voxels.T]
            voxels = voxels[((here > before) | (voxels[:, axis] == 0)) & (here >= after)]
        found.append(voxels)
    return np.concatenate(found)
