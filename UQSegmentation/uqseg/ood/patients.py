"""Which scans are of one patient."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch.nn import functional

_SIDE = 12
_COPY_DISTANCE = 0.005


def thumbnail(image: torch.Tensor) -> np.ndarray:
    """The first channel's gross anatomy. It is compared, never stored."""
    return functional.adaptive_avg_pool3d(image[:1], _SIDE).flatten().numpy()


def patient_numbers(said: Sequence[str | None], thumbnails: Sequence[np.ndarray]) -> np.ndarray:
    """As the user said; or else only near copies are joined, since two people can look more alike than one twice."""
    if None not in said:
        return np.unique(np.array(said), return_inverse=True)[1]
    distances = 1 - np.atleast_2d(np.nan_to_num(np.corrcoef(thumbnails)))
    return connected_components(distances < _COPY_DISTANCE)[1]
