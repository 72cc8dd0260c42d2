"""Choosing the scan and the model, and running."""

import sys
from dataclasses import replace

import pytest
import slicer

import toys
from driver import MODULES, view_centre
from loopback import serving, zipped
from steps import layers, outside, run, use_model
from uqseg.model.catalogue import CATALOGUE
from UQSegmentationLib.scene import environment, views
from UQSegmentationLib.scene.frame import WORLD, is_suv


def start_long_run(desktop, panel):
    ui = panel.ui
    for selector, volume in zip((ui.ctSelector, ui.petSelector), toys.toy_scan(shape=(96, 96, 96)), strict=True):
        selector.setCurrentNode(WORLD.add_volume(volume, "large"))
    ui.advancedSection.collapsed = False
    desktop.choose(ui.methodCombo, "dropout")
    ui.dropoutPassesSpin.value = 500
    desktop.click(ui.runButton)
    desktop.wait_until(lambda: "Segmenting" in ui.statusLabel.text or "Dropout" in ui.statusLabel.text)


def run_again_on_the_small_scan(desktop, panel, nodes):
    desktop.messages.clear()
    desktop.choose(panel.ui.methodCombo, "combined")
    panel.ui.ctSelector.setCurrentNode(nodes["ct"])
    panel.ui.petSelector.setCurrentNode(nodes["pet"])
    assert run(desktop, panel).totals["lesion_count"] == 3


def chosen(*selectors):
    return [selector.currentNode() and selector.currentNode().GetName() for selector in selectors]


def test_the_sample_data_is_a_phantom_that_both_panels_pick(desktop):
    desktop.load_sample("Phantom PET-CT")
    ui = desktop.select("UQSegmentation").ui
    desktop.wait_until(lambda: "A run should take about" in ui.deviceLabel.text)
    assert "is used because" in ui.deviceLabel.text or "works" in ui.deviceLabel.text
    assert chosen(ui.ctSelector, ui.petSelector) == ["Phantom CT", "Phantom PET"]
    assert desktop.is_in_view(ui.runButton)
    assert ui.runButton.enabled
    assert "not for patients" in ui.modelLabel.text
    ui = desktop.select("UQActiveLearning").ui
    assert chosen(ui.volumeSelector, ui.secondSelector) == ["Phantom PET", "Phantom CT"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["ct", "pet"], ["ct", "pet"]),
        (["SUV", "CTres"], ["CTres", "SUV"]),
        (["STS_001_0001", "STS_001_0000"], ["STS_001_0000", "STS_001_0001"]),
        (["PET-CT_pet", "PET-CT_ct"], ["PET-CT_ct", "PET-CT_pet"]),
        (["Peter", "contract"], [None, None]),
    ],
)
def test_scans_loaded_while_the_panel_is_open_are_chosen_by_their_names(desktop, names, expected):
    ui = desktop.select("UQSegmentation").ui
    desktop.settle()
    for name in names:
        WORLD.add_volume(toys.toy_scan()[0], name)
        desktop.settle()
    desktop.wait_until(lambda: chosen(ui.ctSelector, ui.petSelector) == expected, 5)


def test_of_two_cts_only_the_one_on_show_is_chosen(desktop):
    _, second = (WORLD.add_volume(toys.toy_scan()[0], name) for name in ("CT early", "CT late"))
    ui = desktop.select("UQSegmentation").ui
    assert chosen(ui.ctSelector) == [None]
    views.show_layers(second)
    WORLD.add_volume(toys.toy_scan()[1], "PET")
    desktop.wait_until(lambda: chosen(ui.ctSelector, ui.petSelector) == ["CT late", "PET"], 5)


def test_suv_is_shown_only_after_one_confirmation(desktop, panel, nodes):
    nodes["pet"].SetVoxelValueUnits(None)
    for node in (None, nodes["pet"]):
        panel.ui.petSelector.setCurrentNode(node)
    assert "TLG" not in (run(desktop, panel) and panel.ui.totalsLabel.text)
    desktop.open_page(panel.ui.tabs, panel.ui.scanPage)
    desktop.click(panel.ui.suvCheck)
    assert "TLG" in (run(desktop, panel) and panel.ui.totalsLabel.text)
    assert is_suv(nodes["pet"])


def test_the_views_work_during_a_run_and_cancel_answers_at_once(desktop, panel, nodes):
    views.show_layers(nodes["ct"])
    views.centre_on((0, 0, 160))
    start_long_run(desktop, panel)
    assert desktop.is_in_view(panel.ui.progressBar)
    before = view_centre("Red")[2]
    desktop.scroll("Red", 2)
    assert view_centre("Red")[2] > before
    assert panel.runner.busy
    desktop.click(panel.ui.cancelButton)
    desktop.wait_until(lambda: not panel.runner.busy)
    assert (panel.ui.statusLabel.text, desktop.messages, panel.reviews.review) == ("Cancelled.", [], None)
    run_again_on_the_small_scan(desktop, panel, nodes)


def test_a_killed_worker_is_explained_and_the_next_run_works(desktop, panel, nodes):
    start_long_run(desktop, panel)
    environment.shared_worker().process.kill()
    desktop.wait_until(lambda: desktop.messages)
    assert "The worker process stopped" in desktop.messages[0]
    run_again_on_the_small_scan(desktop, panel, nodes)


@pytest.mark.parametrize("event", ["closed", "deleted"])
def test_losing_the_scan_during_a_run_cancels_it(desktop, panel, event):
    start_long_run(desktop, panel)
    desktop.close_scene() if event == "closed" else slicer.mrmlScene.RemoveNode(panel.ui.ctSelector.currentNode())
    desktop.wait_until(lambda: not panel.runner.busy)
    assert "Cancelled" in panel.ui.statusLabel.text
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    desktop.settle()
    assert not panel.ui.runButton.enabled


