import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import uqseg
from nnunet_peer import dice
from shared_data import DATA, needs_shared
from toys import egg
from uqseg.evaluation.protocol import run_protocol
from uqseg.evaluation.simulate import structures
from uqseg.walker import STRATEGIES, guided
from uqseg.walker.oblique_grid import ObliqueGrid
from uqseg.walker.plane import Plane


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("first_axis", range(3))
@pytest.mark.version_blind
def test_the_loop_improves_keeps_its_slices_and_never_asks_twice(strategy, first_axis):
    image, truth = egg((24, 26, 28), (12, 13, 14), (8, 7, 9))
    session, drawn = uqseg.ActiveSession(image, (2, 1.5, 1.5), strategy=strategy), [(first_axis, 12)]
    session.add_slice(first_axis, 12, truth.take(12, first_axis))
    before = dice(session.mask, truth)
    for _ in range(4):
        query = session.next_slice()
        drawn.append((query.axis, query.index))
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert len(set(drawn)) == 5
    assert dice(session.mask, truth) > (max(before, 0.98) if strategy == "default" else 0.9)
    assert 0 <= session.probability.min() < session.probability.max() <= 1
    for axis, index in drawn:
        assert np.array_equal(session.mask.take(index, axis), truth.take(index, axis))
        assert not session.uncertainty.take(index, axis).any()


def test_the_questions_run_out_and_undo_gives_back_the_same_result():
    image, truth = egg((5, 6, 7), (2, 3, 3), (2, 2, 2))
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_slice(0, 2, truth[2])
    before = session.probability
    session.add_slice(1, 3, truth[:, 3])
    session.undo()
    assert np.array_equal(session.probability, before)
    asked = [(query.axis, query.index) for query in iter(session.next_slice, None)]
    assert len(asked) == len(set(asked)) == 5 + 6 + 7 - 1


def test_where_two_slices_disagree_the_later_wins():
    image, truth = egg()
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_slice(0, 18, truth[18])
    session.add_slice(1, 20, np.zeros_like(truth[:, 20]))
    assert not session.mask[:, 20].any()
    session.add_slice(0, 18, truth[18])
    assert np.array_equal(session.mask[18], truth[18])


def test_a_session_says_what_is_wrong_and_copes_with_empty_and_full_slices():
    image, truth = egg()
    session = uqseg.ActiveSession(image, (5, 0.5, 0.5))
    for call, words in (
        (session.next_slice, "nothing to start"),
        (lambda: session.add_slice(0, 99, truth[0]), "no slice 99"),
        (lambda: session.add_slice(1, 3, truth[0]), "shape"),
    ):
        with pytest.raises(uqseg.InputError, match=words):
            call()
    session.add_slice(0, 0, truth[0])
    assert not session.mask.any()
    assert session.next_slice() is not None
    session.add_slice(0, 30, np.ones_like(truth[0]))
    assert session.mask[30].all()
    assert np.isfinite([session.probability, session.uncertainty]).all()


@pytest.mark.version_blind
def test_the_box_is_found_in_a_large_image_and_grows_along_a_long_structure():
    image, truth = egg((150, 90, 90), (75, 40, 50), (60, 7, 7), contrast=4)
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_slice(0, 75, truth[75])
    assert session.estimate.probability.size < image.size / 3
    for _ in range(6):
        query = session.next_slice()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert dice(session.mask, truth) > 0.95


def test_a_structure_far_larger_than_the_networks_grid_is_outlined_to_the_voxel(monkeypatch):
    image, truth = egg((50, 80, 90), (25, 40, 45), (18, 30, 34))

    def mask():
        session = uqseg.ActiveSession(image, (1, 1, 1))
        for axis, index in ((0, 25), (1, 40), (2, 45), (0, 35), (0, 15)):
            session.add_slice(axis, index, truth.take(index, axis))
        return session.mask

    monkeypatch.setattr(guided, "_FINAL_BLOCKS", 10_000)
    assert dice(mask(), truth) > 0.97


