"""A whole correction through the panel, with the truth in the user's place."""

import numpy as np
import pytest
import slicer
from scipy import ndimage
from scipy.spatial.transform import Rotation

import toys
import uqseg
from driver import VIEWS, paint, view, view_centre
from steps import asked_view, confirm, layers, run, state_of_views, use_model
from UQSegmentationLib.scene import environment
from UQSegmentationLib.scene.frame import WORLD

GRID = uqseg.Grid.axial((40, 48, 44), (2.5, 2, 2), (-40, -50, 10))
RAS = GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1)) * (-1, -1, 1)


def is_inside(ras):
    """A leaning egg."""
    x, y, z = np.moveaxis(ras - (-3, 3, 60), -1, 0)
    return ((x - 0.4 * z) / 18) ** 2 + (y / 24) ** 2 + (z / 30) ** 2 < 1


TRUTH = is_inside(RAS)


def dice(mask):
    return 2 * (mask & TRUTH).sum() / (mask.sum() + TRUTH.sum())


@pytest.fixture
def volume(desktop):
    return WORLD.add_volume(uqseg.Volume(25 * TRUTH + np.random.default_rng(0).normal(0, 30, GRID.shape), GRID), "CT")


@pytest.fixture
def panel(desktop, volume):
    return desktop.select("UQActiveLearning")


def correct_view(desktop, panel, name, thickness_mm=1.0):
    """Paint and erase until what the view shows is true."""
    to_ras = slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())
    desktop.hover(name, to_ras[:3, 3])
    for erase in (False, True):

        def stroke(ras, erase=erase):
            return (np.abs((ras - to_ras[:3, 3]) @ to_ras[:3, 2]) < thickness_mm) & (is_inside(ras) != erase)

        paint(panel.tools.editor.segmentationNode(), "Working", stroke, erase=erase)


def stroke(desktop, name, aside_mm=27):
    """With the mouse, beside the structure."""
    right, up, _, middle = slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())[:3].T
    desktop.drag(name, middle + aside_mm * right - 5 * up, middle + aside_mm * right + 5 * up)


def other_view(panel):
    """And not the red one, where the first slice was drawn."""
    return "Green" if asked_view(panel) == "Yellow" else "Yellow"


def draw_first(desktop, panel):
    desktop.click(panel.ui.startButton)
    view("Red").JumpSliceByCentering(0, 0, 60)
    correct_view(desktop, panel, "Red")
    confirm(desktop)
    return panel.correction


def answer(desktop, panel):
    correct_view(desktop, panel, asked_view(panel))
    confirm(desktop)


def test_a_structure_from_one_drawn_slice_to_apply(desktop, panel, volume):
    target = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    target.CreateDefaultDisplayNodes()
    other, overlapping = target.GetSegmentation().AddEmptySegment("other"), RAS[..., 0] > 5
    slicer.util.updateSegmentBinaryLabelmapFromArray(overlapping.astype(np.uint8), target, other, volume)
    panel.ui.segmentationSelector.setCurrentNode(target)
    correction, asked = draw_first(desktop, panel), []
    first = dice(correction.mask)
    for _ in range(4):
        asked.append(correction.question)
        answer(desktop, panel)
    mask = correction.mask
    assert 1 - dice(mask) < min(0.05, (1 - first) / 2)
    assert len(set(asked)) == 4
    assert all(np.array_equal(plane.take(mask), plane.take(TRUTH)) for plane in asked)
    table = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLPlotSeriesNode").GetTableNode()
    assert slicer.util.arrayFromTableColumn(table, "Slices and clicks").tolist() == [1, 2, 3, 4, 5]
    assert np.diff(slicer.util.arrayFromTableColumn(table, "Estimated error, %")[[0, -1]]) < 0
    assert correction.errors[0].describe() in panel.ui.errorLabel.text
    assert "likely" in panel.ui.errorLabel.text
    assert not panel.ui.structureBox.visible
    assert target.GetSegmentation().GetNumberOfSegments() == 1
    desktop.click(panel.ui.applyButton)
    arrays = [
        slicer.util.arrayFromSegmentBinaryLabelmap(target, i, volume) > 0
        for i in target.GetSegmentation().GetSegmentIDs()
    ]
    assert np.array_equal(arrays[0], overlapping)
    assert np.array_equal(arrays[1], mask)
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [target]
    assert panel.ui.startButton.visible


