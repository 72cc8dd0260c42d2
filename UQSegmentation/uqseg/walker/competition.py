"""Several structures' estimates as one, in which each voxel goes to the structure that is surest of it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from uqseg.walker.box import corner_of, moved, shape_of, union
from uqseg.walker.workspace import Estimate


def compete(estimates: Mapping[int, Estimate]) -> tuple[Estimate, np.ndarray]:
    """With each voxel's structure. A small structure's doubt counts for more, as its errors do in its Dice."""
    if len(estimates) == 1:
        ((structure, only),) = estimates.items()
        return only, only.mask.view(np.uint8) * np.uint8(structure)
    box = union(estimate.box for estimate in estimates.values())
    best, doubt = np.zeros((2, *shape_of(box)), np.float32)
    labels = np.zeros(best.shape, np.uint8)
    for structure, estimate in estimates.items():
        part = moved(estimate.box, -corner_of(box))
        doubt[part] += estimate.gain / max(1, estimate.voxel_count)
        labels[part][(estimate.probability > best[part]) & estimate.mask] = structure
        np.maximum(best[part], estimate.probability, out=best[part])
    return Estimate.of_voxels(box, best, doubt, min(estimate.reach_mm for estimate in estimates.values())), labels
