"""Batches of masks and thresholds; and reviewed batches, back to training and to evaluation."""

import csv
import json
import shutil

import numpy as np
import pytest

import nnunet_peer  # noqa: F401  it sets nnU-Net's folders
import toys
import uqseg
from reader import review_batch


@pytest.fixture
def folder(tmp_path):
    return toys.labelled_folder(tmp_path / "data", range(1, 5))


def listed(folder, *rows):
    lines = [
        f"case{n},images/case{n}_0000.nii.gz,images/case{n}_0001.nii.gz,suv,{row}" for n, row in enumerate(rows, 1)
    ]
    (folder / "cases.csv").write_text("\n".join(["case,ct,pet,pet_units,lesions,threshold,organs", *lines]))
    return folder / "cases.csv"


def test_a_list_mixes_masks_thresholds_and_a_model(cli, model, folder, tmp_path):
    toys.save(uqseg.Volume((toys.organs().array == 5).astype(np.uint8), toys.organs().grid), folder / "liver.nii.gz")
    cases = listed(folder, "labels/case1.nii.gz,,liver.nii.gz", ",SUV 4,", "3,,", "labels/absent.nii.gz,,")
    ran = cli("batch", model=model, cases=cases, out=tmp_path / "out")
    assert (ran.status, "absent.nii.gz" in ran.err) == (2, True)
    rows = {row["case"]: row for row in csv.DictReader((tmp_path / "out" / "cases.csv").read_text().splitlines())}
    assert [(rows[f"case{n}"]["model"], bool(rows[f"case{n}"]["expected_dice"])) for n in (1, 2, 3)] == [
        ("A given mask", False),
        ("SUV 4", False),
        ("Dataset001_Toy", True),
    ]
    assert "liver" in (tmp_path / "out" / "lesions.csv").read_text()
    review = uqseg.open_review(tmp_path / "out" / "cases" / "case1")
    assert review.lesion(review.add(toys.organs().array == 31)).measurements.suv_max > 0  # it finds its scan


def test_a_changed_mask_is_measured_again_and_a_lost_one_loses_nothing(folder, tmp_path):
    given = {"cases": listed(folder, "labels/case1.nii.gz,,", "labels/case2.nii.gz,,"), "out": tmp_path / "out"}
    uqseg.batch(**given)
    mask = uqseg.read_volume(folder / "labels" / "case1.nii.gz")
    toys.save(uqseg.Volume(0 * mask.array, mask.grid), folder / "labels" / "case1.nii.gz")
    again = uqseg.batch(**given)
    assert (again.resumed, sorted(case.totals.lesion_count for case in again.cases)) == (1, [0, 3])
    (folder / "labels" / "case2.nii.gz").unlink()
    assert list(uqseg.batch(**given).failures) == ["case2"]
    assert len(uqseg.load_result(tmp_path / "out" / "cases" / "case2").lesions) == 3


def test_a_folder_at_a_threshold(cli, folder, tmp_path):
    assert "--model or a --threshold" in cli("batch", cases=folder, out=tmp_path / "out").err
    assert "4 done" in cli("batch", cases=folder, threshold="41%", pet_units="suv", out=tmp_path / "out").out
    tables = uqseg.evaluate_results(tmp_path / "out", labels=folder / "labels", out=tmp_path / "scores").tables
    assert {row["missed_lesions"] for row in tables["scans"]} == {1}  # the one under SUV 4
    assert "calibration" not in tables


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory, model):
    top = toys.labelled_folder(tmp_path_factory.mktemp("reviewed"), range(1, 5))
    ct = uqseg.read_volume(top / "images" / "case2_0000.nii.gz")
    fine = uqseg.Volume(ct.array.repeat(2, 1)[::-1], uqseg.Grid.axial((32, 64, 32), (4, 2, 4), (-50, -61, 224)))
    toys.save(
        uqseg.Volume(
            fine.array,
            uqseg.Grid(fine.grid.shape, fine.grid.spacing_mm, fine.grid.direction * (-1, 1, 1), fine.grid.origin_mm),
        ),
        top / "images" / "case2_0000.nii.gz",
    )
    batch = uqseg.batch(model, cases=top, pet_units="suv", out=top / "batch")
    review_batch(batch, top / "batch", top / "labels")
    (top / "batch" / "cases" / "case4" / "review.json").unlink()
    return top


def test_the_fully_reviewed_cases_become_a_dataset_that_nnunet_accepts(cli, reviewed, tmp_path):
    from nnunetv2.experiment_planning.verify_dataset_integrity import verify_dataset_integrity

    out = tmp_path / "Dataset501_Toy"
    ran = cli("dataset", reviewed / "batch", out=out)
    assert ("3 of 4 cases" in ran.out, "case4: It is not fully reviewed" in ran.out) == (True, True)
    verify_dataset_integrity(str(out), 1)
    assert json.loads((out / "dataset.json").read_text())["channel_names"] == {"0": "CT", "1": "SUV"}
    result = uqseg.load_result(reviewed / "batch" / "cases" / "case2")
    assert np.array_equal(uqseg.read_volume(out / "labelsTr" / "case2.nii.gz").array, result.lesion_ids.array > 0)
    assert np.array_equal(uqseg.read_volume(out / "imagesTr" / "case2_0000.nii.gz").array, toys.toy_scan(2)[0].array)
    assert "not empty" in cli("dataset", reviewed / "batch", out=out).err


def test_a_batch_with_nothing_reviewed_leaves_no_dataset(reviewed, tmp_path):
    batch = shutil.copytree(reviewed / "batch", tmp_path / "batch", ignore=shutil.ignore_patterns("review.json"))
    with pytest.raises(uqseg.InputError, match="not fully reviewed"):
        uqseg.write_dataset(batch, out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["batch"]


def test_saved_results_score_as_a_new_run_does_and_against_their_reviews(cli, model, reviewed, tmp_path):
    run = uqseg.evaluate(model, scans=reviewed, labels=reviewed / "labels", pet_units="suv").tables
    saved = uqseg.evaluate_results(reviewed / "batch", labels=reviewed / "labels").tables
    for name in ("segmentation", "false_lesions", "levels", "trust", "lesion_coverage", "possibly_missed"):
        assert [pytest.approx(row, nan_ok=True, abs=1e-6) for row in run[name]] == saved[name], name
    assert [row["dice"] > row["dice_before"] for row in saved["after_review"]] == [True] * 3
    assert cli("evaluate", results=reviewed / "batch", out=tmp_path).status == 0
    rows = list(csv.DictReader((tmp_path / "scans.csv").read_text().splitlines()))
    assert [(row["case"], row["false_lesions"]) for row in rows] == [(f"case{n}", "1") for n in (1, 2, 3)]
