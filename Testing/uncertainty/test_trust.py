"""The two questions, and the list of possibly missed regions."""

from dataclasses import replace

import numpy as np
import pytest

import toys
import uqseg
from uqseg import Concern, Level


def test_a_sure_lesion_with_a_poor_outline_is_to_be_corrected_and_says_where(model, scan):
    firm, ragged = (uqseg.segment(model, **each).lesions[0] for each in (scan, toys.ragged_scan()))
    assert (firm.trust.level, firm.trust.concern) == (Level.CONFIDENT, None)
    assert (ragged.trust.level, ragged.trust.concern) == (Level.CHECK, Concern.OUTLINE)
    assert ragged["expected_dice"] < 0.75 < 0.85 < firm["expected_dice"]
    assert ragged.trust.reason.startswith("Its outline may need correcting: ")
    weakest = scan["pet"].grid.to_index(np.multiply(ragged.trust.weakest_ras_mm, (-1, -1, 1))).round().astype(int)
    assert ragged.outline.holds(weakest[None])[0]
    assert weakest[2] >= 19


def test_a_lesions_scores_do_not_depend_on_the_other_lesions(model):
    small, others = toys.BLOBS[2], [((8, 8, 22), 7, 9), toys.BLOBS[1]]
    scans = [dict(zip(("ct", "pet"), toys.toy_scan(blobs=[small, *more]), strict=True)) for more in ([], others)]
    alone, among = (uqseg.segment(model, **each).lesions[-1] for each in scans)
    for column in ("volume_ml", "combined", "expected_dice", "level", "reason", "volume_low_ml", "volume_high_ml"):
        assert among[column] == pytest.approx(alone[column])


def test_a_batch_puts_the_worst_outline_first(model, tmp_path):
    scans = {"a_many": toys.toy_scan(), "b_firm": toys.toy_scan(blobs=toys.BLOBS[:1]), "c": toys.ragged_scan().values()}
    for name, volumes in scans.items():
        for number, volume in enumerate(volumes):
            toys.save(volume, tmp_path / "scans" / f"{name}_000{number}.nii.gz")
    cases = uqseg.batch(model, cases=tmp_path / "scans", out=tmp_path / "out").cases
    assert [case.name for case in cases] == ["c", "a_many", "b_firm"]


def test_a_faint_round_spot_is_listed_and_an_equally_faint_streak_is_not(model):
    ct, pet = toys.toy_scan(blobs=[toys.BLOBS[0], ((22, 22, 22), 1.8, 2.6)], noise=0.1)
    streaked = pet.array.copy()
    streaked[24:26, 6:8, 2:30] += 1.6
    result = uqseg.segment(model, ct=ct, pet=replace(pet, array=streaked), compute_everything=True)
    assert result.candidates[0].support < 0.1
    assert np.abs(result.candidates[0].voxels.mean(0) - 22).max() < 1
    assert not any(len(region.voxels) > 40 for region in result.candidates)


def test_a_large_region_that_nearly_became_a_lesion_is_listed_whatever_its_shape(model):
    ct, pet = toys.toy_scan(blobs=[])
    pet.array[4:8, 2:30, 2:30] = 3.8
    (region,) = uqseg.segment(model, ct=ct, pet=pet).candidates
    assert len(region.voxels) == 4 * 28 * 28