def test_skip_undo_and_a_slice_of_the_users_own_choice(desktop, panel):
    correction = draw_first(desktop, panel)
    skipped, before = correction.question, correction.mask
    desktop.press("K")
    desktop.settle()
    asked = correction.question
    assert asked != skipped
    assert np.array_equal(correction.mask, before)
    view("Red").JumpSliceByCentering(0, 0, 80)
    correct_view(desktop, panel, "Red")
    confirm(desktop)
    assert correction.slices == 2
    assert np.array_equal(correction.mask[28], TRUTH[28])
    desktop.press("U")
    desktop.settle()
    assert np.array_equal(correction.mask, before)
    assert (correction.slices, correction.question.axis, correction.question.index) == (1, 0, 28)
    assert [view(name).GetOrientation() for name in VIEWS] == list(VIEWS.values())
    desktop.scroll("Red", 1)
    assert view_centre("Red")[2] == pytest.approx(80 + 2.5)


def test_strokes_made_while_it_solves_are_kept(desktop, panel):
    correction = draw_first(desktop, panel)
    panel.ui.confirmButton.click()  # and no event until the stroke is made, so the answer cannot come first
    assert panel.runner.busy
    paint(correction.canvas.painted_node, "Working", lambda ras: is_inside(ras) & (np.abs(ras[..., 2] - 85) < 1))
    painted = correction.mask[30] & TRUTH[30]
    desktop.settle()
    assert painted.any()
    assert correction.mask[30][painted].all()


def test_the_work_survives_a_saved_scene_and_a_killed_worker(desktop, panel, tmp_path):
    correction = draw_first(desktop, panel)
    answer(desktop, panel)
    mask, question = correction.mask, correction.question
    environment.shared_worker().process.kill()
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.pump()
    reopened = panel.correction
    assert reopened is not correction
    assert (reopened.slices, reopened.question) == (2, question)
    assert np.array_equal(reopened.mask, mask)
    answer(desktop, panel)
    assert reopened.slices == 3
    assert dice(reopened.mask) > dice(mask)


def test_oblique_slices_are_painted_without_stripes(desktop, panel):
    desktop.click(panel.ui.obliqueCheck)
    correction = draw_first(desktop, panel)
    for _ in range(3):
        plane = correction.question
        assert plane.is_oblique
        # A brush no thicker than a hair would miss most of the scan's own voxels.
        correct_view(desktop, panel, asked_view(panel), thickness_mm=0.05)
        confirm(desktop)
        drawn, true = plane.take(correction.mask), plane.take(TRUTH)
        # The plane's voxels lie up to half a step off it, so the outline may differ, but only by one voxel.
        assert drawn[ndimage.binary_erosion(true, np.ones((3, 3)))].all()
        assert not drawn[~ndimage.binary_dilation(true, np.ones((3, 3)))].any()
    assert dice(correction.mask) > 0.9


def test_the_working_box_can_be_adjusted_and_grows_back_around_the_structure(desktop, panel):
    correction = draw_first(desktop, panel)
    desktop.click(panel.ui.boxCheck)
    box = correction.node.GetNodeReference("Box")
    assert box.GetDisplayVisibility()
    found, mask = box.GetSize(), correction.mask
    stroke(desktop, asked_view(panel))
    assert np.array_equal(correction.mask, mask)
    box.SetSize(20, 20, 20)
    desktop.press("1")
    assert not box.GetDisplayVisibility()
    answer(desktop, panel)
    assert min(box.GetSize()) > 30
    assert np.array_equal(correction.mask[20], TRUTH[20])
    box.SetSize(300, 300, 300)
    answer(desktop, panel)
    assert found != box.GetSize() == (88, 96, 100)


