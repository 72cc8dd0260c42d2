import itertools

import numpy as np
import pytest

import uqseg
from nnunet_peer import dice
from shared_data import DATA, needs_shared
from toys import egg
from uqseg.evaluation.protocol import Structure, run_protocol
from uqseg.evaluation.readers import read_readers
from uqseg.walker.loop import SliceLoop


@pytest.mark.parametrize("radius", [4, 30])
def test_one_click_fills_a_clear_structure_of_any_size(radius):
    image, truth = egg((80, 90, 90), (40, 44, 46), (radius, radius, 1.2 * radius), contrast=5)
    session = uqseg.ActiveSession(image, (1, 1, 1))
    session.add_click((41, 44, 45))
    assert dice(session.mask, truth) > 0.9
    assert truth.take((query := session.next_slice()).index, query.axis).any()


def test_a_click_outside_takes_off_a_neighbour_and_undo_brings_it_back():
    image, truth = egg((30, 30, 50), (15, 15, 17), (8, 8, 9), contrast=0)
    neighbour = egg((30, 30, 50), (15, 15, 32), (7, 7, 8))[1] & ~truth
    session = uqseg.ActiveSession(image + 5 * (truth | neighbour), (1, 1, 1))
    session.add_scribble([(15, 15, 17), (15, 15, 33)])
    both = session.mask
    assert both[neighbour].mean() > 0.8
    session.add_click((15, 15, 33), inside=False)
    assert session.mask[neighbour].mean() < 0.3
    assert session.mask[truth].mean() > 0.8
    session.undo()
    assert np.array_equal(session.mask, both)


def test_a_bad_click_is_named_and_changes_nothing():
    session = uqseg.ActiveSession(egg()[0], (1, 1, 1))
    for voxel, words in (
        ((1, 2), "three indices"),
        ((-1, 2, 3), "no voxel"),
        ((1, 2, 44), "no voxel"),
        ((1.5, 2, 3), "no voxel"),
    ):
        with pytest.raises(uqseg.InputError, match=words):
            session.add_click(voxel)
    with pytest.raises(uqseg.InputError, match="no structure 2"):
        session.add_click((1, 2, 3), structure=2)
    assert not session.loop.prompts
    session.add_click((1, 2, 3), inside=False)
    assert not session.mask.any()
    assert not session.error.has_evidence


def touching_three():
    labels = np.zeros((30, 34, 56), np.uint8)
    for number, (x, radius) in enumerate(((15, 10), (30, 8), (44, 5)), 1):
        labels[egg(labels.shape, (12 + 3 * number, 17, x), (radius,) * 3)[1]] = number
    return 3 * (labels > 0) + np.random.default_rng(0).normal(size=labels.shape), labels


@pytest.mark.version_blind
def test_several_structures_that_look_alike_share_their_slices_and_their_voxels():
    image, truth = touching_three()
    session = uqseg.ActiveSession(image, (1, 1, 1), structures=3)
    session.add_slice(0, 13, truth[13])  # which misses the third
    assert [error.has_evidence for error in session.errors] == [True, True, False]
    assert not session.error.has_evidence
    for _ in range(3):
        query = session.next_slice()
        session.add_slice(query.axis, query.index, truth.take(query.index, query.axis))
    assert all(dice(session.labels == number, truth == number) > 0.9 for number in (1, 2, 3))
    with pytest.raises(uqseg.InputError, match="their numbers"):
        session.add_slice(0, 15, truth[15] > 0)

    again = uqseg.ActiveSession(image, (1, 1, 1), structures=3)
    session.add_click((15, 17, 23), structure=2)
    again.take_up(SliceLoop.from_json(session.loop.to_json()))
    assert np.array_equal(again.labels, session.labels)


@pytest.mark.version_blind
def test_several_structures_start_from_a_map_of_their_numbers():
    image, truth = touching_three()
    assert np.array_equal(uqseg.ActiveSession(image, structures=3, prior=truth).labels, truth)
    with pytest.raises(uqseg.InputError, match="prior of 2 structures"):
        uqseg.ActiveSession(image, structures=2, prior=truth)


def test_the_simulated_click_goes_deep_into_the_largest_error():
    image, truth = egg()
    structure, leak = Structure(image[None], truth, np.ones(3)), np.zeros_like(truth)
    voxel, inside = structure.next_click(leak)
    assert (voxel.tolist(), inside) == ([18, 20, 22], True)
    leak[:5, :5, :5] = leak[-2:, -2:, -2:] = True
    voxel, inside = structure.next_click(truth | leak)
    assert (voxel.tolist(), inside) == ([2, 2, 2], False)
    assert structure.next_click(truth) is None


@needs_shared
@pytest.mark.version_blind
def test_on_real_nodules_clicks_come_near_the_radiologists_and_slices_are_said_to_stop_helping():
    clicked, told = [], []
    for case in itertools.islice(read_readers(DATA / "nodule_readers_ct" / "calibration"), 12):
        *_, session = run_protocol(case.drawing, "clicks", 2)
        clicked.append(case.dice(session.mask) - case.dice(case.drawing.truth))
        told.append([each.error.is_within_readers_disagreement for each in run_protocol(case.drawing, "default", 3)])
    assert np.mean(clicked) > -0.06
    assert np.mean(told, 0)[0] < np.mean(told, 0)[-1]
