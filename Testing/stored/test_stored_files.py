"""Made-up examples of each released format. Never change one: add a folder for a new version, and open both."""

import json
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest

import toys
import uqseg
from folders import contents
from slicer_harness import scene
from UQActiveLearningLib.scene.logic import CorrectionLogic
from uqseg.calibration.reviewed_lessons import noted_lessons
from uqseg.cohort.index import read_index
from uqseg.export.wording import interval_title
from UQSegmentationLib.scene.logic import SegmentationLogic
from UQSegmentationLib.scene.scans import loaded_volumes

STORED, VERSIONS = Path(__file__).parent, ("version_1", "version_2", "version_3")
EXAMPLES = STORED / "version_1"


def test_model_settings_and_reference(scan):
    result = uqseg.segment(EXAMPLES / "model", **scan)
    assert result.summary["provenance"]["model"]["notice"] == "A toy."
    assert (result.summary["ood"]["status"], result.summary["ood"]["reference_patients"]) == ("in-distribution", 8)
    stored = uqseg.load_result(EXAMPLES / "batch" / "cases" / "case0")
    assert result.summary["ood"]["score"] == pytest.approx(stored.summary["ood"]["score"], rel=0.01)
    noisy = dict(zip(scan, toys.toy_scan(noise=0.8), strict=True))
    assert uqseg.segment(EXAMPLES / "model", **noisy).withheld


def test_the_first_references_weights_still_rank_but_give_no_percentage(scan):
    result = uqseg.segment(EXAMPLES / "model", **scan)
    features = result.lesions[2].trust.features
    stored = {"tta": 11.6, "elongation": 1.58, "log_odds": -0.18, "size": -0.22}
    log_odds = -0.1 - 0.28 * 7.25 + sum(weight * features[name] for name, weight in stored.items())
    assert result.lesions[2]["combined"] == pytest.approx(1 / (1 + np.exp(-log_odds)))
    assert (result.scoring.thresholds.fitted, result.totals.interval_level) == (("normalisation",), None)


def test_a_reference_from_reviews_and_a_lesson(own_home, scan):
    result = uqseg.segment(
        EXAMPLES / "model", **scan, pet_units="suv", reference=STORED / "version_3" / "reference.json"
    )
    stored = uqseg.open_review(STORED / "version_3" / "reviewed_batch" / "cases" / "case0").computed
    assert result.totals.interval_level == stored.totals.interval_level == 0.9
    assert result.totals.intervals["volume_ml"] == pytest.approx(stored.totals.intervals["volume_ml"], rel=0.02)
    (own_home / "lessons" / "digest").mkdir(parents=True)
    shutil.copy(STORED / "version_3" / "lesson.json", own_home / "lessons" / "digest")
    (lesson,) = noted_lessons(["digest"])
    assert [example.verdict.is_false for example in lesson.examples] == [False, False, True]


def test_results_without_a_model_and_the_second_model_settings(scan, tmp_path):
    review = uqseg.open_review(STORED / "version_3" / "threshold_with_organs", **scan)
    assert [(row["site"], row["side"], row["decision"]) for row in review.table] == [
        ("liver", "right", None),
        ("kidney", "left", "rejected"),
    ]
    assert review.lesion(review.add(toys.organs().array == 31))["site"] == "vertebra L1"
    assert uqseg.load_result(STORED / "version_3" / "from_mask").lesions[0].trust.level is uqseg.Level.UNSCORED
    model = shutil.copytree(EXAMPLES / "model", tmp_path / "model")
    shutil.copy(STORED / "version_3" / "uqseg.json", model)
    assert uqseg.load_model(model).settings.crop_to == ("liver",)


def test_an_earlier_range_keeps_its_numbers_loses_its_percentage_and_follows_a_review():
    folder = EXAMPLES / "batch" / "cases" / "case0"
    review, stored = uqseg.open_review(folder), json.loads((folder / "result.json").read_bytes())
    assert review.totals["intervals"] == stored["totals"]["intervals"]
    assert (review.totals.interval_level, interval_title(review.totals)) == (None, "Estimated range")
    review.reject(2, 3)
    assert review.totals["intervals"]["volume_ml"] == [review.lesion(1)[f"volume_{end}_ml"] for end in ("low", "high")]


def test_a_batch_and_its_result(tmp_path):
    (case,) = read_index(EXAMPLES / "batch")
    assert (case.case, case.message) == ("case0", None)
    result = uqseg.load_result(EXAMPLES / "batch" / case.folder)
    assert [row["volume_ml"] for row in result.table] == pytest.approx([19.52, 9.408, 2.112])
    assert (result.lesion_ids.array > 0).sum() == 485
    assert len(result.missed) == 1
    result.save(tmp_path)
    assert uqseg.load_result(tmp_path).table == result.table


DECIDED = [("accepted", False), (None, True), ("rejected", False), ("accepted", False), ("accepted", True)]
"""Of the reviewed examples: a lesion accepted, one edited and one rejected, a missed region added, and one drawn."""


