"""Reading a result and deciding on it."""

import csv
import re
import zipfile

import numpy as np
import pytest
import slicer

import toys
from driver import VIEWS, paint, view, view_centre
from steps import centre, column, export, layers, outside, run, state_of_views, use_model
from uqseg.export.colours import SELECTED
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import WORLD, mark_as_suv


@pytest.fixture
def phantom(desktop):
    """The sample data and the starter model, which finds some dozens of lesions."""
    desktop.load_sample("Phantom PET-CT")
    panel = desktop.select("UQSegmentation")
    panel.ui.advancedSection.collapsed = False
    desktop.choose(panel.ui.presetCombo, "fast")
    run(desktop, panel)
    return panel


def decisions(review):
    return [row["decision"] for row in review.lesions]


def hidden_lesions(review):
    display = review.segmentation.GetDisplayNode()
    return [row["decision"] for row in review.lesions if not display.GetSegmentVisibility(review.segment_id(row["id"]))]


def marks(name="Selected lesion"):
    return [node for node in slicer.util.getNodesByClass("vtkMRMLModelNode") if node.GetName() == name]


def test_a_review_from_the_first_click_to_the_export(desktop, panel, tmp_path):
    ui, review = panel.ui, run(desktop, panel)
    assert ui.bannerLabel.text.startswith("5 scan checks passed, 8 not run")
    doubts = [review.result.table[int(number) - 1]["combined"] for number in column(ui.lesionTable, "No.")]
    assert doubts == sorted(doubts, reverse=True)

    desktop.click_row(ui.lesionTable, 2)
    for name in VIEWS:
        assert view_centre(name) == pytest.approx(centre(review.lesions[2]), abs=0.01)
    desktop.hover("Red", centre(review.lesions[2]))
    desktop.press("A")
    assert ui.lesionTable.currentRow() == 0
    desktop.press("X")
    assert column(ui.lesionTable, "Decision") == ["rejected", "", "accepted"]
    assert f"{review.totals['volume_ml']:.1f} ml" in ui.headlineLabel.text
    assert "1 to decide" in ui.headlineLabel.text
    desktop.press("U")
    assert column(ui.lesionTable, "Decision") == ["", "", "accepted"]
    desktop.press("N")
    assert ui.lesionTable.currentRow() == 1
    desktop.click(ui.rejectButton)

    desktop.open_page(ui.tabs, ui.missedPage)
    desktop.click(ui.addMissedButton)
    assert column(ui.lesionTable, "Trust")[-1] == "added"
    assert ui.missedTable.rowCount == 0

    desktop.open_page(ui.tabs, ui.lesionsPage)
    export(desktop, panel, tmp_path / "export")
    rows = list(csv.DictReader((tmp_path / "export" / "lesions.csv").read_text().splitlines()))
    assert sorted(row["decision"] for row in rows) == ["", "accepted", "accepted", "rejected"]
    desktop.press("U")
    assert "Saved" not in ui.statusLabel.text


def test_a_click_adds_a_missed_lesion_which_can_be_corrected_or_taken_back(desktop, panel, nodes, turned, tmp_path):
    for node in nodes.values():
        node.SetAndObserveTransformNodeID(turned.GetID())
    ui, review = panel.ui, run(desktop, panel)
    before, missed = [dict(row) for row in review.result.table], centre(review.candidates[0])

    def click_at(point):
        view("Red").JumpSliceByCentering(*point)
        shown = state_of_views()
        desktop.click_at("Red", point)
        desktop.settle()
        assert state_of_views() == shown

    desktop.press("C")
    click_at(missed + np.array([500, 0, 0]))
    assert "not on this result's scan" in ui.statusLabel.text
    click_at(centre(review.lesion(2)))
    assert ui.statusLabel.text.startswith("That is lesion 2")
    assert ui.reasonLabel.text.startswith("Lesion 2")
    click_at(missed)  # the button was for one click
    assert review.result.table == before

    desktop.open_page(ui.tabs, ui.missedPage)
    desktop.press("C")
    click_at(missed)
    assert ui.reasonLabel.text == "Lesion 4: Added from the reader's click."
    assert review.result.table[:3] == before
    assert np.linalg.norm(centre(review.lesion(4)) - missed) < 6
    assert review.lesion(4)["suv_max"] == pytest.approx(toys.BLOBS[3][2], abs=0.3)
    assert f"{review.totals['volume_ml']:.1f} ml" in ui.headlineLabel.text

    desktop.click(ui.correctButton)
    correction = desktop.widget("UQActiveLearning").panel.correction
    desktop.settle()
    assert np.array_equal(np.argwhere(correction.mask), review.voxels_of(4))
    desktop.answers.append(True)
    desktop.click(desktop.widget("UQActiveLearning").panel.ui.discardButton)
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.press("U")
    assert panel.reviews.review.result.table == before
    assert panel.reviews.review.segmentation.GetSegmentation().GetNumberOfSegments() == 3