def test_a_prior_is_kept_until_it_is_corrected():
    image, truth = egg(contrast=0.5)
    leak = truth | egg(centre=(18, 30, 22), radii=(5, 7, 5))[1]
    session = uqseg.ActiveSession(image, (1, 1, 1), prior=np.where(truth, 0.95, np.where(leak, 0.6, 0.02)))
    assert np.array_equal(session.mask, leak)
    for _ in range(3):
        query = session.next_slice()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert (session.mask != truth).sum() < 0.5 * (leak != truth).sum()


def test_an_oblique_plane_is_found_along_a_leaning_structure():
    z, y, x = np.indices((40, 40, 40)) - 20
    truth = ((z - x) / 4) ** 2 + ((z + x) / 24) ** 2 + (y / 15) ** 2 < 1
    session = uqseg.ActiveSession(np.zeros(truth.shape), (1, 1, 1), prior=np.where(truth, 0.6, 0.0))
    query = session.next_plane()
    assert query.index is None
    assert abs(np.dot(query.normal, (1, 0, -1))) / 2**0.5 > 0.95
    session.add_plane(query.point, query.normal, truth)
    assert np.array_equal(query.plane.take(session.mask), query.plane.take(truth))
    assert session.next_plane().plane != query.plane


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6))
def test_an_oblique_grid_gives_back_exactly_what_was_drawn_on_it(seed):
    rng = np.random.default_rng(seed)
    grid = uqseg.Grid.axial((9, 12, 14), rng.uniform(0.5, 5, 3))
    plane = Plane.through(grid.spacing_mm * 5, rng.normal(size=3), grid.spacing_mm)
    mask, flat = plane.take(rng.random(grid.shape) < 0.5), ObliqueGrid(grid, plane)
    assert np.array_equal(flat.read(flat.draw(mask)), mask)


@needs_shared
@pytest.mark.version_blind
def test_on_whole_scans_of_mandibles_which_it_never_saw_it_finds_the_extent_and_knows_its_error():
    folder, errors, estimates, empty = DATA / "headneck_ct" / "train", [], [], 0
    for _, structure in list(structures(folder, folder / "labels", [1]))[:4]:
        *_, session = run_protocol(structure, "default", 5)
        errors.append(1 - structure.dice(session.mask))
        estimates.append(session.estimated_error)
        empty += sum(not drawn.labels.any() for drawn in session.loop.drawn)
    assert np.mean(errors) < 0.1
    assert np.abs(np.subtract(estimates, errors)).mean() < 0.03
    assert empty <= 2


def answer(session, truth, slices):
    for _ in range(slices):
        query = session.next_slice()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))


def test_after_an_empty_slice_it_gives_no_estimate_and_goes_looking():
    image, truth = egg((60, 70, 70), (45, 15, 52), (6, 7, 6), contrast=4)
    session = uqseg.ActiveSession(image, (2, 2, 2))
    session.add_slice(0, 10, truth[10])
    assert not session.error.has_evidence
    assert session.estimated_error == 1
    assert "cannot be estimated" in session.error.describe()
    answer(session, truth, 1)
    assert dice(session.mask, truth) > 0.8
    assert 0 < session.error.low < session.estimated_error < session.error.high < 1


@pytest.mark.parametrize("centre", [(48, 18, 18), (46, 52, 54)])
@pytest.mark.version_blind
def test_a_second_part_is_found_when_the_first_slice_shows_only_one(centre):
    image, first = egg((60, 70, 70), (14, 18, 18), (7, 7, 7), contrast=4)
    second = egg((60, 70, 70), centre, (6, 7, 6))[1]
    session, truth = uqseg.ActiveSession(image + 4 * second, (2, 2, 2)), first | second
    session.add_slice(0, 12, truth[12])
    answer(session, truth, 4)
    assert dice(session.mask, truth) > 0.93


def test_after_a_skip_the_next_question_is_not_the_slice_beside_it():
    image, truth = egg()
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_slice(0, 18, truth[18])
    asked = [session.next_slice() for _ in range(10)]
    assert all(a.axis != b.axis or abs(a.index - b.index) > 1 for a, b in itertools.combinations(asked, 2))


