"""The rules of a review, with no file involved."""

import dataclasses
import json
import random

import numpy as np
import pytest

import toys
import uqseg
from uqseg import Decision, Level
from uqseg.findings.transfer import from_message, to_message


def box(corner, size=3):
    mask = np.zeros((32, 32, 32), bool)
    mask[tuple(slice(start, start + size) for start in corner)] = True
    return mask


@pytest.fixture(scope="module")
def run(model):
    loaded = uqseg.load_model(model)

    def run(blobs=toys.BLOBS, seed=0, **options):
        ct, pet = toys.toy_scan(seed, blobs=blobs)
        return uqseg.segment(loaded, ct=ct, pet=pet, pet_units="suv", mirror=False, **options)

    return run


@pytest.fixture(scope="module")
def result(run):
    return run()


@pytest.fixture
def review(result):
    return uqseg.Review(result, reader="AB")


def test_a_result_is_frozen_and_a_review_leaves_it_alone(result, review):
    before = json.dumps([result.summary, result.table])
    review.reject(1)
    review.redraw(2, box((20, 9, 23)))
    assert json.dumps([result.summary, result.table]) == before
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.lesions[0].decision = Decision.REJECTED
    with pytest.raises(TypeError):
        result.lesions[0]["decision"] = "rejected"


def test_a_rejected_lesion_leaves_the_totals_and_stays_in_the_table(result, review):
    review.reject(2)
    assert [row["decision"] for row in review.table] == [None, "rejected", None]
    assert review.totals.tlg == pytest.approx(result.totals.tlg - result.lesions[1].measurements.tlg)
    assert (review.lesion(2).reader, review.events[0].time.utcoffset().total_seconds()) == ("AB", 0)
    assert review.undo().kind == "reject"
    assert (review.table, review.totals, review.undo()) == (result.table, result.totals, None)


def test_a_redrawn_lesion_is_measured_anew_and_a_stroke_taken_back_leaves_nothing(result, review, scan):
    mask = box((9, 11, 9))
    review.redraw(1, mask)
    lesion = review.lesion(1)
    assert (lesion.edited, lesion.uid, lesion["volume_low_ml"]) == (True, result.lesions[0].uid, None)
    assert lesion.measurements.tlg == pytest.approx(scan["pet"].array[mask].sum() * 0.064)
    review.redraw(1, result.lesion_ids.array == 1)
    assert review.table == [result.table[0] | {"reader": "AB"}, *result.table[1:]]
    assert review.totals == result.totals


def test_added_lesions_count_and_a_missed_region_is_added_once(result, review):
    assert (review.add_missed(1), review.add(box((1, 1, 1))), review.candidates) == (4, 5, [])
    assert [(each.trust.level, each.label) for each in review.result.lesions[3:]] == [(Level.ADDED, 1)] * 2
    assert review.totals.volume_ml == pytest.approx(result.totals.volume_ml + result.candidates[0].volume_ml + 1.728)
    with pytest.raises(uqseg.InputError, match="already been added"):
        review.add_missed(1)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda review: review.reject(1, 9), "no lesion 9 in this result; its ids run from 1 to 3"),
        (lambda review: review.accept("1"), "no lesion '1'"),
        (lambda review: review.add_missed(7), "no possibly missed region 7"),
        (lambda review: review.redraw(1, np.ones((4, 4, 4))), r"shape \(32, 32, 32\), not \(4, 4, 4\)"),
        (lambda review: review.add(box((0, 0, 0), 0)), "is empty"),
        (lambda review: review.add(box((0, 0, 0)), label=2), "not one of the lesion labels"),
        (lambda review: review.add(uqseg.Outline.of(np.array([[40, 0, 0]]))), "beyond the scan"),
    ],
)
def test_a_step_that_cannot_be_taken_says_why_and_changes_nothing(review, step, words):
    with pytest.raises(uqseg.InputError, match=words):
        step(review)
    assert review.events == ()


