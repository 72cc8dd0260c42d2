"""A correction by clicks and scribbles, of one structure or several."""

import numpy as np
import pytest
import slicer

import uqseg
from driver import view, view_centre
from steps import asked_view, confirm, state_of_views
from uqseg.export.colours import SELECTED, TO_BE_REJECTED
from UQSegmentationLib.scene.frame import WORLD

GRID = uqseg.Grid.axial((36, 40, 56), (2, 2, 2), (-56, -40, 0))
RAS = GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1)) * (-1, -1, 1)
RIGHT, LEFT, BESIDE, BEYOND = np.array([(24, 0, 36), (-24, 0, 36), (24, 30, 36), (90, 0, 36)])
BALLS = [np.linalg.norm(RAS - middle, axis=-1) < 15 for middle in (RIGHT, LEFT)]


def voxel_at(point_ras):
    return tuple(GRID.to_index(point_ras * (-1, -1, 1)).round().astype(int).tolist())


def dice(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


def signs():
    """By name, the colour and middle of each kind of mark that the views show."""
    models = [node for node in slicer.util.getNodesByClass("vtkMRMLModelNode") if node.GetName().startswith("Clicks")]
    return {
        node.GetName(): (node.GetDisplayNode().GetColor(), np.round(node.GetPolyData().GetCenter()).tolist())
        for node in models
    }


def segment_of(target, segment_id, volume):
    return slicer.util.arrayFromSegmentBinaryLabelmap(target, segment_id, volume) > 0


@pytest.fixture
def volume(desktop):
    image = 200 * (BALLS[0] | BALLS[1]) + np.random.default_rng(0).normal(0, 5, GRID.shape)
    return WORLD.add_volume(uqseg.Volume(image, GRID), "CT")


@pytest.fixture
def panel(desktop, volume):
    return desktop.select("UQActiveLearning")


def start(desktop, panel):
    desktop.click(panel.ui.startButton)
    desktop.settle()
    view("Red").JumpSliceByCentering(0, 0, 36)
    return panel.correction


def click(desktop, key, point):
    """With the tool that is in hand, if no key is given."""
    if key:
        desktop.press(key)
    desktop.click_at("Red", point)
    desktop.settle()
    assert not desktop.messages


def test_one_click_fills_the_volume_and_moves_no_view(desktop, panel, tmp_path):
    ui, correction = panel.ui, start(desktop, panel)
    before = state_of_views()
    assert "cannot be estimated" in ui.errorLabel.text
    click(desktop, "O", BESIDE)
    assert not correction.mask.any()
    assert "cannot be estimated" in ui.errorLabel.text
    click(desktop, "I", BEYOND)
    assert "not on the scan" in ui.statusLabel.text
    click(desktop, None, RIGHT)
    mask = correction.mask
    assert dice(mask, BALLS[0]) > 0.6
    assert "Clicks: 2. Anything from" in ui.errorLabel.text
    assert state_of_views() == before
    shown = {"Clicks inside": (SELECTED, RIGHT.tolist()), "Clicks outside": (TO_BE_REJECTED, BESIDE.tolist())}
    assert signs() == shown

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.pump()
    correction = panel.correction
    assert signs() == shown
    assert np.array_equal(correction.mask, mask)
    assert "Clicks: 2. Anything from" in ui.errorLabel.text
    question = correction.question
    view("Red").JumpSliceByCentering(*RIGHT)
    confirm(desktop)  # it only goes there, whatever the views happened to show
    assert (correction.slices, correction.question, ui.statusLabel.text) == (0, question, "")
    assert voxel_at(view_centre(asked_view(panel)))[question.axis] == question.index
    confirm(desktop)
    assert correction.slices == 1
    desktop.click(ui.applyButton)
    assert not signs()


def test_a_scribble_corrects_the_asked_slice_which_is_then_confirmed(desktop, panel):
    correction = start(desktop, panel)
    correction.add_slice(0, 18, BALLS[0][18])
    confirm(desktop)
    question, name, mask = correction.question, asked_view(panel), correction.mask
    before, middle = state_of_views(), view_centre(name)
    right = slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())[:3, 0]
    desktop.press("O")
    desktop.drag(name, middle - 4 * right, middle + 4 * right)
    desktop.settle()
    (scribble,) = correction.marks
    assert len(scribble.voxels) == 5
    assert question.holds(scribble.voxels).all()
    assert not correction.mask[*scribble.voxels.T].any()
    desktop.press("U")
    desktop.settle()
    assert np.array_equal(correction.mask, mask)
    assert not signs()
    click(desktop, "I", view_centre("Red"))
    assert (correction.question, state_of_views()) == (question, before)
    confirm(desktop)
    assert (correction.slices, len(correction.marks)) == (2, 1)


