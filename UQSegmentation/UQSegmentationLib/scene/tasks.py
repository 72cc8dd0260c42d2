"""A job in another process, and what is to be done in the scene with its answer."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import slicer

from uqseg.errors import CancelledError
from uqseg.progress import Progress, silent
from uqseg.worker.client import Job
from uqseg.worker.install import Installation
from UQSegmentationLib.scene.frame import in_scene

_POLL_S = 0.01


class Task[Answer]:
    """Call `poll` from a timer, or `wait`. If a node in `needs` leaves the scene, the task is cancelled.

    `then` makes the task's answer from the job's, or gives another task to go on with.
    """

    def __init__(
        self,
        job: Job | Installation,
        then: Callable[[Any], Answer | Task[Answer]] = lambda answer: answer,
        needs: Sequence[Any] = (),
    ) -> None:
        self.job, self._then, self._needs = job, then, [node for node in needs if node is not None]
        self._done = False

    def poll(self) -> bool:
        """Never waits for the worker. Raises what the job failed with."""
        if not self._done:
            if self._needs and (slicer.mrmlScene.IsClosing() or not all(map(in_scene, self._needs))):
                self.job.cancel()
                raise CancelledError("Cancelled, because the scene was closed or one of its volumes was deleted.")
            if self.job.poll():
                answer, self.job.answer = self._then(self.job.answer), None
                if isinstance(answer, Task):
                    self.job, self._then = answer.job, answer._then
                else:
                    self.answer, self._done = answer, True
        return self._done

    def wait(self, progress: Progress = silent) -> Answer:
        try:
            while not self.poll():
                progress(self.job.step, self.job.fraction)
                time.sleep(_POLL_S)
        finally:
            self.job.cancel()
        return self.answer

    def cancel(self) -> None:
        self.job.cancel()
