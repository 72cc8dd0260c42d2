"""A scene from each released format opens in the panels, and the work in it can go on."""

import shutil

import numpy as np
import pytest

from shared_data import ROOT
from steps import column, confirm, layers


def test_version_1_with_a_review_and_a_correction_under_way(desktop, tmp_path):
    desktop.load_scene(shutil.copy(ROOT / "Testing" / "stored" / "version_1" / "scene.mrb", tmp_path))
    ui = desktop.select("UQSegmentation").ui
    assert sorted(column(ui.lesionTable, "Decision")) == ["", "accepted", "rejected"]
    assert "28.9 ml" in ui.headlineLabel.text
    panel = desktop.select("UQActiveLearning")
    correction = panel.correction
    assert (correction.slices, correction.mask.sum()) == (1, 147)
    desktop.press("K")
    desktop.settle()
    confirm(desktop)
    assert correction.slices == 2
    assert correction.mask.sum() == pytest.approx(147, abs=15)
    desktop.click(panel.ui.applyButton)
    assert all(layers()[:2])


@pytest.mark.parametrize("version", ["version_1", "version_2"])
def test_a_review_with_edited_added_and_drawn_lesions(desktop, tmp_path, version):
    desktop.load_scene(shutil.copy(ROOT / "Testing" / "stored" / version / "reviewed_scene.mrb", tmp_path))
    ui = desktop.select("UQSegmentation").ui
    assert sorted(column(ui.lesionTable, "Decision")) == ["", "accepted", "accepted", "accepted", "rejected"]
    assert "36.0 ml" in ui.headlineLabel.text


def test_a_correction_of_version_1_with_strokes_on_an_oblique_question(desktop, tmp_path):
    panel = desktop.select("UQActiveLearning")
    desktop.load_scene(shutil.copy(ROOT / "Testing" / "stored" / "version_1" / "oblique_correction.mrb", tmp_path))
    desktop.wait_until(lambda: panel.correction)
    correction, question, mask = panel.correction, panel.correction.question, panel.correction.mask
    assert (correction.slices, len(correction.history), mask.sum(), question.is_oblique) == (2, 2, 1424, True)
    assert "cannot be estimated" in panel.ui.errorLabel.text  # its estimate had no range
    correction.add_click((12, 12, 29))
    correction.solve()
    desktop.save_and_reopen(tmp_path / "again.mrb")
    desktop.wait_until(lambda: panel.correction)
    assert '"format_version": 2' in panel.correction.node.GetParameter("state")
    assert (panel.correction.question, len(panel.correction.marks)) == (question, 1)
    strokes = mask & (np.linalg.norm(np.indices(mask.shape).T - (12, 12, 10), axis=-1).T > 7)
    assert strokes.any() and panel.correction.mask[strokes].all()


def test_a_correction_of_version_2_with_two_structures_marks_and_a_stroke(desktop, tmp_path):
    desktop.load_scene(shutil.copy(ROOT / "Testing" / "stored" / "version_2" / "correction.mrb", tmp_path))
    panel = desktop.select("UQActiveLearning")
    correction = panel.correction
    assert np.bincount(correction.labels.ravel())[1:].tolist() == [1365, 1374]
    assert "Slices confirmed: 1. Clicks: 2.\nleft: About 4%" in panel.ui.errorLabel.text
    desktop.press("U")
    desktop.settle()
    assert [mark.structure for mark in correction.marks] == [2]
    assert (correction.labels[5, 1:4, 37:] == 2).all()
