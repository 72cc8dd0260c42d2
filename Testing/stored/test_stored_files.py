"""Made-up examples of each released format. Never change one: add a folder for a new version, and open both."""

import shutil
from pathlib import Path

import pytest

import toys
import uqseg
from slicer_harness import scene
from UQActiveLearningLib.logic import CorrectionLogic
from uqseg.cohort.index import read_index
from UQSegmentationLib.scene.logic import SegmentationLogic
from UQSegmentationLib.scene.scans import loaded_volumes

EXAMPLES = Path(__file__).parent / "version_1"


def test_model_settings_and_reference(scan):
    result = uqseg.segment(EXAMPLES / "model", **scan)
    assert result.summary["provenance"]["model"]["notice"] == "A toy."
    assert (result.summary["ood"]["status"], result.summary["ood"]["reference_patients"]) == ("in-distribution", 8)
    stored = uqseg.load_result(EXAMPLES / "batch" / "cases" / "case0")
    assert result.summary["ood"]["score"] == pytest.approx(stored.summary["ood"]["score"], rel=0.01)
    noisy = dict(zip(scan, toys.toy_scan(noise=0.8), strict=True))
    assert uqseg.segment(EXAMPLES / "model", **noisy).withheld


def test_a_batch_and_its_result(tmp_path):
    (case,) = read_index(EXAMPLES / "batch")
    assert (case["case"], case["status"], case["lesion_count"]) == ("case0", "done", 3)
    result = uqseg.load_result(EXAMPLES / "batch" / case["folder"])
    assert [row["volume_ml"] for row in result.table] == pytest.approx([19.52, 9.408, 2.112])
    assert (result.lesions.array > 0).sum() == 485
    assert len(result.missed) == 1
    result.save(tmp_path)
    assert uqseg.load_result(tmp_path).table == result.table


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