def test_cancel_leaves_an_existing_segment_as_it_was(desktop, panel, volume):
    target = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    target.CreateDefaultDisplayNodes()
    name, rough = target.GetSegmentation().AddEmptySegment("rough"), np.roll(TRUTH, 3, 1)
    slicer.util.updateSegmentBinaryLabelmapFromArray(rough.astype(np.uint8), target, name, volume)
    panel.ui.segmentationSelector.setCurrentNode(target)
    desktop.choose(panel.ui.segmentCombo, name)
    desktop.click(panel.ui.startButton)
    desktop.settle()
    assert np.array_equal(panel.correction.mask, rough)
    for _ in range(2):
        answer(desktop, panel)
    assert dice(panel.correction.mask) > dice(rough) + 0.05
    desktop.answers.append(True)
    desktop.click(panel.ui.discardButton)
    assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(target, name, volume) > 0, rough)
    assert target.GetDisplayNode().GetSegmentVisibility(name)


def test_a_corrected_lesion_returns_to_its_review_with_new_measurements(desktop, model, nodes, turned):
    for node in nodes.values():
        node.SetAndObserveTransformNodeID(turned.GetID())
    first = desktop.select("UQSegmentation")
    use_model(desktop, first, model)
    review = run(desktop, first)
    desktop.click_row(first.ui.lesionTable, [row["id"] for row in review.lesions].index(1))
    before, views_before = [dict(row) for row in review.result.table], state_of_views()
    desktop.click(first.ui.correctButton)
    second = desktop.widget("UQActiveLearning").panel
    desktop.settle()
    assert layers()[:2] == (nodes["ct"], nodes["pet"])
    assert slicer.util.getNode("Doubtful zone").GetPolyData().GetNumberOfPoints()
    assert desktop.selected == "UQActiveLearning"
    assert second.correction.mask.sum() * 0.064 == pytest.approx(before[0]["volume_ml"])
    second.correction.add_slice(0, 10, np.hypot(*(np.indices((32, 32)).T - (12, 10)).T) < 6.5)
    confirm(desktop)
    volume_ml = second.correction.mask.sum() * 0.064
    desktop.click(second.ui.applyButton)
    assert desktop.selected == "UQSegmentation"
    assert second.tools.editor.activeEffect() is None
    assert state_of_views() == views_before
    assert review.result.table[0]["edited"]
    assert review.result.table[0]["volume_ml"] == pytest.approx(volume_ml)
    assert volume_ml > 1.3 * before[0]["volume_ml"]
    assert review.result.table[1:] == before[1:]
    assert f"{review.totals['volume_ml']:.1f} ml" in first.ui.headlineLabel.text


def test_the_editors_undo_does_not_reach_back_past_a_confirmation(desktop, panel):
    correction = draw_first(desktop, panel)
    before = correction.mask
    stroke(desktop, asked_view(panel))
    assert correction.mask.sum() > before.sum()
    desktop.press("Z")
    assert np.array_equal(correction.mask, before)
    desktop.press("Y")
    confirm(desktop)
    solved = correction.mask
    desktop.press("Z")
    assert np.array_equal(correction.mask, solved)
    confirm(desktop)
    assert correction.slices == 3


def test_a_held_key_confirms_once(desktop, panel):
    correction = draw_first(desktop, panel)
    desktop.hold("N")
    desktop.settle()
    assert correction.slices == 2


