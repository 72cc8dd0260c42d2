"""The default: the doubt of `uqseg.uncertainty.ranking`, from 0 to 1. Its voxel map is the entropy."""

import math

import numpy as np

from uqseg.uncertainty.features import features
from uqseg.uncertainty.method import Evidence, Method
from uqseg.uncertainty.methods.entropy import entropy_map


def _doubt(evidence: Evidence) -> np.ndarray:
    return evidence.ranking.predict(features(evidence)).doubt


METHOD = Method(
    title="Overall trust", scale=(0.0, 1.0), lesion_scores=_doubt, voxel_map=entropy_map, map_ceiling=math.log(2)
)
