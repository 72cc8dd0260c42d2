"""Fit the ranking to one model from lessons, and keep each part only where it helps on left-out patients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uqseg.calibration import statistics
from uqseg.calibration.conformal import FEWEST_PATIENTS, fit_intervals
from uqseg.calibration.examples import Examples
from uqseg.calibration.lesson import Lesson
from uqseg.calibration.regression import Problem, problems_of
from uqseg.calibration.report import Comparison, FitReport
from uqseg.uncertainty.ranking import Predicted, Ranking

FEWEST_OF_EACH, FEWEST_PATIENTS_OF_EACH = 10, 3
_STIFFNESSES, _SPLITS = (300.0, 20.0), 10
_CHECK_SENSITIVITY = 0.9


def fit_ranking(
    lessons: Sequence[Lesson], default: Ranking, sensitivity: float | None = None
) -> tuple[Ranking, FitReport]:
    """The ranking to use, and the figures on left-out patients behind each choice."""
    examples, ranking = Examples.of(lessons, default), default
    is_seen, true = examples.weights > 0, examples.outlines
    sides = (is_seen & examples.is_false, is_seen & ~examples.is_false)
    counts = [(side.sum(), len(set(examples.patients[side]))) for side in sides]
    has_both = all(lesions >= FEWEST_OF_EACH and patients >= FEWEST_PATIENTS_OF_EACH for lesions, patients in counts)
    has_outlines = counts[1][0] >= FEWEST_OF_EACH and counts[1][1] >= FEWEST_PATIENTS
    values = {name: getattr(default, name)(examples.features) for name in ("false", "dice", "bias", "scale")}
    before = Predicted.of(**values)
    for part, problem in problems_of(examples).items():
        if has_both if part == "chance" else has_outlines:
            ranking = _refit(ranking, part, problem, examples.patients, values)
    after, figures = Predicted.of(**values), {}
    if has_both:
        doubt, is_false, weights = after.doubt[is_seen], examples.is_false[is_seen], examples.weights[is_seen]
        surest = 1 / (len(doubt) + 2)
        ranking = replace(ranking, measured_doubt=(max(surest, doubt.min()), min(1 - surest, doubt.max())))
        both = (before.doubt[is_seen], doubt)
        figures["brier"] = Comparison(*(float(np.average((each - is_false) ** 2, weights=weights)) for each in both))
        figures["auc"] = Comparison(*(statistics.auc(is_false, each) for each in both))
        if sensitivity or is_seen.all():  # those that a reader chose to look at would put the best threshold too high
            ranking = _fit_thresholds(ranking, doubt, is_false, examples.patients[is_seen], sensitivity)
    if has_outlines:
        misses = (np.abs(each.dice[true.rows] - true.dice) for each in (before, after))
        figures["dice_miss"] = Comparison(*(float(np.average(each, weights=true.weights)) for each in misses))
    if intervals := fit_intervals(lessons, examples, after, ranking):
        ranking = with_part(ranking, "intervals", intervals=intervals)
    is_confident = np.array([default.verdict(*pair)[1] is None for pair in zip(before.doubt, before.dice, strict=True)])
    report = FitReport(
        scans=len(lessons),
        patients=len({lesson.patient for lesson in lessons}),
        lesions=int(is_seen.sum()),
        false=int(sides[0].sum()),
        undecided=int((~is_seen).sum()),
        undecided_confident=int(is_confident[~is_seen].sum()),
        **figures,
    )
    return ranking, report


def with_part(ranking: Ranking, part: str, **changes: Any) -> Ranking:
    return replace(ranking, fitted=(*ranking.fitted, part), **changes)


def _refit(
    ranking: Ranking, part: str, problem: Problem, patients: np.ndarray, values: dict[str, np.ndarray]
) -> Ranking:
    """If it is kept, `values` gets each lesion's sums from a fit without its patient."""
    start = [getattr(ranking, name) for name in problem.sums]
    everyone = list(dict.fromkeys([*patients[problem.rows], *patients]))  # so that no split is left with nothing to fit
    splits = np.array([everyone.index(patient) % _SPLITS for patient in patients])
    tried = {np.inf: np.stack([values[name] for name in problem.sums])}
    for stiffness in _STIFFNESSES:
        tried[stiffness] = tried[np.inf].copy()
        for is_out in splits == np.unique(splits)[:, None]:
            fitted = problem.among(~is_out).fit(start, stiffness)
            tried[stiffness][:, is_out] = [each(problem.features)[is_out] for each in fitted]
    best = min(tried, key=lambda stiffness: problem.mean_loss(tried[stiffness]))
    if best == np.inf:
        return ranking
    values.update(zip(problem.sums, tried[best], strict=True))
    return with_part(ranking, part, **dict(zip(problem.sums, problem.fit(start, best), strict=True)))


def _fit_thresholds(
    ranking: Ranking, doubt: np.ndarray, is_false: np.ndarray, patients: np.ndarray, wish: float | None
) -> Ranking:
    def threshold(among: np.ndarray) -> float:
        false, scores = is_false[among], doubt[among]
        return statistics.threshold_for(false, scores, wish) if wish else statistics.youden_threshold(false, scores)

    def youden(marked: np.ndarray) -> float:
        return float(marked[is_false].mean() - marked[~is_false].mean())

    if not wish:
        marked = np.zeros(len(doubt), bool)
        for patient in set(patients):
            marked[patients == patient] = doubt[patients == patient] >= threshold(patients != patient)
        if youden(marked) <= youden(doubt >= ranking.doubtful_from):
            return ranking
    doubtful_from = threshold(np.ones(len(doubt), bool))
    check_from = min(doubtful_from, statistics.threshold_for(is_false, doubt, max(_CHECK_SENSITIVITY, wish or 0)))
    return with_part(ranking, "thresholds", check_from=min(check_from, ranking.check_from), doubtful_from=doubtful_from)
