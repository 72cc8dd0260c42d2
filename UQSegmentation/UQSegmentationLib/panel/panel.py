"""The panel as a whole, and how it follows the scene."""

from __future__ import annotations

from typing import Any

import slicer

from UQSegmentationLib.panel.cohort_part import CohortPart
from UQSegmentationLib.panel.review_part import ReviewPart
from UQSegmentationLib.panel.run_part import RunPart
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.setup_part import SetupPart
from UQSegmentationLib.panel.widgets import Keys, Room, SceneWatch, load_ui, on
from UQSegmentationLib.scene.logic import SegmentationLogic


class Panel:
    def __init__(self, ui_path: str, logic: SegmentationLogic) -> None:
        self.widget, self.ui = load_ui(ui_path)
        ui = self.ui
        self.runner = Runner(ui, self._refresh)
        self.reviews = ReviewPart(ui, logic, self.runner)
        self.run = RunPart(ui, logic, self.runner, self._show)
        self.setup = SetupPart(ui, logic, self.runner, self.run.models.python_changed)
        self.cohort = CohortPart(ui, logic, self.runner, self.reviews)
        keys = {
            "A": [ui.acceptButton, ui.addMissedButton],
            "C": [ui.clickButton, ui.clickMissedButton],
            "X": [ui.rejectButton],
            "N": [ui.nextButton, ui.nextMissedButton],
            "U": [ui.undoButton, ui.undoMissedButton],
        }
        self._keys = Keys(self.widget, keys)
        self._watch = SceneWatch(self._refresh)
        self._room, self._checked = Room(), False
        on(ui.tabs, "currentChanged(int)", lambda _: self._place_status())
        self._place_status()
        self._refresh()

    def enter(self) -> None:
        """The worker starts only now, so that it costs nothing to those who never open the module."""
        self._keys.switch(True)
        self._room.make()
        self.reviews.enter()
        self._refresh()
        if not self._checked:
            self._checked = True
            self.setup.check()

    def exit(self) -> None:
        self._keys.switch(False)
        self._room.give_back()
        self.reviews.exit()

    def cleanup(self) -> None:
        self._keys.switch(False)
        self._room.give_back()
        self._watch.stop()
        self.runner.stop()
        self.run.stop()
        self.setup.stop()
        self.reviews.stop()

    def _show(self, review: Any) -> None:
        if self.widget.visible:
            self._room.make()  # the window may have shrunk since
        self.reviews.show(review)

    def _place_status(self) -> None:
        """Progress and messages go right under the buttons of the page on show."""
        ui = self.ui
        slots: list[Any] = [ui.scanStatusSlot, ui.lesionsStatusSlot, ui.missedStatusSlot, ui.summaryStatusSlot]
        slots[ui.tabs.currentIndex].layout().addWidget(ui.statusBox)

    def _refresh(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.reviews.follow_scene()
            self.run.refresh()
            self.setup.refresh()
            self.cohort.refresh()
