"""The benchmark's thresholds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import uqseg
from uqseg.options import threshold_named

GRID = uqseg.Grid.axial((40, 48, 48), (3, 3, 3))


def blob(centre, sigma, peak):
    return peak * np.exp(-0.5 * (np.linalg.norm(np.indices(GRID.shape).T - centre, axis=-1).T / sigma) ** 2)


def at(threshold, array, **options):
    pet = uqseg.Volume(array.astype(np.float32), GRID, "user")
    return uqseg.measure(pet=pet, threshold=threshold, keep_flagged=True, **options)


def ml(mask):
    return pytest.approx(mask.sum() * GRID.voxel_ml)


@pytest.mark.parametrize(("threshold", "level"), [("suv4", 4), ("suv2.5", 2.5), ("41%", 0.41 * 21)])
def test_the_outline_and_its_range_are_those_of_the_threshold(threshold, level):
    pet = 1 + blob((20, 24, 24), 4, 20)
    (lesion,) = at(threshold, pet).lesions
    assert lesion.volume_ml == ml(pet >= level)
    assert (lesion["volume_low_ml"], lesion["volume_high_ml"]) == (ml(pet >= 1.1 * level), ml(pet >= 0.9 * level))
    assert (lesion.trust.level, lesion.trust.expected_dice) == (uqseg.Level.CONFIDENT, None)


def test_41_percent_is_of_each_regions_own_maximum_and_may_reach_past_suv_4():
    hot, mild = 1 + blob((10, 12, 12), 3, 29), 1 + blob((28, 32, 32), 4, 5)
    volumes = [lesion.volume_ml for lesion in at("41%", np.maximum(hot, mild)).lesions]
    assert volumes == [ml(mild >= 0.41 * 6), ml(hot >= 0.41 * 30)]


def test_41_percent_does_not_flood_the_organ_around_a_faint_lesion():
    pet = 2.5 + blob((20, 24, 24), 5, 2.5)
    (lesion,) = at("41%", pet).lesions
    assert lesion.volume_ml == ml(pet >= 4)
    assert "runs into its surroundings" in lesion.trust.reason


def test_3_ml_is_a_lesion_and_less_is_possibly_missed():
    pet = np.ones((20, 30, 30), np.float32)
    pet[2:5, 2:12, 2:12], pet[10:13, 2:12, 2:12], pet[10, 2, 2] = 4, 8, 1
    volume = uqseg.Volume(pet, uqseg.Grid.axial(pet.shape, (2.5, 2, 2)), "user")
    review = uqseg.Review(uqseg.measure(pet=volume, threshold="suv4", keep_flagged=True))
    assert [each.volume_ml for each in (*review.lesions, *review.candidates)] == pytest.approx([3, 2.99])
    assert (review.lesions[0].trust.level, review.totals.intervals["volume_ml"][0]) == (uqseg.Level.DOUBTFUL, 0)
    review.add_missed(1)
    assert review.totals.volume_ml == pytest.approx(5.99)


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from(["suv4", "suv2.5", "41%"]))
def test_no_region_is_dropped_and_no_voxel_counts_twice(seed, threshold):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID.shape), 2.5)
    pet = np.exp(0.7 * noise / noise.std()).astype(np.float32)
    result, hot = at(threshold, pet), pet >= threshold_named(threshold).suv
    voxels = np.concatenate([region.voxels for region in (*result.lesions, *result.candidates)])
    assert len(np.unique(voxels, axis=0)) == len(voxels)
    assert (
        len(result.lesions) + len(result.candidates) == ndimage.label(hot, ndimage.generate_binary_structure(3, 2))[1]
    )
    assert threshold == "41%" or len(voxels) == hot.sum()
    low, high = result.totals.intervals["volume_ml"]
    assert low <= result.totals.volume_ml <= high


@pytest.mark.parametrize(
    ("typed", "name"), [("SUV 4", "suv4"), ("4.0", "suv4"), ("SUV 2,5", "suv2.5"), ("0.41", "41%"), ("41.00%", "41%")]
)
def test_a_threshold_as_people_type_it(typed, name):
    assert threshold_named(typed).name == name


def test_a_threshold_needs_the_pets_units(cli, scan_files, tmp_path):
    ran = cli("measure", **scan_files, threshold="suv4", out=tmp_path)
    assert (ran.status, "--pet-units suv" in ran.err) == (2, True)
