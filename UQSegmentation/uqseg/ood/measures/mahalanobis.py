"""The Mahalanobis distance of the bottleneck, averaged to one value a channel (Schott 2025, eq. 5)."""

from collections.abc import Sequence

import numpy as np

from uqseg.model.model import Fold
from uqseg.ood.bottleneck import describe_bottleneck, pooled
from uqseg.ood.measure import Arrays, Measure

_RIDGE = 1e-5


def _fit(scans: Sequence[Arrays], weights: np.ndarray) -> Arrays:
    features, shares = pooled(scans, weights)
    channels = features.mean((2, 3, 4))
    covariance = np.cov(channels.T, aweights=shares, ddof=0) + _RIDGE * np.eye(channels.shape[1])
    return {"mean": shares @ channels, "whitening": np.linalg.inv(np.linalg.cholesky(covariance))}


def _score(fold: Fold, state: Arrays, scan: Arrays) -> float:
    offsets = scan["features"].mean((2, 3, 4)) - state["mean"]
    return float(np.linalg.norm(offsets @ state["whitening"].T, axis=1).mean())


MEASURE = Measure(title="Mahalanobis distance", describe=describe_bottleneck, fit=_fit, score=_score)
