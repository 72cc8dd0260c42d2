"""Test-time augmentation: the standard deviation of the lesion probability over mirror images, pooled within folds."""

import numpy as np

from uqseg.model.model import Model
from uqseg.options import Options
from uqseg.uncertainty.method import Evidence, Method


def _obstacle(model: Model, options: Options) -> str | None:
    if not model.mirror_axes:
        return "the model was trained without mirroring"
    return None if options.mirror else "mirroring is switched off"


def _std_map(evidence: Evidence) -> np.ndarray:
    assert evidence.prediction.mirror_std is not None
    return evidence.view.restore(evidence.prediction.mirror_std)


METHOD = Method(title="Spread over mirror images", scale=(0.0, 0.25), voxel_map=_std_map, obstacle=_obstacle)