def test_no_click_is_lost_while_it_solves_and_no_stroke_by_a_click(desktop, panel, monkeypatch):
    correction = start(desktop, panel)
    desktop.drag("Red", RIGHT, BESIDE)
    painted = correction.mask
    desktop.press("I")
    with monkeypatch.context() as slow_worker:
        slow_worker.setattr("uqseg.worker.client.Job.poll", lambda job: False)
        for point in (RIGHT, LEFT):
            desktop.click_at("Red", point)
            desktop.wait_until(lambda: panel.runner.busy)
    desktop.settle()
    assert not correction.needs_solving
    assert [count for count, _ in correction.history] == [2]
    assert all(correction.mask[ball].sum() > 20 for ball in (BALLS[0] & ~painted, BALLS[1]))
    assert correction.mask[painted].all()
    for _ in range(2):
        desktop.press("U")
    desktop.settle()
    assert np.array_equal(correction.mask, painted)  # also where the fill had covered the stroke
    assert painted.any()
    confirm(desktop)
    assert correction.slices == 1


def test_several_structures_from_segments_and_from_nothing(desktop, panel, volume, tmp_path):
    ui, target = panel.ui, slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    target.CreateDefaultDisplayNodes()
    core, strip = np.linalg.norm(RAS - RIGHT, axis=-1) < 7, RAS[..., 1] > 30
    for name, mask in (("organ", BALLS[0]), ("left out", strip), ("core", core)):
        target.GetSegmentation().AddEmptySegment(name, name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), target, name, volume)
    width = panel.widget.width
    ui.segmentationSelector.setCurrentNode(target)
    desktop.choose(ui.segmentCombo, "<several>")
    desktop.toggle_row(ui.segmentList, 1)
    desktop.type_into(ui.newNamesEdit, "cyst, ")
    assert desktop.is_in_view(ui.startButton)
    desktop.answers.extend([False, True])
    assert start(desktop, panel) is None
    assert "“organ” and “core” share" in desktop.messages.pop()
    correction = start(desktop, panel)
    desktop.messages.clear()
    assert [structure.name for structure in correction.structures] == ["organ", "core", "cyst"]
    assert len({structure.colour for structure in correction.structures}) == 3
    assert np.array_equal(correction.labels, BALLS[0].astype(int) + core)

    desktop.choose(ui.structureCombo, "2")
    assert "cyst: The error cannot be estimated" in ui.errorLabel.text
    click(desktop, "I", LEFT)
    assert dice(correction.labels == 3, BALLS[1]) > 0.6
    assert f"cyst: {correction.errors[2].describe()}" in ui.errorLabel.text
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.pump()
    correction, rim = panel.correction, LEFT + np.array([0, 8, 0])
    target, volume = map(correction.node.GetNodeReference, ("Target", "Volume"))
    assert (correction.chosen, correction.labels[voxel_at(rim)]) == (3, 3)
    view("Red").JumpSliceByCentering(0, 0, 36)
    ui.brushSlider.value = 1
    desktop.press("S")
    desktop.drag("Red", rim, rim + np.array([0, 6, 0]))
    painted = correction.labels[18]
    assert [painted[voxel_at(point)[1:]] for point in (rim, LEFT)] == [1, 3]  # the brush takes it from the other
    confirm(desktop)
    labels = correction.labels
    assert correction.slices == 1
    assert np.array_equal(labels[18], painted)
    for name in ("promptLabel", "structureCombo", "insideButton", "errorLabel", "applyButton", "plotBox"):
        desktop.wait_until(lambda name=name: desktop.is_in_view(getattr(ui, name)), 5)
    assert panel.widget.width <= width
    desktop.click(ui.applyButton)
    segmentation = target.GetSegmentation()
    for name, mask in (("organ", labels == 1), ("left out", strip), ("core", labels == 2), ("cyst", labels == 3)):
        segment_id = segmentation.GetSegmentIdBySegmentName(name)
        assert mask.any() and np.array_equal(segment_of(target, segment_id, volume), mask), name
        assert target.GetDisplayNode().GetSegmentVisibility(segment_id)


def test_from_the_console(desktop, panel, volume):
    logic = desktop.widget("UQActiveLearning").logic
    for bad in ({"new": "liver"}, {"new": ["a", "a"]}, {"segment_ids": ["absent"]}):
        with pytest.raises(uqseg.InputError):
            logic.start(volume, **bad)
    correction = logic.start(volume, new=["right", "left"])
    for bad in (((0, 0, 56), True, 1), ((0, 0), True, 1), ((0, 0, 0), True, 3)):
        with pytest.raises(uqseg.InputError):
            correction.add_click(*bad[:2], structure=bad[2])
    assert (logic.corrections(), correction.marks) == ([correction], [])
    correction.add_click(voxel_at(RIGHT))
    correction.add_scribble([voxel_at(LEFT), voxel_at(LEFT + 2)], structure=2)
    correction.solve()
    target, segment_ids = correction.apply_all()
    assert all(
        dice(segment_of(target, each, volume), ball) > 0.6 for each, ball in zip(segment_ids, BALLS, strict=True)
    )


@pytest.mark.desktop_only
def test_the_views_show_the_marks_and_a_double_click_maximises_none(desktop, panel):
    correction = start(desktop, panel)
    click(desktop, "O", BESIDE)
    pixels = desktop.pixels(slicer.app.layoutManager().sliceWidget("Red").sliceView()).astype(int)
    assert (np.abs(pixels - np.multiply(TO_BE_REJECTED, 255)).max(-1) < 30).sum() > 20
    desktop.press("I")
    before = state_of_views()
    desktop.double_click_at("Red", RIGHT)
    desktop.settle()
    assert (len(correction.marks), state_of_views()) == (2, before)