def test_the_keys_do_nothing_in_another_module_or_on_another_page(desktop, panel):
    review = run(desktop, panel)
    desktop.open_page(panel.ui.tabs, panel.ui.summaryPage)
    desktop.press("X")
    desktop.open_page(panel.ui.tabs, panel.ui.lesionsPage)
    desktop.select("Models")
    desktop.hover("Red", centre(review.lesions[0]))
    desktop.press("A")
    assert decisions(review) == [None] * 3
    assert not marks()
    desktop.select("UQSegmentation")
    desktop.press("A")
    assert decisions(review) == ["accepted", None, None]


def test_a_held_key_decides_once(desktop, panel):
    review = run(desktop, panel)
    desktop.hold("X")
    assert decisions(review) == ["rejected", None, None]


def test_a_on_a_possibly_missed_region_adds_it_and_accepts_no_other(desktop, panel):
    review, ui = run(desktop, panel), panel.ui
    desktop.open_page(ui.tabs, ui.missedPage)
    desktop.click_row(ui.missedTable, 0)
    assert view_centre("Red") == pytest.approx(centre(review.result.missed[0]), abs=0.01)
    desktop.press("X")
    desktop.press("A")
    assert [(row["level"] == "added", row["decision"]) for row in review.result.table[2:]] == [
        (False, None),
        (True, "accepted"),
    ]
    assert decisions(review).count(None) == 3
    desktop.press("U")
    assert (len(review.lesions), ui.missedTable.rowCount) == (3, 1)


def scroll_away(desktop, review):
    desktop.lay_out("red")
    desktop.scroll("Red", 6)


def show_no_slices(desktop, review):
    desktop.lay_out("3d")


def hide_the_lesions(desktop, review):
    review.segmentation.SetDisplayVisibility(False)


def show_another_scan(desktop, review):
    views.show_layers(WORLD.add_volume(toys.toy_scan(1)[0], "another patient"))


def pan_away(desktop, review):
    for name in VIEWS:
        view(name).SetSliceOrigin(900, 0, 0)


@pytest.mark.parametrize("hide", [scroll_away, show_no_slices, hide_the_lesions, show_another_scan, pan_away])
def test_a_lesion_out_of_view_is_shown_and_not_decided(desktop, panel, hide):
    review = run(desktop, panel)
    hide(desktop, review)
    desktop.press("X")
    assert decisions(review) == [None] * 3
    assert "out of view" in panel.ui.statusLabel.text
    desktop.press("X")
    assert decisions(review) == ["rejected", None, None]


def test_a_second_click_on_the_row_brings_the_views_back(desktop, panel):
    review = run(desktop, panel)
    desktop.click_row(panel.ui.lesionTable, 1)
    desktop.scroll("Red", 3)
    assert view_centre("Red") != pytest.approx(centre(review.lesions[1]), abs=1)
    desktop.click_row(panel.ui.lesionTable, 1)
    assert view_centre("Red") == pytest.approx(centre(review.lesions[1]), abs=0.01)


def test_the_selected_lesion_is_ringed_and_the_ring_is_not_saved(desktop, panel, tmp_path):
    review = run(desktop, panel)
    for row in (2, 0):
        desktop.click_row(panel.ui.lesionTable, row)
        assert len(marks()) == 2
        for mark in marks():
            assert mark.GetPolyData().GetCenter() == pytest.approx(centre(review.lesions[row]), abs=0.5)
    desktop.save_scene(tmp_path / "scene.mrb")
    desktop.select("Models")
    desktop.close_scene()
    desktop.load_scene(tmp_path / "scene.mrb")
    assert not marks()


