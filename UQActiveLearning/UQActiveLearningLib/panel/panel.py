"""The panel for correcting a structure slice by slice."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import slicer

from UQActiveLearningLib.panel.paint_tools import PaintTools, PointerWatch
from UQActiveLearningLib.scene.correction import Correction
from UQActiveLearningLib.scene.logic import CorrectionLogic
from UQActiveLearningLib.scene.plot import ProgressPlot
from uqseg.errors import InputError
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.widgets import Keys, SceneWatch, bind_selector, fill_combo, load_ui, on, setting
from UQSegmentationLib.scene import scans
from UQSegmentationLib.scene.review import SceneReview

_STRATEGIES = {"default": "Recommended", "paper": "Plain walker, four energies", "ensemble": "Plain walker, ensemble"}
_FROM_REVIEW = "UQActiveLearning.fromReview"


class Panel:
    def __init__(self, ui_path: str, logic: CorrectionLogic) -> None:
        self.widget, self.ui = load_ui(ui_path)
        ui, self._logic, self._entered = self.ui, logic, False
        self.correction: Correction | None = None
        self.runner = Runner(ui, self._refresh)
        self.tools = PaintTools(ui, self._tool_picked)
        self.plot = ProgressPlot(ui.plotBox)
        for selector in (ui.volumeSelector, ui.secondSelector, ui.segmentationSelector):
            bind_selector(selector, self._offer_start)
        self._loaded: list[Any] = []
        self._offered: list[Any] = []
        fill_combo(ui.strategyCombo, _STRATEGIES)
        buttons = {
            ui.startButton: self._start,
            ui.confirmButton: self._confirm,
            ui.skipButton: lambda: self._step(Correction.skip),
            ui.undoButton: lambda: self._step(Correction.undo),
            ui.applyButton: lambda: self._finish(Correction.apply),
            ui.discardButton: self._discard,
            ui.uncertaintyCheck: lambda: self._present.show_uncertainty(ui.uncertaintyCheck.checked),
            ui.boxCheck: self._refresh,
        }
        for button, action in buttons.items():
            on(button, "clicked()", action)
        keys = {"N": ui.confirmButton, "K": ui.skipButton, "U": ui.undoButton}
        keys |= {"1": ui.paintButton, "2": ui.drawButton, "3": ui.eraseButton, "4": ui.traceButton}
        keys |= {"Z": ui.undoStrokeButton, "Ctrl+Z": ui.undoStrokeButton, "Y": ui.redoStrokeButton}
        self._keys = Keys(self.widget, {key: [button] for key, button in keys.items()})
        self._watch = SceneWatch(self._refresh, self._let_go)
        self._pointer = PointerWatch(self._pointer_moved)
        self._refresh()

    def enter(self) -> None:
        self._entered = True
        self._keys.switch(True)
        self._pointer.start()
        self._refresh()

    def exit(self) -> None:
        self._entered = False
        self._keys.switch(False)
        self._pointer.stop()
        self.tools.switch(False)

    def cleanup(self) -> None:
        self.exit()
        self._watch.stop()
        self._let_go()
        self.tools.editor.setMRMLScene(None)

    def correct_lesion(self, review: SceneReview, number: int) -> None:
        if self._logic.corrections():
            raise InputError("Another correction is under way; apply or cancel it first.")
        correction = self._logic.startFromLesion(review, number, **self._options())
        correction.node.SetAttribute(_FROM_REVIEW, "yes")
        self._begin(correction)

    @property
    def _present(self) -> Correction:
        assert self.correction is not None  # the buttons are hidden without one
        return self.correction

    def _options(self) -> dict[str, Any]:
        return {"strategy": self.ui.strategyCombo.currentData, "oblique": self.ui.obliqueCheck.checked}

    def _start(self) -> None:
        ui = self.ui
        target = {
            "segmentation": ui.segmentationSelector.currentNode(),
            "segment_id": ui.segmentCombo.currentData or None,
        }
        volume, second = ui.volumeSelector.currentNode(), ui.secondSelector.currentNode()
        self._begin(self._logic.start(volume, second=None if second is volume else second, **target, **self._options()))

    def _begin(self, correction: Correction) -> None:
        self._take(correction)
        self._step(lambda _: None)

    def _take(self, correction: Correction | None) -> None:
        self.correction, self.tools.tool = correction, "Paint"
        self.ui.boxCheck.setChecked(False)
        self.ui.uncertaintyCheck.setChecked(True)
        if correction is not None:
            correction.show_uncertainty(True)

    def _confirm(self) -> None:
        if self._present.confirm():
            self._step(lambda _: None)
        else:
            self._strokes_settled()
            self.runner.say("This slice was out of view, so nothing was confirmed. Check it now.")

    def _step(self, record: Callable[[Correction], None]) -> None:
        record(self._present)
        self._strokes_settled()
        if self._present.needs_solving:
            self._logic.python = setting("python")
            self.runner.run(self._present.start_solve(), lambda _: self._strokes_settled())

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
            self._choose_scans()
            self._offer_start()
        else:
            self._show_work(self.correction)

    def _choose_scans(self) -> None:
        """Only when a volume has come, so that a choice of none stands."""
        ui, loaded = self.ui, scans.loaded_volumes()
        if set(loaded) - set(self._loaded) and ui.volumeSelector.currentNode() in (None, *self._offered):
            evident = scans.evident_scans({})
            self._offered = list(filter(None, (evident["pet"], evident["ct"])))
            if not self._offered and len(loaded) == 1:
                self._offered = loaded
            first, second, *_ = *self._offered, None, None
            ui.volumeSelector.setCurrentNode(first)
            ui.secondSelector.setCurrentNode(second)
        self._loaded = loaded

    def _offer_start(self) -> None:
        ui, node = self.ui, self.ui.segmentationSelector.currentNode()
        segments = {"": "A new one, from a slice that I draw"}
        if node is not None:
            segments |= {
                i: node.GetSegmentation().GetSegment(i).GetName() for i in node.GetSegmentation().GetSegmentIDs()
            }
        fill_combo(ui.segmentCombo, segments, ui.segmentCombo.currentData)
        ui.startButton.setEnabled(ui.volumeSelector.currentNode() is not None)

    def _show_work(self, correction: Correction) -> None:
        ui, free, history = self.ui, not self.runner.busy, correction.history
        box, paintable = correction.node.GetNodeReference("Box"), correction.canvas.painted_node
        self.tools.attach(paintable, correction.volume)
        self.tools.switch(self._entered and not ui.boxCheck.checked and None not in (paintable, correction.volume))
        ui.promptLabel.setText(correction.prompt())
        ui.confirmButton.setEnabled(free)
        ui.skipButton.setEnabled(free and correction.question is not None)
        ui.undoButton.setEnabled(free and correction.slices > 0)
        ui.applyButton.setEnabled(free)
        ui.boxCheck.setEnabled(box is not None)
        if box is not None:
            box.SetDisplayVisibility(ui.boxCheck.checked)
        ui.errorLabel.setText(
            f"Slices confirmed: {correction.slices}. About {history[-1][1]:.0%} is still wrong, by estimate."
            if history
            else ""
        )
