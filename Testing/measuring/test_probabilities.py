"""Other networks' probabilities."""

import json
import shutil

import nibabel
import numpy as np
import pytest
from scipy.special import expit

import nnunet_peer
import toys
import uqseg

LABELS = {"background": 0, "liver": 1, "tumour": 2}


@pytest.fixture(scope="module")
def saved(tmp_path_factory, scan_files):
    """By nnU-Net itself, for each fold and for both."""
    top = tmp_path_factory.mktemp("saved")
    model = toys.threshold_model(top / "model", labels=LABELS)
    for name, folds in {"both": [0, 1], "0": [0], "1": [1]}.items():
        nnunet_peer.save_probabilities(nnunet_peer.predictor(model, folds), scan_files.values(), top / name)
    return top


def outlines(result):
    return [lesion.outline for lesion in result.lesions]


def test_nnunets_saved_probabilities_give_the_lesions_of_segment(saved, scan_files, cli, tmp_path):
    expected = uqseg.segment(saved / "model", **scan_files, pet_units="suv")
    assert (
        cli("measure", **scan_files, pet_units="suv", probability=saved / "both" / "case.npz", out=tmp_path).status == 0
    )
    result = uqseg.load_result(tmp_path)
    assert outlines(result) == outlines(expected) != []
    assert [row["entropy"] for row in result.table] == pytest.approx(
        [row["entropy"] for row in expected.table], abs=0.01
    )
    assert (result.lesions[0].class_name, result.totals.interval_basis) == ("tumour", uqseg.IntervalBasis.THRESHOLDS)
    assert (
        outlines(uqseg.measure(**scan_files, probability=tmp_path / "probability_percent.nii.gz"))[0]
        == outlines(result)[0]
    )


def test_several_maps_are_members(saved, scan_files):
    files = [saved / fold / "case.npz" for fold in "01"]
    result = uqseg.measure(**scan_files, probability=files, method="ensemble")
    each = np.array([np.load(file)["probabilities"][2] for file in files])
    assert np.allclose(result.maps["uncertainty"].array, each.std(0), atol=1e-3)
    assert np.array_equal(result.lesion_ids.array > 0, each.mean(0) > 0.5)
    assert result.totals.interval_basis is uqseg.IntervalBasis.MEMBERS
    with pytest.raises(uqseg.InputError, match="cannot be used on these outlines"):
        uqseg.measure(**scan_files, probability=files[0], method="ensemble")


def test_a_lone_npz_needs_its_classes_said_and_its_scans_shape(saved, scan, scan_files, tmp_path):
    file = shutil.copy(saved / "both" / "case.npz", tmp_path)
    with pytest.raises(uqseg.InputError, match="--lesion-labels"):
        uqseg.measure(**scan_files, probability=file)
    assert len(uqseg.measure(**scan_files, probability=file, lesion_labels=[2]).lesions) == 3
    with pytest.raises(uqseg.InputError, match="does not fit the scan"):
        uqseg.measure(pet=toys.toy_scan(shape=(30, 32, 32))[1], probability=file, lesion_labels=[2])


def test_an_npz_of_a_reader_that_reorients_is_turned_back(scan_files, tmp_path):
    model = toys.threshold_model(tmp_path / "model", folds=[0])
    plans = json.loads((model / "plans.json").read_text())
    (model / "plans.json").write_text(json.dumps(plans | {"image_reader_writer": "NibabelIOWithReorient"}))
    nnunet_peer.save_probabilities(nnunet_peer.predictor(model, [0]), scan_files.values(), tmp_path / "out")
    result = uqseg.measure(**scan_files, probability=tmp_path / "out" / "case.npz")
    assert np.array_equal(result.lesion_ids.array > 0, uqseg.read_volume(tmp_path / "out" / "case.nii.gz").array)


def test_a_map_as_a_volume_or_with_its_classes_on_a_fourth_axis(scan, tmp_path):
    pet = scan["pet"]
    chance = expit(3 * (pet.array - 4))
    nibabel.Nifti1Image(np.stack([1 - chance.T, chance.T], -1), pet.grid.ijk_to_ras).to_filename(tmp_path / "p.nii.gz")
    one, other = (
        uqseg.measure(**scan, probability=each) for each in (uqseg.Volume(chance, pet.grid), tmp_path / "p.nii.gz")
    )
    assert one.table == other.table
    assert np.array_equal(one.lesion_ids.array > 0, chance > 0.5)
    assert one.lesions[0].trust.uncertainty < one.lesions[2].trust.uncertainty
    for wrong, words in ((pet.array - 4, "values run from"), (chance * np.nan, "NaN")):
        with pytest.raises(uqseg.InputError, match=words):
            uqseg.measure(**scan, probability=uqseg.Volume(wrong, pet.grid))
