"""What the ranking knows of each lesion. It comes from passes that were made anyway, and not from other lesions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from uqseg.lesions.neighbourhood import Neighbourhood
from uqseg.lesions.shape import elongations
from uqseg.uncertainty.method import Evidence
from uqseg.uncertainty.reasons import USUAL_CONTRAST

_STD_METHODS = ("tta", "ensemble")
_HIGHEST_LOG_ODDS, _LARGE = 12, 6


class _Look(NamedTuple):
    """Contrasts are logarithms. `oddness` is how far its values are from the middle of what the network knows.

    `hollow` is the share of a lesion that is like its surroundings, and `spill` the share of those that are like it.
    """

    contrast: float
    contrast_to_noise: float
    oddness: float
    hollow: float
    spill: float


def features(evidence: Evidence) -> dict[str, np.ndarray]:
    """Sizes are counts of the network's voxels, and contrast is in its units, so that they carry over between models.

    Elongation is of a lesion with its rim: a false one is often the tip of a vessel or of an organ's edge.
    """
    if evidence.features:
        return evidence.features
    lesions, outlines, grid = evidence.lesions, evidence.member_outlines, evidence.view.grid
    log_odds = logit(evidence.lesion_probabilities.clip(1e-6, 1 - 1e-6))
    looks = np.array([_look(around, around.values(evidence.view.image)) for around in _neighbourhoods(evidence)])
    size = np.log(lesions.volumes_ml / grid.voxel_ml)
    highest = lesions.max(log_odds).clip(0, _HIGHEST_LOG_ODDS)
    usable = (name for name in _STD_METHODS if name in evidence.methods)
    found = {
        "log_odds": lesions.mean(log_odds),
        "peak": np.log1p(highest),
        "faintness": np.exp(-highest / 2),
        "size": size,
        "bulk": (size - _LARGE).clip(0),
        "elongation": elongations(outlines.regions, evidence.resolution_mm),
        "agreement": logit(outlines.agreement.clip(0.02, 0.99)),
        "soft_dice": logit(outlines.soft_dice.clip(0.02, 0.99)),
        **dict(zip(_Look._fields, looks.reshape(-1, len(_Look._fields)).T, strict=True)),
        **{name: evidence.scores(name) for name in usable},
    }
    if not evidence.view.is_the_networks:
        found["contrast"] = np.full(len(lesions), USUAL_CONTRAST)
    evidence.features = {name: values.round(4) for name, values in found.items()}
    return evidence.features


def weakest_points_lps(evidence: Evidence) -> np.ndarray:
    """For each lesion, the place on its outline that has the most voxels in doubt near it."""
    outlines, points = evidence.member_outlines, []
    doubts = outlines.regions.split(outlines.probability * (1 - outlines.probability))
    for around, voxels, doubt in zip(_neighbourhoods(evidence), outlines.regions, doubts, strict=True):
        amounts, places = np.zeros(around.inside.shape, np.float32), voxels - [side.start for side in around.box]
        is_near = ((places >= 0) & (places < amounts.shape)).all(1)
        amounts[*places[is_near].T] = doubt[is_near]
        positions, nearby = around.along_outline(amounts)
        points.append(positions[np.lexsort((*positions.round(2).T, nearby.round(4)))[-1]])
    return np.reshape(points, (-1, 3))


def _neighbourhoods(evidence: Evidence) -> Iterator[Neighbourhood]:
    return (Neighbourhood.of(voxels, evidence.lesions.grid, evidence.resolution_mm) for voxels in evidence.lesions)


def _look(around: Neighbourhood, values: np.ndarray) -> _Look:
    mean, background = values[around.inside].mean(), np.median(values[around.shell])
    values = (values - background) * (1 if mean >= background else -1)
    inside, shell = values[around.inside], values[around.shell]
    contrast, noise = max(0, np.quantile(inside, 0.9)), 1.5 * np.median(np.abs(shell)) + 0.01
    return _Look(
        contrast=np.log(contrast + 0.05),
        contrast_to_noise=np.log(contrast / noise + 0.1),
        oddness=min(abs(mean), 3),
        hollow=np.mean(inside < contrast / 2),
        spill=np.mean(shell > contrast / 2),
    )
