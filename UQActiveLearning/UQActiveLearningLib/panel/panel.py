"""The panel for correcting structures by slices and clicks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import slicer

from UQActiveLearningLib.panel.paint_tools import OUTSIDE, PaintTools, PointerWatch
from UQActiveLearningLib.panel.start_part import StartPart
from UQActiveLearningLib.scene.canvas import working_id
from UQActiveLearningLib.scene.correction import Correction
from UQActiveLearningLib.scene.logic import CorrectionLogic
from UQActiveLearningLib.scene.plot import ProgressPlot
from uqseg.errors import InputError
from uqseg.export.colours import hex_colour
from uqseg.walker.error_estimate import ErrorEstimate
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.view_clicks import Gesture, ViewClicks
from UQSegmentationLib.panel.widgets import Keys, Room, SceneWatch, fill_combo, load_ui, on, setting
from UQSegmentationLib.scene.review import SceneReview

_FROM_REVIEW = "UQActiveLearning.fromReview"


class Panel:
    def __init__(self, ui_path: str, logic: CorrectionLogic) -> None:
        self.widget, self.ui = load_ui(ui_path)
        ui, self._logic, self._entered = self.ui, logic, False
        self.correction: Correction | None = None
        self.runner = Runner(ui, self._refresh)
        self._clicks = ViewClicks(self._clicked, self._dragged)
        self.tools = PaintTools(ui, self._clicks, self._tool_picked)
        self.plot = ProgressPlot(ui.plotBox)
        self._starter = StartPart(ui, logic)
        on(ui.structureCombo, "activated(int)", self._choose)
        buttons = {
            ui.startButton: self._start,
            ui.confirmButton: self._confirm,
            ui.skipButton: lambda: self._step(Correction.skip),
            ui.undoButton: lambda: self._step(Correction.undo),
            ui.applyButton: lambda: self._finish(Correction.apply),
            ui.discardButton: self._discard,
            ui.uncertaintyCheck: lambda: self._present.show_uncertainty(ui.uncertaintyCheck.checked),
            ui.boxCheck: self._refresh,
            ui.switchButton: lambda: self._choose(self._present.chosen % len(self._present.structures)),
        }
        for button, action in buttons.items():
            on(button, "clicked()", action)
        keys = {"N": ui.confirmButton, "K": ui.skipButton, "U": ui.undoButton}
        keys |= {"I": ui.insideButton, "O": ui.outsideButton, "S": ui.switchButton}
        keys |= {"1": ui.paintButton, "2": ui.drawButton, "3": ui.eraseButton, "4": ui.traceButton}
        keys |= {"Z": ui.undoStrokeButton, "Ctrl+Z": ui.undoStrokeButton, "Y": ui.redoStrokeButton}
        self._keys = Keys(self.widget, {key: [button] for key, button in keys.items()})
        self._watch = SceneWatch(self._refresh, self._let_go)
        self._pointer, self._room = PointerWatch(self._pointer_moved), Room()
        self._refresh()

    def enter(self) -> None:
        self._entered = True
        self._keys.switch(True)
        self._pointer.start()
        self._room.make()
        self._refresh()

    def exit(self) -> None:
        self._entered = False
        self._keys.switch(False)
        self._pointer.stop()
        self._room.give_back()
        self.tools.switch(False)

    def cleanup(self) -> None:
        self.exit()
        self._watch.stop()
        self._let_go()
        self.tools.editor.setMRMLScene(None)

    def correct_lesion(self, review: SceneReview, number: int) -> None:
        if self._logic.corrections():
            raise InputError("Another correction is under way; apply or cancel it first.")
        correction = self._logic.startFromLesion(review, number, **self._starter.options)
        correction.node.SetAttribute(_FROM_REVIEW, "yes")
        self._begin(correction)

    @property
    def _present(self) -> Correction:
        assert self.correction is not None  # the buttons are hidden without one
        return self.correction

    def _start(self) -> None:
        if (correction := self._starter.start()) is not None:
            self._begin(correction)

    def _begin(self, correction: Correction) -> None:
        self._take(correction)
        self._step(lambda _: None)

    def _take(self, correction: Correction | None) -> None:
        self.correction, self.tools.tool = correction, "Paint"
        self.ui.boxCheck.setChecked(False)
        self.ui.uncertaintyCheck.setChecked(True)
        if correction is not None:
            correction.show_uncertainty(True)
            names = {str(at): structure.name for at, structure in enumerate(correction.structures)}
            fill_combo(self.ui.structureCombo, names)

    def _choose(self, at: int) -> None:
        self._present.chosen = at + 1
        self._refresh()

    def _confirm(self) -> None:
        waiting = self._present.question if self._present.is_question_waiting else None
        if self._present.confirm():
            self._step(lambda _: None)
            return
        self._strokes_settled()
        if self._present.question != waiting:
            self.runner.say("This slice was out of view, so nothing was confirmed. Check it now.")

    def _clicked(self, gesture: Gesture) -> None:
        if self.correction is None:
            return
        if len(voxels := self.correction.voxels_under(gesture.view, gesture.points)):
            self._step(lambda correction: correction.add_scribble(voxels, self.tools.tool != OUTSIDE))
        else:
            self.runner.say("That click was not on the scan, so it does not count.")

    def _dragged(self, gesture: Gesture) -> None:
        self._present.show_marks(self._present.voxels_under(gesture.view, gesture.points), self.tools.tool != OUTSIDE)

    def _step(self, record: Callable[[Correction], None]) -> None:
        """What is recorded while the worker is busy is solved as soon as it has answered."""
        record(self._present)
        self._strokes_settled()
        if self._present.needs_solving and not self.runner.busy:
            self._logic.python = setting("python")
            self.runner.run(self._present.start_solve(), self._answered)

    def _answered(self, answer: None) -> None:
        self._step(lambda _: None)

    def _strokes_settled(self) -> None:
        self._refresh()
        self.tools.forget_strokes()

    def _tool_picked(self) -> None:
        self.ui.boxCheck.setChecked(False)
        self._refresh()

    def _pointer_moved(self, view: Any) -> None:
        if self.correction is not None and self.correction.paint_in(view):
            self._refresh()

    def _discard(self) -> None:
        if slicer.util.confirmOkCancelDisplay("Throw this correction away? The segment stays as it was before."):
            self._finish(Correction.discard)

    def _finish(self, ending: Callable[[Correction], Any]) -> None:
        correction, from_review = self._present, self._present.node.GetAttribute(_FROM_REVIEW)
        self._let_go()
        ending(correction)
        self._refresh()
        if from_review:
            slicer.util.selectModule("UQSegmentation")

    def _let_go(self) -> None:
        self.runner.stop()
        self.tools.let_go()
        self.plot.show([])

    def _refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        ui, corrections = self.ui, self._logic.corrections()
        if self.correction not in corrections:
            self._take(corrections[-1] if corrections else None)
        ui.startSection.setVisible(self.correction is None)
        ui.workBox.setVisible(self.correction is not None)
        self.plot.show(self.correction.history if self.correction else [])
        if self.correction is None:
            self.tools.let_go()
            self._starter.refresh()
        else:
            self._show_work(self.correction)

    def _show_work(self, correction: Correction) -> None:
        ui, free, is_waiting = self.ui, not self.runner.busy, correction.is_question_waiting
        box, paintable = correction.node.GetNodeReference("Box"), correction.canvas.painted_node
        self.tools.attach(paintable, working_id(correction.chosen), correction.volume)
        self.tools.switch(self._entered and not ui.boxCheck.checked and None not in (paintable, correction.volume))
        if not self._clicks.is_pressed:  # that would wipe the scribble under way
            correction.show_marks()
        ui.structureBox.setVisible(len(correction.structures) > 1)
        ui.structureCombo.setCurrentIndex(correction.chosen - 1)
        ui.colourLabel.setStyleSheet(f"background: {hex_colour(correction.structures[correction.chosen - 1].colour)}")
        ui.promptLabel.setText(correction.prompt())
        ui.confirmButton.setText("Go on (N)" if is_waiting else "This slice is now right (N)")
        ui.confirmButton.setEnabled(free)
        ui.skipButton.setEnabled(free and correction.question is not None and not is_waiting)
        ui.undoButton.setEnabled(bool(correction.slices or correction.marks))
        ui.applyButton.setEnabled(free)
        ui.boxCheck.setEnabled(box is not None)
        if box is not None:
            box.SetDisplayVisibility(ui.boxCheck.checked)
        ui.errorLabel.setText(_progress(correction))


def _progress(correction: Correction) -> str:
    counts = f"Slices confirmed: {correction.slices}." + f" Clicks: {len(correction.marks)}." * bool(correction.marks)
    errors, at = correction.errors, correction.chosen - 1
    if correction.needs_solving:
        return counts
    if len(errors) == 1:
        return f"{counts} {errors[0].describe()}"
    own = f"{correction.structures[at].name}: {errors[at].describe()}"
    return f"{counts}\n{own}\nOn average: {ErrorEstimate.mean(errors).describe()}"
