"""The one worker that both modules share."""

from __future__ import annotations

import atexit
import shutil
import sys

import slicer

from uqseg.worker.client import Worker

_workers: dict[str, Worker] = {}


def slicers_python() -> str:
    return shutil.which("PythonSlicer") or sys.executable


def shared_worker(python: str = "") -> Worker:
    """Slicer's Python needs Slicer's environment; any other, the one Slicer was started in."""
    if python not in _workers:
        close_worker()
        if python and hasattr(slicer, "app"):
            _workers[python] = Worker(python, slicer.util.startupEnvironment())
        else:
            _workers[python] = Worker(python or slicers_python())
    return _workers[python]


@atexit.register
def close_worker() -> None:
    while _workers:
        _workers.popitem()[1].close()
