"""One minus the cosine of the angle to the mean bottleneck (Schott 2025, eq. 6)."""

import numpy as np
from scipy.spatial.distance import cosine

from uqseg.model.model import Fold
from uqseg.ood.bottleneck import describe_bottleneck, fit_mean
from uqseg.ood.measure import Arrays, Measure


def _score(fold: Fold, state: Arrays, scan: Arrays) -> float:
    return float(np.mean([cosine(features.ravel(), state["mean"].ravel()) for features in scan["features"]]))


MEASURE = Measure(title="Cosine distance", describe=describe_bottleneck, fit=fit_mean, score=_score)
