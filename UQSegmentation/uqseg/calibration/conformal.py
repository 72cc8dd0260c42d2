"""Intervals by conformal prediction, in which patients are exchangeable and their lesions are not.

So each patient has one share of the weight, however many lesions they have: their distributions are pooled, as by Dunn,
Wasserman and Ramdas (arXiv 1809.07441). With one score a patient, as for a total, that is plain conformal prediction.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uqseg.calibration.examples import Examples, weights_of_the_seen
from uqseg.calibration.lesson import Lesson
from uqseg.findings.intervals import Part, reaches, sums_of
from uqseg.findings.kinds import IntervalBasis
from uqseg.findings.totals import Totals
from uqseg.uncertainty.ranking import POWERS, IntervalFit, Predicted, Ranking

LEVEL, FEWEST_PATIENTS = 0.9, 5
_LOWEST_LEVEL = 0.5


@dataclass(frozen=True, eq=False)
class Scores:
    """How far each interval would have had to go. The weights of a patient's values sum to about 1.

    `independent` is how many values of equal weight they are worth.
    """

    values: np.ndarray
    weights: np.ndarray
    patients: int
    independent: float

    @property
    def highest_level(self) -> float:
        if self.patients < FEWEST_PATIENTS:
            return 0.0
        return float(np.average(np.isfinite(self.values), weights=self.weights)) * self.patients / (self.patients + 1)

    def quantile(self, level: float) -> float:
        share = min(level * (1 + 1 / self.independent), np.average(np.isfinite(self.values), weights=self.weights))
        return float(np.quantile(self.values, share - 1e-9, weights=self.weights, method="inverted_cdf"))


def fit_intervals(
    lessons: Sequence[Lesson], examples: Examples, predicted: Predicted, ranking: Ranking
) -> IntervalFit | None:
    """`predicted` is from fits that did not see each lesion's patient. None if there are too few patients.

    The level is the highest, up to 90%, that they allow for the volume. A total that cannot reach it gets none.
    """
    lesions = {name: _lesion_scores(name, examples, predicted) for name in POWERS}
    level = min(LEVEL, lesions["volume_ml"].highest_level)
    if level < _LOWEST_LEVEL:
        return None
    totals = _total_scores(lessons, predicted, ranking, _quantiles(lesions, level))
    if (reached := totals["volume_ml"].highest_level) >= _LOWEST_LEVEL and reached < level:
        level = reached
        totals = _total_scores(lessons, predicted, ranking, _quantiles(lesions, level))
    patients = min(each["volume_ml"].patients for each in (lesions, totals) if each["volume_ml"].highest_level)
    return IntervalFit(level, patients, _quantiles(lesions, level), _quantiles(totals, level))


def parts_of(lesson: Lesson, predicted: Predicted, ranking: Ranking, scales: Mapping[str, float]) -> list[Part]:
    """What its lesions would bring to calibrated totals."""
    measured = [example.measurements for example in lesson.examples]
    may_be_false = (predicted.doubt >= ranking.check_from).tolist()
    return list(map(Part, measured, predicted.alternatives(measured, scales), may_be_false))


def _quantiles(scores: dict[str, Scores], level: float) -> dict[str, float]:
    return {name: each.quantile(level) for name, each in scores.items() if each.highest_level >= level - 1e-9}


def _lesion_scores(name: str, examples: Examples, predicted: Predicted) -> Scores:
    true = examples.outlines
    is_known = np.isfinite(true.log_ratios[name])
    rows = true.rows[is_known]
    numbers = np.unique(examples.patients, return_inverse=True)[1]
    real_lesions = np.bincount(numbers, np.where(examples.weights > 0, ~examples.is_false, 1 - predicted.doubt))
    values = predicted.scales_to_hold(name, rows, true.log_ratios[name][is_known])
    weights, patients = true.weights[is_known] / real_lesions[numbers[rows]], len(set(numbers[rows]))
    independent = weights.sum() ** 2 / (np.bincount(rows, weights) ** 2).sum() if patients else 0
    return Scores(values, weights, patients, max(patients, independent))


def _total_scores(
    lessons: Sequence[Lesson], predicted: Predicted, ranking: Ranking, scales: dict[str, float]
) -> dict[str, Scores]:
    by_lesson = list(_by_lesson(lessons, predicted))
    is_whole = np.array([lesson.truth is not None for lesson in lessons])
    needs = [(np.log1p(len(each.doubt)), ((1 - each.doubt) * each.dice).min(initial=1)) for each in by_lesson]
    weights, patients = weights_of_the_seen(is_whole, np.array(needs) * (1, 5)), [lesson.patient for lesson in lessons]
    rows: dict[str, list[tuple[float, float, str]]] = {"volume_ml": []}
    for lesson, own, weight in zip(lessons, by_lesson, weights, strict=True):
        if lesson.truth is not None:
            parts = parts_of(lesson, own, ranking, scales)
            like = Totals(interval_basis=IntervalBasis.CALIBRATED, has_suv=lesson.has_suv)
            for name, reach in reaches(parts, sums_of([part.measurements for part in parts], like=like)).items():
                truth = lesson.truth[name] or (0.0 if name == "dmax_mm" else lesson.truth[name])
                if reach is not None and truth is not None:
                    share = weight / patients.count(lesson.patient)
                    rows.setdefault(name, []).append((reach.stretch_to_hold(truth), share, lesson.patient))
    return {
        name: Scores(table[:, 0], table[:, 1], count, count)
        for name, found in rows.items()
        for table, count in [(np.reshape([row[:2] for row in found], (-1, 2)), len({row[2] for row in found}))]
    }


def _by_lesson(lessons: Sequence[Lesson], predicted: Predicted) -> Iterator[Predicted]:
    for first, stop in itertools.pairwise(np.cumsum([0, *(len(lesson.examples) for lesson in lessons)])):
        yield replace(predicted, **{name: values[first:stop] for name, values in vars(predicted).items()})
