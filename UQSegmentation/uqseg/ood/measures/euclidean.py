"""The Euclidean distance from the mean bottleneck (Schott 2025, eq. 4)."""

import numpy as np

from uqseg.model.model import Fold
from uqseg.ood.bottleneck import describe_bottleneck, fit_mean
from uqseg.ood.measure import Arrays, Measure


def _score(fold: Fold, state: Arrays, scan: Arrays) -> float:
    return float(np.mean([np.linalg.norm(features - state["mean"]) for features in scan["features"]]))


MEASURE = Measure(title="Euclidean distance", describe=describe_bottleneck, fit=fit_mean, score=_score)
