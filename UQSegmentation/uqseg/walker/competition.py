"""Several structures' estimates as one, in which each voxel goes to the structure that is surest of it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from uqseg.walker.box import corner_of, moved, shape_of, union
from uqseg.walker.workspace import Estimate


def compete(estimates: Mapping[int, Estimate]) -> tuple[Estimate, np.ndarray]:
    """With each voxel's structure. A small structure's errors count for more, as they do in its Dice."""
    if len(estimates) == 1:
        ((structure, only),) = estimates.items()
        return only, (only.probability > 0.5).view(np.uint8) * np.uint8(structure)
    box = union(estimate.box for estimate in estimates.values())
    best, gain, labels = (np.zeros(shape_of(box), kind) for kind in (np.float32, np.float32, np.uint8))
    for structure, estimate in estimates.items():
        part, own = moved(estimate.box, -corner_of(box)), estimate.probability
        contested = own * best[part] * (estimate.gain > 0) / 4
        gain[part] += (estimate.gain + contested) / volume_of(estimate)
        labels[part][(own > best[part]) & (own > 0.5)] = structure
        np.maximum(best[part], own, out=best[part])
    return Estimate(box, best, gain, min(estimate.reach_mm for estimate in estimates.values())), labels


def volume_of(estimate: Estimate) -> int:
    return max(1, int(np.count_nonzero(estimate.probability > 0.5)))
