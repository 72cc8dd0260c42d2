"""How a lesion's features become its two answers: whether it is a lesion, and how good its outline is.

Neither says anything about malignancy.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from uqseg.findings.kinds import Concern, IntervalBasis, Level
from uqseg.findings.lesion import Alternatives, Measurements
from uqseg.findings.totals import Totals

LEVELS = (Level.CONFIDENT, Level.CHECK, Level.DOUBTFUL)
POOR_DICE, CORRECT_BELOW_DICE = 0.7, 0.75
POWERS = {"volume_ml": 1.0, "tlg": 0.6}  # what an outline gains or loses is less active than the lesion
Features = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Linear:
    intercept: float
    weights: Mapping[str, float]

    def __call__(self, features: Features) -> np.ndarray:
        return np.asarray(self.intercept + sum(weight * features[name] for name, weight in self.weights.items()))


@dataclass(frozen=True)
class IntervalFit:
    """What conformal prediction measured, on so many `patients`.

    `lesions` has how many of its scales a lesion's volume and TLG may be off by. `totals` has each total's stretch.
    """

    level: float
    patients: int
    lesions: Mapping[str, float]
    totals: Mapping[str, float]

    def applied_to(self, settings: Totals) -> Totals:
        return replace(
            settings,
            interval_basis=IntervalBasis.CALIBRATED,
            interval_level=self.level,
            interval_widening=max(0.0, self.totals.get("volume_ml", 0) - 1),
            interval_stretches=self.totals,
        )


@dataclass(frozen=True)
class Predicted:
    """One value for each lesion. `bias` and `scale` are of the log ratio of its true volume to the model's."""

    doubt: np.ndarray
    dice: np.ndarray
    bias: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, false: np.ndarray, dice: np.ndarray, bias: np.ndarray, scale: np.ndarray) -> Predicted:
        """From the values of a ranking's four sums."""
        return cls(expit(false), expit(dice), bias.clip(-3, 3), np.exp(scale.clip(-3.5, 0.7)))

    def alternatives(self, lesions: Sequence[Measurements], scales: Mapping[str, float]) -> list[Alternatives]:
        """The two ends of each lesion's intervals. `scales` is by `volume_ml` and, if that was measured, `tlg`."""

        def ends(at: int, name: str) -> tuple[float, ...] | None:
            own = getattr(lesions[at], name)
            if own is None or name not in scales:
                return None
            logs = (self.bias[at] + scales[name] * self.scale[at] * np.array([-1, 1])).clip(-8, 8)
            return tuple((own * np.exp(logs * POWERS[name])).tolist())

        return [Alternatives(ends(at, "volume_ml") or (), ends(at, "tlg")) for at in range(len(lesions))]

    def scales_to_hold(self, name: str, rows: np.ndarray, log_ratios: np.ndarray) -> np.ndarray:
        """The inverse of `alternatives`, given that an interval is always stretched to hold the model's own value."""
        ratios, bias = log_ratios / POWERS[name], self.bias[rows]
        return np.where(ratios > 0, ratios - bias, bias - ratios).clip(0) / self.scale[rows]


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The sums give the log-odds that a lesion is false, those of its Dice, and its volume's `bias` and log `scale`.

    `normalisers` are other methods' 95th percentiles over true lesions (Schott 2025, eq. 17, 20 and 21).
    `measured_doubt` has the lowest and highest doubt that labels have checked, and is None until they have.
    """

    false: Linear
    dice: Linear
    bias: Linear
    scale: Linear
    check_from: float = 0.25
    doubtful_from: float = 0.6
    normalisers: Mapping[str, float] = field(default_factory=dict)
    measured_doubt: tuple[float, ...] | None = None
    intervals: IntervalFit | None = None
    fitted: tuple[str, ...] = ()

    @property
    def feature_names(self) -> list[str]:
        return list({**self.false.weights, **self.dice.weights, **self.bias.weights, **self.scale.weights})

    def predict(self, features: Features) -> Predicted:
        return Predicted.of(self.false(features), self.dice(features), self.bias(features), self.scale(features))

    def chance_real(self, doubt: float) -> float | None:
        """It is never surer than anything that was measured."""
        if self.measured_doubt is None:
            return None
        lowest, highest = self.measured_doubt
        return 1 - min(max(doubt, lowest), highest)

    def verdict(self, doubt: float, dice: float) -> tuple[Level, Concern | None]:
        if doubt >= self.check_from:
            return Level.DOUBTFUL if doubt >= self.doubtful_from else Level.CHECK, Concern.LESION
        return (Level.CHECK, Concern.OUTLINE) if dice < CORRECT_BELOW_DICE else (Level.CONFIDENT, None)
