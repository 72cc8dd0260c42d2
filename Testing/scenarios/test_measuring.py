"""Reviewing without a model: thresholds, the scene's segmentations, and organs."""

import json
import shutil

import numpy as np
import pytest
import slicer

import toys
import uqseg
from shared_data import DATA, needs_shared
from steps import column, export, run
from uqseg.export.segments import Segment
from UQSegmentationLib.scene.frame import WORLD
from UQSegmentationLib.scene.labelmaps import LABELMAP, SURFACE, add_segments, new_segmentation, read_segments


def segmentation(name, grid, masks):
    node = new_segmentation(WORLD, grid, name)
    segments = [Segment(f"s{n}", title, n, (1, 0, 0), {}) for n, title in enumerate(masks, 1)]
    add_segments(node, WORLD, grid, segments, list(map(np.argwhere, masks.values())), surfaces=False)
    return node


def review_given(desktop, panel, node):
    desktop.open_page(panel.ui.tabs, panel.ui.scanPage)
    desktop.settle()
    desktop.choose(panel.ui.givenCombo, node.GetID())
    desktop.click(panel.ui.reviewGivenButton)
    desktop.settle()
    return panel.reviews.review


def offered(combo):
    return {combo.itemData(at): combo.itemText(at) for at in range(combo.count)}


@needs_shared
def test_a_real_chest_goes_from_a_threshold_to_a_reviewed_total(desktop, tmp_path):
    files = {"ct": DATA / "chest_petct" / "ct.nii.gz", "pet": DATA / "chest_petct" / "pet_suv.nii.gz"}
    for role, file in files.items():
        WORLD.add_volume(uqseg.read_volume(file), role.upper())
    panel = desktop.select("UQSegmentation")
    desktop.settle()
    ui = panel.ui
    assert ui.modelCombo.currentData == "<suv4>"
    desktop.click(ui.runButton)
    assert "tick the box" in desktop.messages.pop()
    desktop.click(ui.suvCheck)
    review = run(desktop, panel)
    assert (review.totals.lesion_count, review.totals.volume_ml) == (7, pytest.approx(116.757, abs=1e-3))
    for _ in range(7):  # the lung mass is the largest
        desktop.press("A" if ui.lesionTable.item(ui.lesionTable.currentRow(), 0).text() == "1" else "X")
    assert "62.9 ml" in ui.headlineLabel.text
    assert "All decided" in ui.headlineLabel.text
    export(desktop, panel, tmp_path / "out")
    assert json.loads((tmp_path / "out" / "result.json").read_text())["totals"]["volume_ml"] == pytest.approx(
        62.941, abs=1e-3
    )


def test_the_models_on_offer_suit_the_scan(desktop, nodes):
    ui = desktop.select("UQSegmentation").ui
    desktop.settle()
    assert "3.6 GB" in offered(ui.modelCombo)["autopet3-winner"]
    ui.petSelector.setCurrentNode(None)
    desktop.settle()
    assert {"total-liver-lesions", "starter"} <= offered(ui.modelCombo).keys()
    assert not {"autopet3", "lion-fdg", "<suv4>", "total-organs"} & offered(ui.modelCombo).keys()


def test_a_segmentation_is_reviewed_as_it_is_shown_and_stays_as_it_was(desktop, nodes, tmp_path):
    pet = toys.toy_scan()[1]
    masks = {"GTV": pet.array > 6, "Notes": (pet.array > 4.2) & (pet.array <= 6)}
    node = segmentation("Colleague", pet.grid, masks)
    node.GetDisplayNode().SetSegmentVisibility("s2", False)
    panel = desktop.select("UQSegmentation")
    review = review_given(desktop, panel, node)
    assert not desktop.messages
    assert np.array_equal(review.result.lesion_ids.array > 0, masks["GTV"])
    assert "no trust level" in panel.ui.legendLabel.text
    assert list(offered(panel.ui.givenCombo).values()) == ["Colleague"]
    desktop.press("X")
    assert np.array_equal(read_segments(node, WORLD, pet.grid)["s1"], np.argwhere(masks["GTV"]))
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.settle()
    assert column(panel.ui.lesionTable, "Decision") == ["rejected", ""]
    export(desktop, panel, tmp_path / "out")


def test_a_segmentation_of_surfaces_is_filled_and_one_of_another_scan_is_refused(desktop, nodes, turned):
    pet = toys.toy_scan()[1]
    node = segmentation("Contours", pet.grid, {"GTV": pet.array > 8})
    node.GetSegmentation().SetConversionParameter("Smoothing factor", "0")
    node.GetSegmentation().CreateRepresentation(SURFACE)
    node.GetSegmentation().SetSourceRepresentationName(SURFACE)
    panel = desktop.select("UQSegmentation")
    assert review_given(desktop, panel, node).totals.volume_ml == pytest.approx((pet.array > 8).sum() * 0.064, rel=0.1)
    assert not node.GetSegmentation().ContainsRepresentation(LABELMAP)
    other = segmentation("Other", uqseg.Grid.axial((32, 32, 32), (4, 4, 4), (500, 0, 0)), {"GTV": pet.array > 8})
    review_given(desktop, panel, other)
    assert "does not fit the scan" in desktop.messages.pop()


def test_an_organs_lesions_are_rejected_at_once(desktop, nodes, tmp_path):
    organs = toys.organs()
    node = segmentation("Organs", organs.grid, {name: organs.array == n for n, name in toys.ORGANS.items()})
    panel = desktop.select("UQSegmentation")
    desktop.settle()
    ui = panel.ui
    desktop.choose(ui.organsCombo, node.GetID())
    review = run(desktop, panel)
    assert column(ui.lesionTable, "Organ") == ["kidney", "liver"]
    assert "Lesion 2 (kidney, left): It lies in the kidney" in ui.reasonLabel.text
    desktop.open_page(ui.tabs, ui.summaryPage)
    assert ui.organCombo.currentData == "kidney"
    desktop.answers.append(True)
    desktop.click(ui.rejectOrganButton)
    desktop.messages.clear()
    assert [row.organ for row in review.result.organ_totals] == ["liver"]
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.settle()
    review = panel.reviews.review
    assert review.lesion(review.add(organs.array == 31))["site"] == "vertebra L1"
    assert ui.organsCombo.currentData in ("", node.GetID())


def test_a_flagged_threshold_can_be_shown_anyway(desktop, nodes):
    slicer.util.updateVolumeFromArray(nodes["pet"], np.minimum(toys.toy_scan(noise=0.3)[1].array, 6.5))
    logic = desktop.select("UQSegmentation").run._logic
    organs = segmentation("Organs", toys.organs().grid, {"liver": toys.organs().array == 5})
    review = logic.measure(**nodes, threshold="suv4", organs=organs)
    assert logic.startAnyway(review).wait().result.organ_totals[0].organ == "liver"


def test_a_zip_of_several_configurations_offers_each(desktop, panel, model, tmp_path):
    for name in ("2d", "3d_fullres"):
        shutil.copytree(model, tmp_path / "export" / f"trainer__plans__{name}")
    desktop.answers.append(shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export"))
    desktop.choose(panel.ui.modelCombo, "<zip>")
    desktop.wait_until(lambda: desktop.messages)
    assert "2 trained configurations" in desktop.messages.pop()
    desktop.choose(panel.ui.modelCombo, next(value for value in offered(panel.ui.modelCombo) if "3d_fullres" in value))
    assert run(desktop, panel).totals.lesion_count == 3