@pytest.mark.desktop_only
def test_every_view_shows_the_ring_and_the_lesions_colour(desktop, panel):
    review, manager = run(desktop, panel), slicer.app.layoutManager()
    desktop.click_row(panel.ui.lesionTable, 2)
    colour = np.multiply(review.segmentation.GetSegmentation().GetSegment("Lesion_2").GetColor(), 255)
    assert review.lesions[2]["level"] == review.result.table[1]["level"] == "confident"
    for widget in (*(manager.sliceWidget(name).sliceView() for name in VIEWS), manager.threeDWidget(0).threeDView()):
        pixels = desktop.pixels(widget).astype(int)
        ringed = np.argwhere(np.abs(pixels - np.multiply(SELECTED, 255)).max(-1) < 20)
        assert len(ringed) > 100
        assert (ringed.min(0) + ringed.max(0)) / 2 == pytest.approx(np.array(pixels.shape[:2]) / 2, abs=4)
    middle = pixels[pixels.shape[0] // 2 + 4, pixels.shape[1] // 2 + 4]
    assert middle / middle.max() == pytest.approx(colour / colour.max(), abs=0.15)


def test_a_laptop_shows_the_verdict_eight_rows_the_reason_and_the_buttons(desktop, phantom, tmp_path):
    ui, review, table = phantom.ui, phantom.reviews.review, phantom.ui.lesionTable
    desktop.press("X")
    middle = centre(review.lesions[1])
    paint(review.segmentation, review.segment_id(review.lesions[1]["id"]), lambda at: np.abs(at - middle).max(-1) < 9)
    desktop.wait_until(lambda: "edited" in column(table, "Trust"))
    desktop.press("A")
    review.segmentation.GetDisplayNode().SetSegmentVisibility(review.segment_id(1), False)  # as Slicer may, on loading
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    for measure in ("combined", "mean-probability"):
        desktop.open_page(ui.tabs, ui.summaryPage)
        desktop.choose(ui.measureCombo, measure)
        desktop.open_page(ui.tabs, ui.lesionsPage)
        shown = [place for place in range(table.columnCount) if not table.isColumnHidden(place)]
        assert {"No.", "Trust", "ml", "Decision"} <= {table.horizontalHeaderItem(place).text() for place in shown}
        assert sum(map(table.columnWidth, shown)) <= table.viewport().width
        for place in shown:
            texts = column(table, table.horizontalHeaderItem(place).text())
            assert max(map(table.fontMetrics().horizontalAdvance, texts)) + 7 <= table.columnWidth(place)
    assert hidden_lesions(phantom.reviews.review) == ["rejected"]
    assert {"accepted", "rejected"} <= set(column(table, "Decision"))
    export(desktop, phantom, tmp_path / "export")
    assert table.viewport().height >= 8 * table.rowHeight(0)
    for name in (
        "bannerLabel",
        "lesionTable",
        "reasonLabel",
        "acceptButton",
        "undoButton",
        "exportButton",
        "statusLabel",
    ):
        assert desktop.is_in_view(getattr(ui, name)), name


def test_a_poor_outline_is_named_as_such_and_opens_on_its_weakest_spot(desktop, model):
    for name, volume in toys.ragged_scan().items():
        node = WORLD.add_volume(volume, name.upper())
    mark_as_suv(node)
    panel = desktop.select("UQSegmentation")
    use_model(desktop, panel, model)
    ui, lesion = panel.ui, run(desktop, panel).lesion(1)
    desktop.click_row(ui.lesionTable, column(ui.lesionTable, "No.").index("1"))
    assert column(ui.lesionTable, "Trust")[ui.lesionTable.currentRow()] == "check outline"
    assert all(words in ui.reasonLabel.text for words in ("may need correcting", "Expected Dice", "Members' range"))
    for name in VIEWS:
        assert view_centre(name) == pytest.approx(lesion.trust.weakest_ras_mm, abs=0.01)
    desktop.press("A")
    assert panel.reviews.review.lesion(1).decision == "accepted"


def test_the_table_sorts_by_number_and_not_by_text(desktop, panel):
    run(desktop, panel)
    desktop.click_header(panel.ui.lesionTable, 2)
    volumes = list(map(float, column(panel.ui.lesionTable, "ml")))
    assert volumes == sorted(volumes, reverse=True)
    desktop.click_header(panel.ui.lesionTable, 2)
    assert list(map(float, column(panel.ui.lesionTable, "ml"))) == volumes[::-1]


def test_another_measure_recolours_and_rejecting_many_asks_first(desktop, panel):
    ui, review = panel.ui, run(desktop, panel)
    segment = review.segmentation.GetSegmentation().GetSegment("Lesion_3")
    before = segment.GetColor()
    desktop.open_page(ui.tabs, ui.summaryPage)
    desktop.choose(ui.measureCombo, "entropy")
    assert segment.GetColor() != before
    ui.thresholdSlider.value = 20
    assert ui.rejectBeyondButton.text.startswith("Reject 1 ")
    assert marks("To be rejected")[1].GetPolyData().GetCenter() == pytest.approx(centre(review.result.table[2]), abs=1)
    for agreed in (False, True):
        desktop.answers.append(agreed)
        desktop.click(ui.rejectBeyondButton)
        assert desktop.messages.pop().endswith("3")
        assert review.totals["lesion_count"] == 3 - agreed
    desktop.click(ui.overlayCheck)
    assert layers()[1] is review.uncertainty


def test_the_sliders_preview_is_not_saved(desktop, panel, tmp_path):
    run(desktop, panel)
    desktop.open_page(panel.ui.tabs, panel.ui.summaryPage)
    panel.ui.thresholdSlider.value = 0
    assert panel.ui.rejectBeyondButton.text.startswith("Reject 3 ")
    desktop.save_scene(tmp_path / "scene.mrb")
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        text = bundle.read(next(name for name in bundle.namelist() if name.endswith(".mrml"))).decode()
    assert set(re.findall(r"Opacity3D:([\d.]+)", text)) == {"1"}
    assert "To be rejected" not in text
    assert "<Model" not in text


def test_the_segment_editor_opens_on_the_selected_lesion_and_the_totals_follow_it(desktop, panel):
    review, ui = run(desktop, panel), panel.ui
    desktop.click_row(ui.lesionTable, 0)
    row, before = dict(review.lesions[0]), ui.headlineLabel.text
    assert row["id"] != 1
    desktop.select("SegmentEditor")
    settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert (settings.GetSegmentationNode(), settings.GetSelectedSegmentID()) == (
        review.segmentation,
        review.segment_id(row["id"]),
    )
    assert [node.GetName() for node in layers()[:2]] == ["CT", "PET"]
    desktop.paint_in_segment_editor("Red", centre(row), centre(row) + np.array([25, 0, 0]))
    desktop.select("UQSegmentation")
    assert review.result.table[row["id"] - 1]["volume_ml"] > row["volume_ml"]
    assert ui.headlineLabel.text != before
    assert column(ui.lesionTable, "Trust")[0] == "edited"


def test_a_second_run_keeps_the_first_review_and_the_loaded_model(desktop, panel, nodes, turned):
    first = run(desktop, panel)
    desktop.press("X")
    process = desktop.widget("UQSegmentation").logic.worker.process
    for node in nodes.values():
        node.SetAndObserveTransformNodeID(turned.GetID())
    second = run(desktop, panel)
    assert second.segmentation.GetParentTransformNode() is turned
    desktop.press("A")
    assert (decisions(first)[0], decisions(second)[0], panel.ui.reviewCombo.count) == ("rejected", "accepted", 2)
    assert desktop.widget("UQSegmentation").logic.worker.process is process


def test_stepping_through_a_batch_saves_its_decisions(desktop, panel, model, tmp_path):
    top, ui = tmp_path / "batch", panel.ui
    cases = toys.labelled_folder(tmp_path, (1, 2))
    outside(f"uqseg.batch({str(model)!r}, cases={str(cases)!r}, out={str(top)!r}, pet_units='suv')")
    desktop.answers.append(top)
    desktop.click(ui.openCohortButton)
    desktop.wait_until(lambda: panel.reviews.review)
    assert ui.caseLabel.text.startswith("Case 1 of 2: case")
    desktop.press("X")
    volumes = len(slicer.util.getNodesByClass("vtkMRMLVolumeNode"))
    assert desktop.is_in_view(ui.nextCaseButton)
    desktop.click(ui.nextCaseButton)
    desktop.settle()
    assert len(slicer.util.getNodesByClass("vtkMRMLVolumeNode")) == volumes
    assert hidden_lesions(panel.reviews.review) == []
    assert (top / "lesions.csv").read_text().count("rejected") == 1
    desktop.click(ui.previousCaseButton)
    desktop.settle()
    assert column(ui.lesionTable, "Decision") == ["rejected", "", ""]
    assert hidden_lesions(panel.reviews.review) == ["rejected"]
    assert not desktop.messages


def test_a_lesion_that_changed_in_a_new_run_asks_for_another_look(desktop, panel, model, tmp_path):
    top, ui = tmp_path / "batch", panel.ui
    run = f"uqseg.batch({str(model)!r}, cases={str(tmp_path / 'images')!r}, out={str(top)!r}, pet_units='suv')"
    toys.labelled_folder(tmp_path, (1,))
    decide = f"review = uqseg.open_review({str(top / 'cases' / 'case1')!r}, reader='AB'); review.accept(1, 2, 3)"
    outside(f"{run}; {decide}; review.save()")
    toys.labelled_folder(tmp_path, (1,), blobs=[toys.BLOBS[0], (toys.BLOBS[1][0], 3.6, 7), *toys.BLOBS[2:]])
    outside(run)
    desktop.answers.append(top)
    desktop.click(ui.openCohortButton)
    desktop.wait_until(lambda: panel.reviews.review)
    desktop.settle()
    assert sorted(column(ui.lesionTable, "Decision")) == ["accepted", "accepted", "look again"]
    assert "1 to decide" in ui.headlineLabel.text
    assert "AB accepted a different lesion here" in ui.reasonLabel.text
    desktop.press("A")
    assert "All decided" in ui.headlineLabel.text
