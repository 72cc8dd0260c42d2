"""The worker's loop: one job after another, until its standard input closes."""

from __future__ import annotations

import contextlib
import functools
import json
import shutil
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from uqseg.errors import CancelledError, InputError, explain
from uqseg.worker.commands import Commands
from uqseg.worker.exchange import EVENTS, REQUEST, decode, encode
from uqseg.worker.requirements import check_versions

_REPORT_EVERY_S = 0.1
_check_versions_once = functools.cache(check_versions)  # a failure is not cached, so each job reports it


def serve() -> None:
    commands = Commands()
    for line in sys.stdin:
        _Job(Path(json.loads(line))).run(commands)


class _Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.step, self.reported_at = "", 0.0

    def run(self, commands: Commands) -> None:
        try:
            request = decode((self.folder / REQUEST).read_bytes(), self.folder)
            for file in self.folder.glob("*.npy"):  # leaves room for the answer on a small disk
                file.unlink()
            _check_versions_once()
            answer = getattr(commands, request["command"])(progress=self.progress, **request["arguments"])
            self.send(event="done", answer=answer)
        except Exception as error:  # whatever went wrong, the next job must still run
            if not self.cancelled:
                self.fail(error)
        if self.cancelled:
            shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def cancelled(self) -> bool:
        return not (self.folder / REQUEST).exists()

    def progress(self, step: str, fraction: float) -> None:
        if step != self.step or time.monotonic() - self.reported_at > _REPORT_EVERY_S:
            if self.cancelled:
                raise CancelledError
            self.step, self.reported_at = step, time.monotonic()
            self.send(event="progress", step=step, fraction=fraction)

    def fail(self, error: Exception) -> None:
        known = explain(error)
        if known is None:
            traceback.print_exception(error)
        with contextlib.suppress(FileNotFoundError):  # cancelled meanwhile
            for file in self.folder.glob("*.npy"):
                file.unlink()
            message = str(known or f"The worker failed unexpectedly ({type(error).__name__}: {error}).")
            self.send(event="failed", message=message, bad_input=isinstance(known, InputError))

    def send(self, **event: Any) -> None:
        line = encode(event, self.folder)
        with (self.folder / EVENTS).open("a", encoding="ascii", newline="\n") as file:
            file.write(line + "\n")