def test_commissioning_from_the_panel_then_a_flagged_scan(fresh_worker, desktop, panel, tmp_path):
    ui = panel.ui
    run(desktop, panel)
    desktop.open_page(ui.tabs, ui.summaryPage)
    desktop.answers.append(toys.labelled_folder(tmp_path, range(1, 13)) / "images")
    desktop.click(ui.commissionButton)
    desktop.wait_until(lambda: desktop.messages)
    assert "12 scans" in desktop.messages.pop()
    assert "6 scan checks passed, 7 not run" in (run(desktop, panel) and ui.bannerLabel.text)
    for selector, volume in zip((ui.ctSelector, ui.petSelector), toys.toy_scan(noise=0.8), strict=True):
        selector.setCurrentNode(WORLD.add_volume(volume, "<b>noisy"))
    withheld = run(desktop, panel)
    assert ui.bannerLabel.text.startswith("Scan flagged")
    assert not ui.lesionTable.visible
    assert view_centre("Red") == pytest.approx((-12, -2, 162))
    assert layers()[1] is withheld.node.GetNodeReference("strangeness")
    desktop.click(ui.showAnywayButton)
    desktop.settle()
    assert ui.lesionTable.visible
    assert ui.bannerLabel.text.startswith("Scan flagged")


def test_reviewed_scans_become_the_reference_and_teach_the_ranking_with_one_click_each(
    fresh_worker, desktop, panel, model, tmp_path
):
    ui, top = panel.ui, tmp_path / "batch"
    toys.labelled_folder(tmp_path, range(1, 21), blobs=toys.BLOBS[:1])
    outside(
        f"import os; os.environ['UQSEG_HOME'] = {str(tmp_path / 'home')!r}; top = Path({str(top)!r})\n"
        f"for case in uqseg.batch({str(model)!r}, cases=top.parent, out=top, fast=True).cases[1:]:\n"
        "    review = uqseg.open_review(top / case.folder); review.accept(1); review.save()"
    )
    desktop.answers.append(top)
    desktop.click(ui.openCohortButton)
    desktop.wait_until(lambda: panel.reviews.review)
    desktop.settle()
    desktop.press("A")
    desktop.open_page(ui.tabs, ui.summaryPage)
    assert not ui.useReviewedButton.visible
    desktop.open_page(ui.tabs, ui.lesionsPage)
    desktop.click(ui.saveCaseButton)
    desktop.settle()
    desktop.open_page(ui.tabs, ui.summaryPage)
    assert "Range by threshold" in ui.totalsLabel.text
    assert ui.useReviewedButton.text == "Use 20 reviewed scans as the reference"
    desktop.click(ui.useReviewedButton)
    desktop.wait_until(lambda: desktop.messages)
    assert "20 scans of 20 patients" in desktop.messages.pop()
    desktop.settle()
    assert not ui.useReviewedButton.visible
    assert run(desktop, panel).result.check.reference_patients == 20

    desktop.open_page(ui.tabs, ui.summaryPage)
    assert ui.learnReviewsButton.text == "Learn from 20 saved reviews"
    desktop.click(ui.learnReviewsButton)
    desktop.wait_until(lambda: desktop.messages)
    assert "The intervals are 90% intervals, from 20 patients" in desktop.messages.pop()
    desktop.settle()
    assert not ui.learnReviewsButton.visible
    assert "has learnt from 20" in ui.modelLabel.text


def test_a_model_is_checked_when_chosen_and_asked_about_once(fresh_worker, desktop, panel, tmp_path):
    ui, unclear = panel.ui, tmp_path / "unclear"
    use_model(desktop, panel, tmp_path)
    assert "no nnU-Net model" in ui.modelLabel.text
    assert not ui.runButton.enabled
    labels = {"background": 0, "first": 1, "second": 2}
    outside(f"toys.threshold_model(Path({str(unclear)!r}), channels=('CT', 'CT'), labels={labels}, mirror=())")
    use_model(desktop, panel, unclear)
    assert not ui.runButton.enabled
    desktop.click(ui.saveAnswersButton)
    assert "Answer each question" in desktop.messages.pop()
    for number, role in enumerate(("ct", "pet")):
        desktop.choose(ui.rolesBox.layout().itemAt(2 * number + 1).widget(), role)
    ui.labelList.item(1).setCheckState(sys.modules["qt"].Qt.Checked)
    desktop.choose(ui.orientationCombo, "LPS")
    desktop.click(ui.saveAnswersButton)
    assert run(desktop, panel).totals["lesion_count"] == 3
    use_model(desktop, panel, unclear)
    assert not ui.questionBox.visible


def test_a_catalogue_model_is_downloaded_only_after_its_terms(fresh_worker, desktop, panel, model, monkeypatch):
    with serving(zipped(model)) as url:
        monkeypatch.setitem(CATALOGUE, "lyroi", replace(CATALOGUE["lyroi"], url=url))
        for agreed in (False, True):
            desktop.answers.append(agreed)
            desktop.choose(panel.ui.modelCombo, "lyroi")
            desktop.settle()
            assert "CC BY-SA 4.0" in desktop.messages.pop()
            assert CATALOGUE["lyroi"].path.exists() == (panel.ui.modelCombo.currentData == "lyroi") == agreed
    assert run(desktop, panel).totals["lesion_count"] == 3


@pytest.mark.desktop_only
@pytest.mark.parametrize("module", MODULES)
def test_reload_and_test(desktop, module):
    """On the harness, `test_installing` runs these from the layout that CMake makes."""
    desktop.select(module)
    getattr(slicer.util.reloadScriptedModule(module), f"{module}Test")().runTest()
    desktop.widget(module)
    desktop.settle()
    assert "torch" not in sys.modules