def test_a_slice_through_the_middle_is_foreseen_to_settle_more_than_one_past_the_end():
    image, truth = egg(contrast=0.3)
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_slice(0, 18, truth[18])
    middle, past = session.estimate.foresee([Plane(1, 20), Plane(1, 3)])
    assert middle < 0.8 * past


def test_confirming_a_priors_slices_as_they_are_changes_nothing():
    image, truth = egg()
    prior = np.roll(truth, 3, 1)
    session = uqseg.ActiveSession(image, (1, 1, 1), prior=prior)
    assert not session.error.has_evidence
    answer(session, prior, 2)
    assert np.array_equal(session.mask, prior)


def test_units_type_and_the_order_of_the_axes_hardly_matter():
    image, truth = egg((14, 40, 44), (7, 20, 22), (4, 10, 14))

    def mask(values, axes=(0, 1, 2)):
        session = uqseg.ActiveSession(values.transpose(axes), np.array([3, 1, 1])[list(axes)])
        session.add_slice(axes.index(0), 6, truth.transpose(axes).take(6, axes.index(0)))
        return session.mask.transpose(np.argsort(axes))

    expected = mask(image := (image * 20).round())
    assert dice(mask((image + 999).astype(np.uint16)), expected) > 0.995
    assert dice(mask(image.astype(float) * 1e-9), expected) > 0.995
    assert dice(mask(image, (2, 1, 0)), expected) > 0.96


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6))
def test_any_prompts_on_any_small_image_are_kept_and_the_latest_wins(seed):
    rng = np.random.default_rng(seed)
    shape, count = tuple(rng.choice([1, 2, 5, 9, 14], 3).tolist()), int(rng.integers(1, 4))
    image = rng.normal(size=(rng.integers(1, 4), *shape)) * rng.choice([0, 1, 1e6])
    image[:, rng.random(shape) < rng.choice([0, 0.1])] = np.nan
    prior = rng.integers(0, count + 1, shape) if rng.random() < 0.3 else None
    strategy = rng.choice(["default", "default", "paper"])
    session = uqseg.ActiveSession(image, rng.choice([0.5, 1, 5], 3), structures=count, prior=prior, strategy=strategy)
    said = np.full(shape, -1)
    for _ in range(3):
        if rng.random() < 0.5:
            voxels, structure, inside = rng.integers(shape, size=(3, 3)), rng.integers(1, count + 1), rng.random() < 0.7
            session.add_scribble(voxels, inside, structure=structure)
            said[*voxels.T] = structure * inside
        else:
            index = int(rng.integers(shape[axis := int(rng.integers(3))]))
            labels = np.moveaxis(said, axis, 0)[index]
            labels[...] = rng.integers(0, count + 1, labels.shape) * (
                rng.random(labels.shape) < rng.choice([0, 0.5, 1])
            )
            session.add_slice(axis, index, labels)
    assert np.array_equal(session.labels[said >= 0], said[said >= 0])
    assert np.array_equal(session.mask, session.labels > 0)
    assert not session.uncertainty[said >= 0].any()
    assert all(0 <= values.min() <= values.max() <= 1 for values in (session.probability, session.uncertainty))
    assert all(0 <= error.low <= error.expected <= error.high <= 1 for error in session.errors)
    for query in (session.next_slice(), session.next_plane()):
        assert query is None or query.plane not in [drawn.plane for drawn in session.loop.drawn]


def test_from_a_prior_no_slice_is_wasted_on_empty_space_and_the_estimate_is_not_inflated_by_it():
    image, truth = egg((60, 60, 60), (30, 30, 30), (7, 5, 5))
    session = uqseg.ActiveSession(image, (4, 4, 4), prior=np.roll(truth, 1, 0))
    for _ in range(5):
        query = session.next_slice()
        assert (truth | session.mask).take(query.index, query.axis).any()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert session.estimated_error == pytest.approx(1 - dice(session.mask, truth), abs=0.08)