def test_with_one_view_on_screen_every_question_comes_there(desktop, panel):
    desktop.lay_out("red")
    before, correction, kinds = state_of_views(), draw_first(desktop, panel), set()
    for _ in range(3):
        assert asked_view(panel) == "Red"
        assert view("Red").GetOrientation().lower() in panel.ui.promptLabel.text
        kinds.add(view("Red").GetOrientation())
        answer(desktop, panel)
    assert kinds - {"Axial"}
    assert (correction.slices, dice(correction.mask) > 0.9) == (4, True)
    desktop.click(panel.ui.applyButton)
    assert state_of_views() == before


def hide_the_view(desktop, name):
    desktop.lay_out("3d")


def turn_the_view(desktop, name):
    view(name).SetOrientation(next(each for each in VIEWS.values() if each != VIEWS[name]))


def pan_the_view(desktop, name):
    view(name).SetSliceOrigin(900, 0, 0)


def hide_the_scan(desktop, name):
    slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode").SetBackgroundVolumeID(None)


@pytest.mark.parametrize("hide", [hide_the_view, turn_the_view, pan_the_view, hide_the_scan])
def test_a_slice_out_of_view_is_shown_and_not_confirmed(desktop, panel, hide):
    correction = draw_first(desktop, panel)
    question = correction.question
    hide(desktop, asked_view(panel))
    confirm(desktop)
    assert (correction.slices, correction.question) == (1, question)
    assert "out of view" in panel.ui.statusLabel.text
    confirm(desktop)
    assert correction.slices == 2


def test_a_slice_painted_and_scrolled_past_is_shown_again_before_it_counts(desktop, panel):
    correction = draw_first(desktop, panel)
    name, before = asked_view(panel), correction.mask
    first = view_centre(name)
    stroke(desktop, name)
    desktop.scroll(name, 3)
    stroke(desktop, name)
    painted = correction.mask & ~before
    confirm(desktop)
    assert correction.slices == 2
    assert correction.mask[painted].all()
    assert view(name).GetSliceOffset() == pytest.approx(
        first @ slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())[:3, 2]
    )
    confirm(desktop)
    assert correction.slices == 3


def test_a_stroke_in_another_view_during_an_oblique_question_is_kept_whole(desktop, panel):
    desktop.click(panel.ui.obliqueCheck)
    before_views, correction = state_of_views(), draw_first(desktop, panel)
    assert correction.question.is_oblique
    masks = [correction.mask]
    for name in (other_view(panel), asked_view(panel)):
        stroke(desktop, name)
        masks.append(correction.mask)
    beside = np.argwhere(masks[1] & ~masks[0])
    assert len(beside) > 8
    assert 1 in [len(set(along)) for along in beside.T]
    assert not correction.question.holds(beside).all()
    assert masks[2].sum() > masks[1].sum()
    confirm(desktop)
    assert correction.slices == 3
    assert correction.mask[masks[2] & ~masks[0]].all()
    desktop.click(panel.ui.applyButton)
    assert state_of_views() == before_views


def test_a_click_on_an_oblique_slice_keeps_the_question_and_its_strokes(desktop, panel):
    desktop.click(panel.ui.obliqueCheck)
    correction = draw_first(desktop, panel)
    question, name, before = correction.question, asked_view(panel), correction.mask
    stroke(desktop, name)
    painted, views_before = correction.mask & ~before, state_of_views()
    desktop.press("I")
    desktop.click_at(name, view_centre(name))
    desktop.settle()
    assert (len(correction.marks), correction.question, state_of_views()) == (1, question, views_before)
    assert question.is_oblique and painted.any() and correction.mask[painted].all()
    confirm(desktop)
    assert correction.slices == 2


def test_strokes_on_an_oblique_slice_that_was_scrolled_past_confirm_no_other_slice(desktop, panel):
    desktop.click(panel.ui.obliqueCheck)
    correction = draw_first(desktop, panel)
    question, name = correction.question, asked_view(panel)
    stroke(desktop, name)
    desktop.scroll(name, 4)
    confirm(desktop)
    assert (correction.slices, correction.question) == (1, question)
    confirm(desktop)
    assert correction.slices == 2


