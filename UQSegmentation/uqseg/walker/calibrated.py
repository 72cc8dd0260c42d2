"""From what a strategy believes of its error to what was measured at such a belief."""

from __future__ import annotations

import numpy as np
from scipy import special

from uqseg.walker.error_estimate import ErrorEstimate
from uqseg.walker.fitted import FITTED
from uqseg.walker.workspace import Estimate, Workspace

LEAST_ERROR = 0.002


def error_terms(estimate: Estimate, slices: int, has_prior: bool) -> np.ndarray:
    """The error's log-odds are a weighted sum of these."""
    raw = special.logit(np.clip(estimate.raw_error, LEAST_ERROR, 1 - LEAST_ERROR))
    return np.array(
        [
            1,
            raw,
            estimate.blur / (estimate.blur + 10 * estimate.raw_error + 1e-9),
            1 / (1 + slices),
            not slices,
            has_prior,
        ],
        float,
    )


def surface_per_volume(mask: np.ndarray, spacing_mm: np.ndarray) -> float:
    """In 1/mm, counting the faces of voxels."""
    faces = sum(np.count_nonzero(np.diff(mask, axis=axis)) / spacing_mm[axis] for axis in range(3))
    return float(faces / max(1, int(np.count_nonzero(mask))))


def calibrated(estimate: Estimate, space: Workspace, slices: int, *, is_plain: bool) -> ErrorEstimate:
    weights = np.array(FITTED.plain_error if is_plain else FITTED.error)
    low, expected, high = np.sort(special.expit(weights @ error_terms(estimate, slices, space.prior is not None)))
    between_readers = 0.0
    if estimate.voxel_count * space.spacing_mm.prod() / 1000 <= FITTED.readers_largest_ml:
        surface = surface_per_volume(estimate.mask, space.spacing_mm)
        between_readers = special.expit(np.dot(FITTED.readers, [1, np.log(surface + 1e-9)]))
    return ErrorEstimate(float(expected), float(low), float(high), float(between_readers))
