import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve
from skimage.segmentation import random_walker as peer_walker

import uqseg
from toys import egg
from uqseg.walker import solver
from uqseg.walker.edges import edge_weights


def two_slices(truth):
    seeds = np.zeros(truth.shape, np.uint8)
    for index in (len(truth) // 3, 2 * len(truth) // 3):
        seeds[index] = truth[index] + 1
    return seeds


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
