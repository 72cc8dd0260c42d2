"""The default score, "doubt": a logistic sum of a few things that the passes already give, with three plain levels.

It orders lesions by how likely they are to be false detections. It says nothing about malignancy.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from uqseg.findings.kinds import Level
from uqseg.findings.totals import DEFAULT_WIDENING

LEVELS = (Level.CONFIDENT, Level.CHECK, Level.DOUBTFUL)
Features = Mapping[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """`normalisers` are other methods' 95th percentiles over true lesions (Schott 2025, eq. 17, 20 and 21)."""

    intercept: float
    weights: dict[str, float]
    check_from: float = 0.25
    doubtful_from: float = 0.6
    normalisers: dict[str, float] = field(default_factory=dict)
    widening: float = DEFAULT_WIDENING
    fitted: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Ranking:
        return cls(**{**data, "fitted": tuple(data["fitted"])})

    def doubt(self, features: Features) -> np.ndarray:
        return expit(self.intercept + sum(weight * features[name] for name, weight in self.weights.items()))

    def levels(self, doubt: np.ndarray) -> list[Level]:
        return [LEVELS[at] for at in np.searchsorted([self.check_from, self.doubtful_from], doubt, "right")]