def assert_is_the_reviewed_example(shown):
    assert [(row["decision"], row["edited"]) for row in shown.table] == DECIDED
    assert shown.table[1]["volume_ml"] == pytest.approx(12.608)
    assert [shown.totals[name] for name in ("lesion_count", "volume_ml", "tlg")] == pytest.approx(
        [4, 35.968, 254.332], rel=1e-5
    )


@pytest.fixture(params=VERSIONS)
def reviewed(request, tmp_path):
    """A copy of a batch's reviewed case."""
    return shutil.copytree(STORED / request.param / "reviewed_batch", tmp_path / "out") / "cases" / "case0"


def test_a_reviewed_case_opens_with_every_cell_and_voxel(reviewed):
    before, result = contents(reviewed), uqseg.load_result(reviewed)
    assert_is_the_reviewed_example(result)
    stored = json.loads(before["result.json"])
    for name, rows in (("lesions", result.table), ("possibly_missed", result.missed)):
        for then, now in zip(stored["tables"][name]["rows"], rows, strict=True):
            assert {column: now[column] for column in then} == pytest.approx(then)
    assert np.array_equal(result.lesion_ids.array, uqseg.read_volume(reviewed / "lesions.nii.gz").array)
    assert contents(reviewed) == before


def test_a_review_goes_on_and_the_report_keeps_its_pictures(reviewed):
    pictures = (reviewed / "report.html").read_text().count("data:image/")
    review = uqseg.open_review(reviewed)
    review.accept(3)
    review.save()
    assert uqseg.load_result(reviewed).totals.volume_ml == pytest.approx(35.968 + 2.112)
    assert (reviewed / "report.html").read_text().count("data:image/") >= pictures - 1 > 2  # one shows all lesions
    assert "38.08" in (reviewed.parents[1] / "cases.csv").read_text()


def test_a_reviewed_batch_that_is_run_again_keeps_its_review(reviewed, scan, tmp_path):
    for number, volume in enumerate(scan.values()):
        toys.save(volume, tmp_path / "scans" / f"case0_000{number}.nii.gz")
    uqseg.batch(EXAMPLES / "model", cases=tmp_path / "scans", pet_units="suv", out=tmp_path / "out", also=["kl"])
    assert "kl" in uqseg.load_result(reviewed).columns
    assert_is_the_reviewed_example(uqseg.load_result(reviewed))


def test_a_reviewed_case_refuses_another_scan(reviewed, scan):
    assert uqseg.open_review(reviewed, **scan).read_scan().has_suv
    with pytest.raises(uqseg.InputError, match="The PET is not the one"):
        uqseg.open_review(reviewed, ct=scan["ct"], pet=toys.toy_scan(1)[1])


@pytest.mark.parametrize("version", VERSIONS[:2])
def test_a_result_from_dicom_keeps_its_seg_through_a_review(version, tmp_path):
    folder = shutil.copytree(STORED / version / "from_dicom", tmp_path / "result")
    before = pydicom.dcmread(folder / "lesions.seg.dcm")
    review = uqseg.open_review(folder)
    review.reject(1)
    review.save()
    after = pydicom.dcmread(folder / "lesions.seg.dcm")
    assert (len(after.SegmentSequence), after.PatientID) == (len(before.SegmentSequence) - 1, before.PatientID)
    assert after.ReferencedSeriesSequence[0].SeriesInstanceUID == before.ReferencedSeriesSequence[0].SeriesInstanceUID


@pytest.mark.parametrize("version", VERSIONS)
def test_a_reviewed_scene(version, tmp_path):
    import slicer

    scene.start()
    try:
        file = shutil.copy(STORED / version / "reviewed_scene.mrb", tmp_path)
        assert slicer.mrmlScene.ReadFromMRB(str(file), True)
        (review,) = SegmentationLogic().reviews()
        assert_is_the_reviewed_example(review)
        assert review.computed.lesions[1].volume_ml == pytest.approx(9.408)
        review.accept(3)
        assert review.segmentation.GetDisplayNode().GetSegmentVisibility(review.segment_id(3))
        SegmentationLogic().export(review, tmp_path / "exported")
        assert uqseg.load_result(tmp_path / "exported").table == review.table
    finally:
        scene.clear()


def test_a_scene_with_a_review_and_a_correction_under_way(tmp_path):
    import slicer

    scene.start()
    assert slicer.mrmlScene.ReadFromMRB(str(shutil.copy(EXAMPLES / "scene.mrb", tmp_path)), True)
    try:
        (review,), (correction,) = SegmentationLogic().reviews(), CorrectionLogic().corrections()
        assert [row["decision"] for row in review.result.table] == ["accepted", None, "rejected"]
        assert review.totals["volume_ml"] == pytest.approx(28.928)
        assert (correction.slices, correction.mask.sum(), correction.question.index) == (1, 147, 24)
        assert len(loaded_volumes()) == 2
        correction.skip()
        correction.solve()
        assert correction.mask.sum() == pytest.approx(147, abs=10)
        assert correction.confirm()
        correction.apply()
    finally:
        scene.clear()
