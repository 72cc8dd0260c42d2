"""On made-up lessons, whose true errors are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from uqseg import Grid, Measurements
from uqseg.calibration.conformal import parts_of
from uqseg.calibration.examples import Examples
from uqseg.calibration.fit_ranking import fit_ranking
from uqseg.calibration.lesson import Example, Lesson, Verdict, verdicts_on
from uqseg.findings.intervals import totals_of_parts
from uqseg.findings.totals import Totals
from uqseg.lesions.regions import Regions
from uqseg.uncertainty.default_ranking import Conditions
from uqseg.uncertainty.ranking import Linear, Ranking

CONDITIONS = Conditions(("weights",), False, False, (1,), None)
FLAT = Linear(0, {"a": 0})
DEFAULT = Ranking(false=Linear(-2, {"a": 2}), dice=Linear(1.4, {"a": 0}), bias=FLAT, scale=Linear(-1.5, {"a": 0}))


def lessons_of(patients, seed, *, lesions=3, false=lambda a, b: 2 * a - 2, missed_ml=0):
    """The model draws too small, and its error grows with `b`. A patient's lesions share half of it."""
    rng, made = np.random.default_rng(seed), []
    for patient in range(patients):
        examples, shared = [], rng.normal()
        for a, b in rng.normal(size=(lesions, 2)):
            volume = rng.lognormal()
            true = volume * np.exp(0.2 + 0.1 * np.exp(b / 2) * (shared + rng.normal()))
            verdict = Verdict() if rng.random() < expit(false(a, b)) else Verdict(expit(1.4 - b / 2), true)
            examples.append(Example({"a": a, "b": b}, Measurements(volume, *rng.normal(0, 50, 3)), verdict))
        total = sum(each.verdict.volume_ml for each in examples) + missed_ml * rng.exponential()
        truth = {"volume_ml": total, "lesion_count": None, "dmax_mm": None}
        made.append(Lesson(str(patient), CONDITIONS, False, tuple(examples), truth))
    return made


def coverages(ranking, lessons):
    fit, of_lesions, of_totals = ranking.intervals, [], []
    for lesson in lessons:
        parts = parts_of(lesson, ranking.predict(Examples.of([lesson], ranking).features), ranking, fit.lesions)
        low, high = totals_of_parts(parts, like=fit.applied_to(Totals())).intervals["volume_ml"]
        of_totals.append(low <= lesson.truth["volume_ml"] <= high)
        for part, example in zip(parts, lesson.examples, strict=True):
            ends = (*part.alternatives.volumes_ml, example.measurements.volume_ml)
            of_lesions += [min(ends) <= example.verdict.volume_ml <= max(ends)] * (not example.verdict.is_false)
    return np.mean(of_lesions), np.mean(of_totals)


@pytest.mark.parametrize("missed_ml", [0, 5])
def test_intervals_hold_nine_in_ten_new_lesions_and_totals(missed_ml):
    ranking, _ = fit_ranking(lessons_of(300, 0, missed_ml=missed_ml), DEFAULT)
    assert ranking.intervals.level == 0.9
    assert coverages(ranking, lessons_of(600, 1, missed_ml=missed_ml)) == pytest.approx((0.9, 0.9), abs=0.04)
    assert ranking.bias({"a": 0, "b": 0}) == pytest.approx(0.2, abs=0.03)
    assert ranking.scale.weights["b"] > 0.2


@pytest.mark.parametrize(("patients", "level"), [(4, None), (5, 5 / 6), (8, 8 / 9), (9, 0.9)])
def test_the_level_is_what_the_patients_allow_however_many_lesions_they_have(patients, level):
    ranking, report = fit_ranking(lessons_of(patients, 0, lesions=12), DEFAULT)
    assert (ranking.intervals and ranking.intervals.level) == pytest.approx(level)
    assert ("too few for 90%" in " ".join(report.lines(ranking))) == (patients in (5, 8))


def test_a_fit_is_kept_only_if_it_helps_on_left_out_patients():
    ranking, report = fit_ranking(lessons_of(100, 0, false=lambda a, b: 2 * a + 3 * b), DEFAULT)
    assert "chance" in ranking.fitted
    assert report.auc.kept > report.auc.default + 0.1
    kept = ["chance" in fit_ranking(lessons_of(25, seed), DEFAULT)[0].fitted for seed in range(8)]
    assert sum(kept) <= 3  # the default is the truth here, which a fit can beat only by luck


def test_a_chance_needs_enough_of_both_kinds_and_is_never_surer_than_what_was_measured():
    assert fit_ranking(lessons_of(30, 0, false=lambda a, b: -6), DEFAULT)[0].chance_real(0.1) is None
    assert fit_ranking(lessons_of(30, 0), DEFAULT)[0].chance_real(1e-9) == pytest.approx(1 - 1 / 92)


def test_lesions_that_nobody_looked_at_are_not_taken_as_true_and_those_like_them_count_for_more():
    rng, whole = np.random.default_rng(0), lessons_of(400, 0, false=lambda a, b: a - 1)
    partial = [
        replace(
            lesson,
            examples=tuple(
                each if rng.random() < expit(2 * each.features["a"] + 1) else replace(each, verdict=None)
                for each in lesson.examples
            ),
        )
        for lesson in whole
    ]
    every, seen = (Examples.of(each, DEFAULT) for each in (whole, partial))
    assert seen.is_false[seen.weights > 0].mean() > every.is_false.mean() + 0.05
    assert np.average(seen.is_false, weights=seen.weights) == pytest.approx(every.is_false.mean(), abs=0.025)
    fitted = fit_ranking(partial, DEFAULT)[0].false
    assert (fitted.intercept, fitted.weights["a"]) == pytest.approx((-1, 1), abs=0.4)


def test_the_pieces_of_one_true_lesion_share_its_volume():
    grid, line = Grid.axial((1, 1, 40), (10, 10, 10)), np.c_[np.zeros((40, 2), int), np.arange(40)]
    found, truth = Regions.listed(grid, [line[:6], line[8:10], line[30:]]), Regions.listed(grid, [line[:16]])
    verdicts = verdicts_on(found, truth, [Measurements(16, tlg=32)])
    assert [(each.volume_ml, each.tlg, each.is_false) for each in verdicts] == [
        (12, 24, False),
        (4, 8, False),
        (0, None, True),
    ]
    assert [each.dice for each in verdicts] == pytest.approx([12 / 22, 4 / 18, 0])
