"""What the default ranking knows of each lesion. All of it comes from passes that were made anyway."""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from uqseg.lesions.regions import Regions
from uqseg.uncertainty.method import Evidence, get_method

_STD_METHODS = ("tta", "ensemble")
_BURDEN_RANGE = (5.5, 9.0)  # that of the scans that the default weights were made on


def features(evidence: Evidence) -> dict[str, np.ndarray]:
    """Sizes are logarithms of a count of the network's voxels, so that they carry over between models."""
    lesions, grid = evidence.lesions, evidence.prepared.placement.grid
    voxels = lesions.volumes_ml / grid.voxel_ml
    coarsest_mm = max(grid.spacing_mm.min(), lesions.grid.spacing_mm.min())
    found = {
        "log_odds": lesions.mean(logit(evidence.lesion_probabilities.clip(1e-6, 1 - 1e-6))),
        "size": np.log(voxels),
        "elongation": _elongation(lesions, evidence.support.rims, coarsest_mm),
        "burden": np.full(len(lesions), np.clip(np.log(max(1, voxels.sum())), *_BURDEN_RANGE)),
    }
    usable = (name for name in _STD_METHODS if not get_method(name).obstacle(evidence.model, evidence.options))
    return found | {name: evidence.scores(name) for name in usable}


def _elongation(lesions: Regions, rims: Regions, resolution_mm: float) -> np.ndarray:
    """The log ratio of the largest to the smallest variance of a lesion with its rim.

    A false lesion is often the tip of something long or flat that the model half believes: a vessel, an organ's edge.
    """
    both = Regions.grouped(
        lesions.grid,
        np.concatenate([lesions.indices, rims.indices]),
        np.concatenate([lesions.owners, rims.owners]),
        len(lesions),
    )
    spacing_mm = lesions.grid.spacing_mm
    offsets = [
        (axis - both.mean(axis)[both.owners]) * step for axis, step in zip(both.indices.T, spacing_mm, strict=True)
    ]
    covariances = np.array([[both.mean(first * second) for first in offsets] for second in offsets]).T
    variances = np.linalg.eigvalsh(covariances + np.diag(np.maximum(spacing_mm, resolution_mm) ** 2 / 12))
    return np.log(variances[:, 2] / variances[:, 0])
