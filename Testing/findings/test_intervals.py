import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import toys
import uqseg
from uqseg import Concern, IntervalBasis
from uqseg.export.wording import interval_title, lesion_figures
from uqseg.findings.intervals import Reach, bounds_of, totals_of
from uqseg.findings.lesion import Alternatives

MEMBERS = uqseg.Totals(interval_basis=IntervalBasis.MEMBERS)
CALIBRATED = uqseg.Totals(interval_basis=IntervalBasis.CALIBRATED, interval_level=0.9)


def lesion(volumes, concern=None, centre=(0, 0, 0), **review):
    """Of 10 ml."""
    trust = uqseg.Trust(uqseg.Level.CHECK, "", concern=concern)
    same = {"id": 1, "uid": "", "label": 1, "class_name": "", "outline": uqseg.Outline(), **review}
    measured = uqseg.Measurements(10, *centre)
    return uqseg.Lesion(measurements=measured, trust=trust, alternatives=volumes and Alternatives(volumes), **same)


def volume_range(lesions, like=MEMBERS, **stretches):
    return totals_of(lesions, like=replace(like, interval_stretches=stretches)).intervals["volume_ml"]


def test_the_members_range_is_that_of_their_own_totals_and_closes_as_a_review_goes_on():
    firm, open_ = lesion((8, 13, 10)), lesion((12, 0, 9), Concern.LESION)
    assert volume_range([firm, open_]) == (13, 20)
    assert totals_of([firm, open_], like=MEMBERS).intervals["lesion_count"] == (1, 2)
    assert volume_range([firm, replace(open_, decision=uqseg.Decision.ACCEPTED)]) == (19, 22)
    assert volume_range([firm, replace(open_, decision=uqseg.Decision.REJECTED)]) == (8, 13)
    assert volume_range([lesion(None, edited=True)] * 2) == (20, 20)


@pytest.mark.parametrize("like", [MEMBERS, CALIBRATED])
@pytest.mark.parametrize("concern", [None, *Concern])
@pytest.mark.parametrize("stretch", [0, 0.5, 1])
def test_a_lone_lesion_and_the_total_have_one_answer(like, concern, stretch):
    alone = lesion((7, 14) if like is CALIBRATED else (7, 0, 14), concern)
    bounds = bounds_of(alone, like)
    assert (bounds.volume_low_ml, bounds.volume_high_ml) == volume_range([alone], like, volume_ml=stretch)
    assert (bounds.volume_low_ml, bounds.volume_high_ml) == (0 if concern is Concern.LESION else 7, 14)


def test_calibrated_totals_run_from_independent_errors_to_an_allowance_for_missed_lesions():
    four = [lesion((7, 14))] * 4
    assert volume_range(four, CALIBRATED, volume_ml=0) == (34, 48)
    assert volume_range(four, CALIBRATED, volume_ml=1) == (28, 56)
    assert volume_range(four, CALIBRATED, volume_ml=169) == (14, 224)
    assert volume_range([], CALIBRATED, volume_ml=6) == (0, 5)
    assert volume_range(four, CALIBRATED) is None


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(1, 100), min_size=4, max_size=4), st.floats(0.1, 300))
def test_the_stretch_that_holds_a_truth_is_the_least_that_does(ends, truth):
    lowest, low, high, highest = sorted(ends)
    reach = Reach((low, high), (lowest, highest))
    stretch = reach.stretch_to_hold(truth)
    assert reach.at(stretch)[0] - 1e-6 <= truth <= reach.at(stretch)[1] + 1e-6
    assert stretch == 0 or min(abs(end - truth) for end in reach.at(stretch)) < 1e-6
    assert reach.stretch_to_hold(0) == math.inf


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6))
def test_dmax_runs_from_the_sure_lesions_to_all(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, (50, 30, 200), (rng.integers(2, 30), 3))
    is_sure = rng.random(len(centres)) < rng.random()
    lesions = [lesion((0, 10), None if sure else Concern.LESION, at) for sure, at in zip(is_sure, centres, strict=True)]
    expected = [pdist(some).max(initial=0) for some in (centres[is_sure], centres)]
    assert totals_of(lesions, like=MEMBERS).intervals["dmax_mm"] == pytest.approx(expected)


def test_each_members_volume_is_what_that_fold_finds_alone(model):
    ct, pet = toys.toy_scan(blobs=[((16, 16, 16), 6, 4.3)], noise=0.2)
    both, *alone = (uqseg.segment(model, ct=ct, pet=pet, mirror=False, folds=folds) for folds in ([0, 1], [0], [1]))
    expected = [result.lesions[0].volume_ml for result in alone]
    assert abs(expected[0] - expected[1]) > 2
    assert both.lesions[0].alternatives.volumes_ml == pytest.approx(expected, abs=0.3 * abs(np.diff(expected)[0]))


@pytest.mark.parametrize(("options", "title"), [({}, "Members' range"), ({"fast": True}, "Range by threshold")])
def test_no_percentage_is_shown_before_one_was_measured(segment, options, title):
    ran = segment(**options)
    result, page = uqseg.load_result(ran.folder), (ran.folder / "report.html").read_text()
    assert (result.totals.interval_level, interval_title(result.totals)) == (None, title)
    assert title.lower() in ran.out
    assert "% interval" not in ran.out + page
    assert all(
        each.trust.chance_real is None and "%" not in lesion_figures(each, result.totals) for each in result.lesions
    )
