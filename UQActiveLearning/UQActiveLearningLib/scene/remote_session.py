"""A correction's session in the worker, which gets the scans once for as long as it lives."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from UQActiveLearningLib.scene.correction_state import CorrectionState
from uqseg.plain import to_plain
from uqseg.walker.messages import Round
from uqseg.worker.client import Worker
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.tasks import Task

_held: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()  # which session each worker process has


class RemoteSession:
    def __init__(self, node: Any, get_worker: Callable[[], Worker]) -> None:
        self._node, self._get_worker, self._key = node, get_worker, object()

    def start_round(
        self, state: CorrectionState, frame: Frame, scans: Sequence[Any], then: Callable[[Round], None]
    ) -> Task[None]:
        worker, start = self._get_worker(), None
        if worker.process is None or worker.process.poll() is not None or _held.get(worker.process) is not self._key:
            start = {
                "scans": list(map(frame.volume, scans)),
                "prior": to_plain(state.prior),
                "structures": len(state.structures),
                "strategy": state.strategy,
            }
        job = worker.submit("walk", start=start, loop=state.loop.to_json(), oblique=state.oblique)
        process = worker.process
        _held.pop(process, None)

        def take(message: dict[str, Any]) -> None:
            _held[process] = self._key
            then(Round.from_message(message))

        return Task(job, take, [self._node, *scans])
