"""Ensemble: the standard deviation over folds of the lesion probability that each fold gives alone."""

import numpy as np

from uqseg.model.model import Model
from uqseg.options import Options
from uqseg.uncertainty.method import Evidence, Method


def _obstacle(model: Model, options: Options) -> str | None:
    if len(model.networks) == 1:
        return "it needs two folds or more, and only one is in use"
    return "all folds hold the same weights" if len(set(model.sha256.values())) == 1 else None


def _std_map(evidence: Evidence) -> np.ndarray:
    assert evidence.prediction.fold_std is not None
    return evidence.view.restore(evidence.prediction.fold_std)


METHOD = Method(title="Spread over folds", scale=(0.0, 0.25), voxel_map=_std_map, obstacle=_obstacle)
