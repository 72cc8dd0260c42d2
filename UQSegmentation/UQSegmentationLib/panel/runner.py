"""Follow tasks from a timer, so that Slicer never waits for the worker."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import slicer

from uqseg.errors import CancelledError, UQSegError
from uqseg.export.wording import duration
from UQSegmentationLib.panel.widgets import on, say, telling_failures, timer
from UQSegmentationLib.scene.tasks import Task

_POLL_MS = 30


@dataclass(eq=False)
class _Followed:
    task: Task
    then: Callable[[Any], Any]
    failed: Callable[[UQSegError], Any] | None


class Runner:
    """One task at a time has the progress bar and Cancel. `on_change` is called as that one starts and ends."""

    def __init__(self, ui: Any, on_change: Callable[[], None]) -> None:
        self._ui, self._on_change = ui, on_change
        self._followed: list[_Followed] = []
        self._shown: Task | None = None
        self._step, self._step_began = "", 0.0
        self._timer = timer(_POLL_MS, self._poll)
        on(ui.cancelButton, "clicked()", lambda: self._shown.cancel() if self._shown else None)
        ui.jobBox.setVisible(False)
        self.say("")

    @property
    def busy(self) -> bool:
        return self._shown is not None

    @property
    def idle(self) -> bool:
        return not self._followed

    def run(
        self,
        task: Task,
        then: Callable[[Any], Any] = lambda answer: None,
        failed: Callable[[UQSegError], Any] | None = None,
    ) -> None:
        """Without `failed`, a failure gets a message box."""
        self._shown, self._step = task, ""
        self._ui.jobBox.setVisible(True)
        self._follow(_Followed(task, then, failed))
        self._on_change()

    def ask(self, task: Task, then: Callable[[Any], Any], failed: Callable[[UQSegError], Any]) -> None:
        """In the background, with no bar and no message box."""
        self._follow(_Followed(task, then, failed))

    def say(self, text: str) -> None:
        say(self._ui.statusLabel, text)

    def stop(self) -> None:
        """Cancel everything, and call nothing."""
        for followed in list(self._followed):
            followed.task.cancel()
            self._end(followed)

    def _follow(self, followed: _Followed) -> None:
        self._followed.append(followed)
        self._timer.start()

    def _poll(self) -> None:
        for followed in list(self._followed):
            if followed in self._followed:  # a message box runs the event loop, and with it this method
                with telling_failures():
                    self._poll_one(followed)
        if self._shown is not None:
            self._show_progress(self._shown.job.step, self._shown.job.fraction)

    def _poll_one(self, followed: _Followed) -> None:
        try:
            with slicer.util.RenderBlocker():  # an answer changes the scene in many steps
                finished = followed.task.poll()
            if not finished:
                return
        except Exception as error:
            self._end(followed)
            if followed.failed and isinstance(error, UQSegError):
                if not isinstance(error, CancelledError):
                    followed.failed(error)
                return
            self.say(str(error).partition("\n")[0])
            raise
        self._end(followed)
        followed.then(followed.task.answer)

    def _end(self, followed: _Followed) -> None:
        self._followed.remove(followed)
        if not self._followed:
            self._timer.stop()
        if followed.task is self._shown:
            self._shown = None
            self._ui.jobBox.setVisible(False)
            self.say("")
            self._on_change()

    def _show_progress(self, step: str, fraction: float) -> None:
        if step != self._step:
            self._step, self._step_began = step, time.monotonic()
        spent = time.monotonic() - self._step_began
        left = f": {duration(spent / fraction - spent)} left" if fraction > 0 and spent > 2 else "…"
        self._ui.progressBar.setMaximum(1000 if fraction else 0)  # with none, it only shows that work goes on
        self._ui.progressBar.setValue(round(1000 * fraction))
        self.say(step + left)
