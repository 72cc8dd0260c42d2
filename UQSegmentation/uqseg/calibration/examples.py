"""The lesions of many lessons as columns, weighted to allow for which of them a reader looked at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from uqseg.calibration.lesson import Lesson, Verdict
from uqseg.findings.lesion import Measurements
from uqseg.uncertainty.default_ranking import DEFAULTS
from uqseg.uncertainty.ranking import POWERS, Ranking

_LEAST_CHANCE_OF_A_LOOK = 0.1


@dataclass(frozen=True, eq=False)
class TrueOutlines:
    """`rows` are places among the examples. `log_ratios` are of the true `volume_ml` and `tlg` to the model's."""

    rows: np.ndarray
    weights: np.ndarray
    dice: np.ndarray
    log_ratios: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Examples:
    """One value for each lesion. Its weight is 0 without a verdict, and higher if few like it were looked at."""

    features: dict[str, np.ndarray]
    patients: np.ndarray
    is_false: np.ndarray
    weights: np.ndarray
    outlines: TrueOutlines

    @classmethod
    def of(cls, lessons: Sequence[Lesson], default: Ranking) -> Examples:
        examples = [example for lesson in lessons for example in lesson.examples]
        names = examples[0].features if examples else default.feature_names
        features = {name: np.array([example.features[name] for example in examples]) for name in names}
        is_seen = np.array([example.verdict is not None for example in examples], bool)
        weights = weights_of_the_seen(is_seen, np.stack([default.false(features), default.dice(features)], 1))
        is_false = np.array([bool(example.verdict and example.verdict.is_false) for example in examples], bool)
        rows = [
            (at, *outline)
            for at, (example, scale) in enumerate(zip(examples, default.predict(features).scale, strict=True))
            if example.verdict and not example.verdict.is_false
            for outline in _outlines(example.verdict, example.measurements, scale)
        ]
        at, shares, dice, volume, tlg = np.reshape(rows, (-1, 5)).T
        at = at.astype(int)
        outlines = TrueOutlines(at, shares * weights[at], dice, {"volume_ml": volume, "tlg": tlg})
        patients = np.repeat([lesson.patient for lesson in lessons], [len(lesson.examples) for lesson in lessons])
        return cls(features, patients, is_false, weights, outlines)


def weights_of_the_seen(is_seen: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Readers look at the doubtful ones first. So each that was seen also stands for those like it that were not."""
    if is_seen.all() or not is_seen.any():
        return is_seen.astype(float)
    chance = LogisticRegression().fit(scores, is_seen).predict_proba(scores)[:, 1]
    weights = is_seen / chance.clip(_LEAST_CHANCE_OF_A_LOOK)
    return weights / weights[is_seen].mean()


def _outlines(verdict: Verdict, own: Measurements, scale: float) -> list[tuple[float, ...]]:
    """Weight, Dice and log ratios. An accepted outline is good, not perfect: it counts as several, a little off."""
    ratios = np.log([verdict.volume_ml / own.volume_ml, verdict.tlg / own.tlg if verdict.tlg and own.tlg else np.nan])
    if verdict.is_exact:
        return [(1, verdict.dice, *ratios)]
    errors = np.outer(np.outer(DEFAULTS.accepted_errors, (-scale, scale)), (POWERS["volume_ml"], POWERS["tlg"]))
    return [(1 / len(errors), verdict.dice * DEFAULTS.accepted_dice, *(ratios + error)) for error in errors]