def random_step(review, rng):
    number, mask = rng.choice(review.lesions).id, box([rng.randrange(6, 14) for _ in range(3)], rng.randrange(6))
    steps = [lambda: review.accept(number), lambda: review.reject(number), lambda: review.redraw(number, mask)]
    if mask.any():
        steps.append(lambda: review.add(mask))
    if review.candidates:
        steps.append(lambda: review.add_missed(review.candidates[0].id))
    rng.choice([*steps, review.undo])()


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_done_each_voxel_counts_once_and_all_can_be_undone(result, review, scan, seed):
    rng = random.Random(seed)
    for _ in range(12):
        random_step(review, rng)
        inside = review.result.lesion_ids.array > 0
        assert review.totals.volume_ml == pytest.approx(inside.sum() * 0.064)
        assert review.totals.tlg == pytest.approx(scan["pet"].array[inside].sum() * 0.064, rel=1e-5)
        low, high = review.totals.intervals["volume_ml"]
        assert low - 1e-6 <= review.totals.volume_ml <= high + 1e-6
    copy = from_message(json.loads(json.dumps(to_message(review, {}, {}))))
    assert (copy.table, copy.totals) == (review.table, review.totals)
    while review.undo():
        pass
    assert (review.table, review.result.missed, review.totals) == (result.table, result.missed, result.totals)


@pytest.mark.parametrize("seed", range(20))
def test_two_copies_join_to_the_same_review_in_either_order(result, seed):
    rng, copies = random.Random(seed), [uqseg.Review(result, reader=name) for name in ("AB", "CD")]
    for _ in range(12):
        random_step(rng.choice(copies), rng)
    first, second = (copy.events for copy in copies)
    copies[0].join(second)
    copies[1].join(first)
    assert len(copies[0].events) == len(first) + len(second)
    assert copies[0].table == copies[1].table
    assert len({lesion.id for lesion in copies[0].lesions}) == len(copies[0].lesions)


def test_readers_who_disagree_unawares_leave_a_lesion_for_another_look(result, review):
    other = uqseg.Review(result, reader="CD")
    review.accept(1, 2)
    other.reject(1)
    other.accept(2)
    review.join(other.events)
    assert [each.another_look for each in review.result.lesions] == ["Meanwhile, AB accepted it.", None, None]
    assert review.lesion(1).needs_decision
    review.accept(1)
    assert (review.lesion(1).decision, review.lesion(1).another_look) == (Decision.ACCEPTED, None)


def test_a_reader_undoes_only_their_own_steps(result, review):
    review.reject(1)
    assert uqseg.Review(result, review.events, reader="CD").undo() is None


def test_decisions_follow_unchanged_lesions_to_their_new_numbers(run, review):
    review.reject(1)
    review.accept(2, 3)
    review.add_missed(1)
    grown = (toys.BLOBS[1][0], 5, 7)
    again = uqseg.Review(run([toys.BLOBS[0], grown, *toys.BLOBS[2:]]), review.events)
    assert [each.decision for each in again.result.lesions] == [None, "rejected", "accepted", "accepted"]
    assert again.lesion(1).another_look == "Before the case was computed again, AB accepted a different lesion here."
    assert "Lesions that need another look: 1." in again.result.notes


def test_what_a_reader_kept_or_drew_is_offered_again_when_its_lesion_has_gone(run, review):
    review.accept(3)
    review.redraw(2, box((21, 9, 23)))
    again = uqseg.Review(run(min_volume_ml=15), review.events)
    offered = [each for each in again.candidates if each.another_look]
    assert [each.outline for each in offered] == [review.lesion(3).outline, review.lesion(2).outline]
    assert again.totals.lesion_count == 1
    assert again.lesion(again.add_missed(offered[1].id)).measurements == review.lesion(2).measurements


def test_no_decision_holds_for_another_scan_with_the_same_outlines(run, result, review):
    review.reject(1, 2)
    review.add(box((1, 1, 1)))
    other = run(seed=1)
    assert other.lesions[0].outline == result.lesions[0].outline
    again = uqseg.Review(other, review.events)
    assert [each.decision for each in again.lesions] == [None] * len(other.lesions)
    assert again.totals.volume_ml == other.totals.volume_ml


def test_a_lesion_has_the_same_uid_whenever_it_is_found_on_the_same_scan(run, result):
    uids = [lesion.uid for lesion in result.lesions]
    assert [lesion.uid for lesion in run(method="entropy", min_volume_ml=5).lesions] == uids[:2]
    assert not {lesion.uid for lesion in run(seed=1).lesions} & set(uids)
