import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve
from skimage.segmentation import random_walker as peer_walker

import uqseg
from shared_data import DATA, needs_shared
from uqseg.evaluation.protocol import run_protocol
from uqseg.evaluation.simulate import structures
from uqseg.walker import STRATEGIES, solver, workspace
from uqseg.walker.edges import edge_weights
from uqseg.walker.oblique_grid import ObliqueGrid
from uqseg.walker.plane import Plane


def egg(shape=(36, 40, 44), centre=(18, 20, 22), radii=(12, 10, 14), contrast=1.5):
    truth = (((np.indices(shape).T - centre) / radii) ** 2).sum(-1).T < 1
    return (contrast * truth + np.random.default_rng(0).normal(size=shape)).astype(np.float32), truth


def two_slices(truth):
    seeds = np.zeros(truth.shape, np.uint8)
    for index in (len(truth) // 3, 2 * len(truth) // 3):
        seeds[index] = truth[index] + 1
    return seeds


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_equal_weights_give_scikit_images_direct_solution():
    seeds = two_slices(egg((24, 26, 28), (12, 13, 14), (9, 8, 9))[1])
    image = np.random.default_rng(0).random(seeds.shape)
    expected = peer_walker(image, seeds, beta=1e-9, mode="bf", return_full_prob=True)[1]
    assert np.abs(uqseg.random_walker(np.zeros(seeds.shape), seeds, (1, 1, 1)) - expected).max() < 1e-3


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 5, 1e30]), st.sampled_from([0, 0.01, 3]))
def test_any_shape_spacing_beta_and_prior_give_the_direct_solution(seed, beta, prior_weight):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 20), rng.integers(1, 20), rng.integers(2, 20))
    image, spacing, prior = (
        rng.normal(size=(2, *shape)).astype(np.float32),
        rng.choice([0.5, 1, 5], 3),
        rng.random(shape),
    )
    seeds = rng.choice(3, shape, p=(0.98, 0.01, 0.01))
    seeds.flat[[0, -1]] = 1, 2
    number, edges = np.arange(seeds.size).reshape(shape), edge_weights(torch.tensor(image), spacing.tolist(), beta)
    graph = sum(
        sparse.coo_array(
            (edges[axis].double().numpy().ravel(), (number.ravel(), np.roll(number, -1, axis).ravel())),
            (seeds.size,) * 2,
        )
        for axis in range(3)
    )
    system, free = (
        (sparse.csgraph.laplacian(graph + graph.T) + prior_weight * sparse.eye_array(seeds.size)).tocsr(),
        seeds.ravel() == 0,
    )
    expected = (seeds == 2).ravel().astype(float)
    expected[free] = (
        spsolve(system[free][:, free], (prior_weight * prior.ravel() - system @ expected)[free]) if free.any() else []
    )
    options = {"prior": prior, "prior_weight": prior_weight} if prior_weight else {}
    assert np.abs(uqseg.random_walker(image, seeds, spacing, beta=beta, **options).ravel() - expected).max() < 2e-3


def test_units_and_type_do_not_matter_but_spacing_does():
    image, truth = egg()
    image, seeds = (image * 20).round(), two_slices(truth)
    expected = uqseg.random_walker(image, seeds, (1, 1, 1))
    for other in (image.astype(np.int16), (image + 999).astype(np.uint16), image.astype(float) * 1e-9, -image):
        assert np.allclose(uqseg.random_walker(other, seeds, (2, 2, 2)), expected, atol=1e-3)
    assert not np.allclose(uqseg.random_walker(image, seeds, (5, 0.5, 0.5)), expected, atol=0.1)


def test_a_warm_start_saves_steps_and_failing_to_converge_is_an_error(monkeypatch):
    image, truth = egg()
    answer = uqseg.random_walker(image, two_slices(truth), tolerance=1e-4)
    monkeypatch.setattr(solver, "_MOST_STEPS", 3)
    assert np.allclose(uqseg.random_walker(image, two_slices(truth), start=answer), answer, atol=1e-3)
    with pytest.raises(uqseg.UQSegError, match="did not converge"):
        uqseg.random_walker(image, two_slices(truth))


def test_odd_seeds_and_images_give_a_defined_result_or_a_message():
    image, truth = egg()
    for seeds, words in ((np.zeros_like(truth), "no seeds"), (truth * 3, "must be 0"), (truth[1:], "shape")):
        with pytest.raises(uqseg.InputError, match=words):
            uqseg.random_walker(image, seeds)
    assert uqseg.random_walker(image, truth * 2).all()
    assert not uqseg.random_walker(image, truth * 1).any()
    assert np.array_equal(uqseg.random_walker(image, truth + 1), truth)
    image[:4, :4, :4], image[30] = 1e6, np.nan  # an island without a seed, and a slice without a number
    probability = uqseg.random_walker(image, two_slices(truth), beta=1e9)
    assert 0 <= probability.min() < probability.max() <= 1


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("first_axis", range(3))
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


def test_the_box_is_found_in_a_large_image_and_grows_along_a_long_structure():
    image, truth = egg((150, 90, 90), (75, 40, 50), (60, 7, 7), contrast=4)
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_slice(0, 75, truth[75])
    assert session.estimate.probability.size < image.size / 3
    for _ in range(6):
        query = session.next_slice()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert dice(session.mask, truth) > 0.95


def test_a_coarse_prior_and_blocks_give_nearly_the_same_mask(monkeypatch):
    image, truth = egg((50, 80, 90), (25, 40, 45), (18, 30, 34))

    def mask():
        session = uqseg.ActiveSession(image, (1, 1, 1))
        for axis, index in ((0, 25), (1, 40), (2, 45), (0, 35), (0, 15)):
            session.add_slice(axis, index, truth.take(index, axis))
        return session.mask

    monkeypatch.setattr(workspace, "_COARSE_VOXELS", 10**9)
    whole = mask()
    monkeypatch.setattr(workspace, "_COARSE_VOXELS", 20_000)
    assert dice(mask(), whole) > 0.97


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
def test_on_real_mandibles_the_default_beats_the_papers_method_and_knows_its_error():
    folder, errors, estimates = DATA / "headneck_ct" / "test", {"default": [], "paper": []}, []
    for _, structure in list(structures(folder, folder / "labels", [1]))[:4]:
        for method, found in errors.items():
            *_, session = run_protocol(structure, method, 5)
            found.append(1 - structure.dice(session.mask))
            estimates += [session.estimated_error] * (method == "default")
    assert np.mean(errors["default"]) < min(0.15, 0.7 * np.mean(errors["paper"]))
    assert np.mean(estimates) == pytest.approx(np.mean(errors["default"]), rel=0.4)


def test_from_a_prior_no_slice_is_wasted_on_empty_space_and_the_estimate_is_not_inflated_by_it():
    image, truth = egg((60, 60, 60), (30, 30, 30), (7, 5, 5))
    session = uqseg.ActiveSession(image, (4, 4, 4), prior=np.roll(truth, 1, 0))
    for _ in range(5):
        query = session.next_slice()
        assert (truth | session.mask).take(query.index, query.axis).any()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert session.estimated_error == pytest.approx(1 - dice(session.mask, truth), abs=0.08)
