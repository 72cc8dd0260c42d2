"""Installing what the worker needs, and choosing its Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import qt
import slicer

from uqseg.errors import UQSegError
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.widgets import as_text, on, quietly, remember, setting, timer
from UQSegmentationLib.scene.installing import Offer, offer_for_slicers_python
from UQSegmentationLib.scene.logic import SegmentationLogic

_TYPING_PAUSE_MS = 800


class SetupPart:
    """`on_change` is called with whether the worker's Python can be tried."""

    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner, on_change: Callable[[bool], None]) -> None:
        self._ui, self._logic, self._runner, self._on_change = ui, logic, runner, on_change
        self._offer: Offer | None = None
        self._use_python_soon = timer(_TYPING_PAUSE_MS, self._use_typed_python, once=True)
        logic.python = setting("python")
        ui.pythonPath.setText(logic.python)
        ui.installBox.setVisible(False)
        on(ui.pythonPath, "textChanged(QString)", lambda _: self._use_python_soon.start())
        on(ui.pythonPath, "editingFinished()", self._use_typed_python)
        on(ui.browsePythonButton, "clicked()", self._browse)
        on(ui.installButton, "clicked()", lambda: self._install(self._offer))
        on(ui.separatePythonButton, "clicked()", lambda: self._install(Offer("", separate=True)))

    def check(self) -> None:
        self._show(None if self._logic.python else offer_for_slicers_python())

    def _show(self, offer: Offer | None) -> None:
        self._offer = offer
        self._ui.installBox.setVisible(offer is not None)
        if offer is not None:
            self._ui.installLabel.setText(offer.reason)
            self._ui.installButton.setText(
                "Set up a separate Python…" if offer.separate else "Install what is missing…"
            )
        self._on_change(offer is None)

    def refresh(self) -> None:
        for button in (self._ui.installButton, self._ui.separatePythonButton):
            button.setEnabled(not self._runner.busy)

    def stop(self) -> None:
        self._use_python_soon.stop()

    def _install(self, offer: Offer | None) -> None:
        if offer is not None and slicer.util.confirmOkCancelDisplay(as_text(offer.question())):
            self._runner.stop()
            self._runner.run(offer.start(), self._use, None if offer.separate else self._offer_separate)

    def _offer_separate(self, error: UQSegError) -> None:
        self._show(Offer("Slicer's Python could not take the packages.", separate=True))
        raise error

    def _browse(self) -> None:
        if python := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), "The Python for the worker"):
            self._ui.pythonPath.setText(python)

    def _use_typed_python(self) -> None:
        python = self._ui.pythonPath.text.strip()
        if self._runner.busy:
            self._use_python_soon.start()
        elif python != self._logic.python:
            self._use(python)

    def _use(self, python: str) -> None:
        self._runner.stop()
        self._logic.python = python
        remember("python", python)
        if self._ui.pythonPath.text.strip() != python:
            with quietly(self._ui.pythonPath) as path:
                path.setText(python)
        self.check()
