"""Scans from the DICOM module, through to a SEG."""

import csv
import json
import zipfile
from pathlib import Path

import highdicom
import numpy as np
import pytest
import slicer

import toys
import uqseg
from dicom_toys import PATIENT, write_series
from driver import view
from shared_data import DATA, needs_shared
from steps import asked_view, column, confirm, export, outside, run, use_model


def toy_study(folder, change=lambda header: None):
    for number, (volume, modality) in enumerate(zip(toys.toy_scan(), ("CT", "PT"), strict=True), 1):
        write_series(folder, volume, modality, number=number, change=change)
    return folder


def assert_same_numbers(review, folder):
    stored = uqseg.load_result(folder)
    assert len(review.result.table) == len(stored.table) > 0
    for ours, theirs in zip(review.result.table, stored.table, strict=True):
        for name, value in theirs.items():
            assert ours[name] == (pytest.approx(value, rel=1e-4, abs=1e-4) if isinstance(value, float) else value), name
    for name in ("lesion_count", "volume_ml", "tlg", "suv_max", "suv_mean", "dmax_mm"):
        assert review.totals[name] == pytest.approx(stored.summary["totals"][name], rel=1e-5)


def reopen_and_export(desktop, folder, decisions, volume_ml):
    desktop.load_scene(Path(folder, "scene.mrb"))
    panel = desktop.select("UQSegmentation")
    desktop.settle()
    review = panel.reviews.review
    assert column(panel.ui.lesionTable, "Decision") == decisions
    assert review.totals["volume_ml"] == pytest.approx(volume_ml)
    export(desktop, panel, Path(folder, "Prüfung"))
    assert "no DICOM" not in panel.ui.statusLabel.text
    kept = [review.voxels_of(row["id"]) for row in review.result.table if row["decision"] != "rejected"]
    loaded = desktop.load_seg(Path(folder, "Prüfung", "lesions.seg.dcm"), review.grid)
    assert len(loaded) == len(kept) > 0
    assert all(map(np.array_equal, loaded, kept))
    rows = csv.DictReader(Path(folder, "Prüfung", "lesions.csv").read_text("utf-8").splitlines())
    assert sum(float(row["volume_ml"]) for row in rows if row["decision"] != "rejected") == pytest.approx(
        volume_ml, rel=1e-4
    )


@needs_shared
def test_a_real_study_from_the_dicom_module_to_a_seg_after_a_restart(desktop, tmp_path):
    ct, pet = tmp_path / "study" / "ct_crop_dicom", tmp_path / "study" / "pet_bqml_and_rtstruct"
    for folder in (ct, pet):
        zipfile.ZipFile(DATA / "pet_dicom" / f"{folder.name}.zip").extractall(folder)
    words = ["segment", "--model", "starter", "--ct", ct, "--pet", pet, "--out", tmp_path / "command"]
    outside(f"from uqseg.cli.main import main; raise SystemExit(main({list(map(str, words))}))")
    loaded = desktop.load_dicom(tmp_path / "study")
    assert any(node.GetParentTransformNode() for node in loaded), "Slicer no longer adds a transform for this study"
    panel = desktop.select("UQSegmentation")
    desktop.settle()
    desktop.choose(panel.ui.modelCombo, "starter")
    desktop.wait_until(lambda: "A run should take" in panel.ui.deviceLabel.text)
    review = run(desktop, panel)
    assert_same_numbers(review, tmp_path / "command")

    for key in "XA":
        desktop.press(key)
    largest = max(review.lesions, key=lambda row: row["volume_ml"])
    before_ml = largest["volume_ml"]
    desktop.click_row(panel.ui.lesionTable, review.lesions.index(largest))
    desktop.click(panel.ui.correctButton)
    correcting = desktop.widget("UQActiveLearning").panel
    desktop.settle()
    desktop.press("3")
    name = asked_view(correcting)
    to_ras = slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())
    desktop.drag(name, to_ras[:3, 3], to_ras[:3, 3] + 40 * to_ras[:3, 0])
    for _ in range(2):
        confirm(desktop)
    assert correcting.correction.slices == 2
    desktop.click(correcting.ui.applyButton)
    assert review.lesion(largest.id).edited
    assert review.lesion(largest.id).volume_ml != before_ml

    desktop.save_scene(tmp_path / "scene.mrb")
    decisions = column(panel.ui.lesionTable, "Decision")
    assert decisions[:2] == ["rejected", "accepted"]
    desktop.after_restart(reopen_and_export, tmp_path, decisions, review.totals["volume_ml"])


def test_a_dicom_pet_is_converted_once_and_its_patients_name_survives(desktop, model, tmp_path):
    desktop.load_dicom(toy_study(tmp_path / "study"))
    panel = desktop.select("UQSegmentation")
    use_model(desktop, panel, model)
    first = run(desktop, panel)
    assert first.totals["suv_max"] == pytest.approx(toys.toy_scan()[1].array.max(), rel=1e-3)
    assert run(desktop, panel).node.GetNodeReference("pet") is first.node.GetNodeReference("pet")
    export(desktop, panel, tmp_path / "export")
    assert highdicom.seg.segread(tmp_path / "export" / "lesions.seg.dcm").PatientName == PATIENT["PatientName"]


def test_series_of_different_studies_are_not_paired(desktop, tmp_path):
    def other_study(header):
        if header.Modality == "CT":
            header.StudyInstanceUID = "2.25.1"

    desktop.load_dicom(toy_study(tmp_path / "study", other_study))
    ui = desktop.select("UQSegmentation").ui
    assert ui.petSelector.currentNode() is not None
    assert ui.ctSelector.currentNode() is None


@pytest.mark.parametrize(("mishap", "words"), [("moved", "moved or resampled"), ("lost", "no longer at hand")])
def test_an_export_without_a_seg_says_so_and_has_the_rest(desktop, model, turned, tmp_path, mishap, words):
    for node in desktop.load_dicom(toy_study(tmp_path / "study")):
        node.SetAndObserveTransformNodeID(turned.GetID() if mishap == "moved" else None)
    panel = desktop.select("UQSegmentation")
    use_model(desktop, panel, model)
    run(desktop, panel)
    if mishap == "lost":
        (tmp_path / "study").rename(tmp_path / "elsewhere")
    export(desktop, panel, tmp_path / "export")
    assert words in panel.ui.statusLabel.text
    assert desktop.is_in_view(panel.ui.statusLabel)
    files = json.loads((tmp_path / "export" / "result.json").read_text())["files"]
    assert "lesions.csv" in files
    assert "lesions.seg.dcm" not in files


def test_a_ct_of_another_study_is_stopped_until_the_user_says_that_it_is_registered(desktop, model, tmp_path):
    def apart(header):
        header.FrameOfReferenceUID = "2.25.1" if header.Modality == "CT" else "2.25.2"

    desktop.load_dicom(toy_study(tmp_path / "study", apart))
    panel = desktop.select("UQSegmentation")
    use_model(desktop, panel, model)
    ui = panel.ui
    assert run(desktop, panel).result.withheld
    assert "were not scanned together" in ui.bannerLabel.text
    desktop.open_page(ui.tabs, ui.summaryPage)
    desktop.click(ui.checkDetailsCheck)
    assert "Weight and dose: passed." in ui.checkDetailsLabel.text
    desktop.open_page(ui.tabs, ui.scanPage)
    ui.advancedSection.collapsed = False
    desktop.click(ui.registeredCheck)
    assert len(run(desktop, panel).lesions) == 3
