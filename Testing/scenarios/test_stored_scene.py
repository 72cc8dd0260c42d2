"""A scene from each released format opens in the panels, and the work in it can go on."""

import shutil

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