@pytest.mark.parametrize("role", ["Volume", "Working", "Uncertainty", "Box"])
def test_deleting_a_node_under_a_correction_breaks_nothing(desktop, panel, role):
    correction = draw_first(desktop, panel)
    slicer.mrmlScene.RemoveNode(correction.node.GetNodeReference(role))
    desktop.settle()
    desktop.press("N")
    desktop.settle()
    assert ["deleted" in message for message in desktop.messages] == [True] * (role in ("Volume", "Working"))
    desktop.answers.append(True)
    desktop.click(panel.ui.discardButton)
    assert panel.ui.startButton.visible


def test_a_tilted_scan_is_painted_on_its_own_slices(desktop, volume, panel):
    tilt = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("x", 12, degrees=True).as_matrix()
    slicer.util.updateTransformMatrixFromArray(tilt, matrix)
    volume.SetAndObserveTransformNodeID(tilt.GetID())
    desktop.click(panel.ui.startButton)
    middle, along = (matrix[:3, :3] @ vector for vector in ((-3, 3, 60), (0, 25, 0)))
    view("Red").JumpSliceByCentering(*middle)
    desktop.drag("Red", middle - along, middle + along)
    assert np.flatnonzero(panel.correction.mask.any((1, 2))).tolist() == [20]
    confirm(desktop)
    assert panel.correction.slices == 1


def test_a_laptop_keeps_the_tools_and_apply_in_view(desktop, panel):
    width = panel.widget.width
    draw_first(desktop, panel)
    answer(desktop, panel)
    for name in ("promptLabel", "paintButton", "confirmButton", "errorLabel", "applyButton", "plotBox"):
        assert desktop.is_in_view(getattr(panel.ui, name)), name
    assert panel.widget.width <= width


@pytest.mark.desktop_only
def test_the_working_box_follows_the_mouse(desktop, panel):
    correction = draw_first(desktop, panel)
    desktop.click(panel.ui.boxCheck)
    box = correction.node.GetNodeReference("Box")
    middle, size, mask = np.array(box.GetCenterWorld()), np.array(box.GetSize()), correction.mask
    view("Red").JumpSliceByCentering(*middle)
    desktop.drag("Red", middle + size * (0.5, 0, 0), middle + size * (0.35, 0, 0))
    assert box.GetSize() == pytest.approx(size * (0.85, 1, 1), rel=0.03)
    assert np.array_equal(correction.mask, mask)


@pytest.mark.desktop_only
def test_an_outline_can_be_drawn_or_traced(desktop, nodes):
    panel = desktop.select("UQActiveLearning")
    desktop.click(panel.ui.startButton)
    lesion = toys.toy_scan()[1].grid.to_lps(toys.BLOBS[0][0]) * (-1, -1, 1)
    view("Red").JumpSliceByCentering(*lesion)
    desktop.press("4")
    desktop.drag("Red", lesion + np.array([16, 0, 0]), lesion + np.array([16, 0, 0]))
    assert panel.correction.mask.any()
    desktop.press("Z")
    assert not panel.correction.mask.any()
    desktop.press("2")
    for corner in ((-18, -18, 0), (18, -18, 0), (18, 18, 0), (-18, 18, 0)):
        desktop.drag("Red", lesion + corner, lesion + corner)
    desktop.right_click()
    assert panel.correction.mask[10].sum() == panel.correction.mask.sum() == pytest.approx(81, abs=20)


@pytest.mark.desktop_only
def test_oblique_questions_from_slicers_own_console(desktop):
    """In a second Slicer, since it imports torch."""
    desktop.after_restart(ask_for_a_plane)


def ask_for_a_plane(desktop):
    session = uqseg.ActiveSession(25.0 * TRUTH, GRID.spacing_mm)
    session.add_slice(0, 20, TRUTH[20])
    assert session.next_plane().plane.is_oblique
