"""The map in which a correction holds its outline, against whole arrays."""

import json

import numpy as np
import pytest

from uqseg.walker.edits import strokes_in, with_strokes
from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice

SHAPE = (9, 11, 13)


def random_labels(rng):
    """In a random box, which may be empty."""
    labels, box = np.zeros(SHAPE, np.uint8), tuple(slice(*sorted(rng.integers(0, n + 1, 2))) for n in SHAPE)
    labels[box] = rng.integers(0, 4, labels[box].shape)
    return labels


@pytest.mark.parametrize("seed", range(12))
def test_a_patch_does_what_the_whole_array_would(seed):
    rng = np.random.default_rng(seed)
    first, second, third = (random_labels(rng) for _ in range(3))
    filled, shown, refilled = (Patch.of((0, 0, 0), labels) for labels in (first, second, third))
    assert np.array_equal(Patch.from_json(json.loads(json.dumps(filled.to_json()))).whole(SHAPE), first)
    assert np.array_equal(Patch.layered([filled, shown]).whole(SHAPE), np.where(second, second, first))
    strokes = strokes_in(shown, filled, Patch())
    assert np.array_equal(with_strokes(refilled, strokes).whole(SHAPE), np.where(first != second, second, third))
    plane = Plane.through((4, 5, 6), rng.normal(size=3) if seed % 2 else np.eye(3)[seed % 3], np.ones(3))
    voxels, inside = plane.voxels(SHAPE)
    drawn = DrawnSlice(plane, second[*voxels] * inside)
    assert shown.slice_on(plane, SHAPE).equals(drawn)
    plane.put(first, drawn.labels)
    assert np.array_equal(filled.with_slices([drawn]).whole(SHAPE), first)
