"""Start the worker and follow its jobs by polling, with no thread and no Qt."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uqseg.errors import CancelledError, InputError, UQSegError, explain
from uqseg.progress import Progress, silent
from uqseg.worker.exchange import EVENTS, REQUEST, decode, encode
from uqseg.worker.scratch import Scratch

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # Windows would open a console for each process
_POLL_S = 0.02
_PACKAGE_PARENT = Path(__file__).resolve().parents[2]
# The worker takes this very copy of uqseg, and nothing else from the folder that it lies in.
_START = """
import sys
sys.path.insert(0, sys.argv[1]); import uqseg; sys.path.pop(0)
from uqseg.worker.serve import serve; serve()
""".strip().replace("\n", "; ")


class Worker:
    """A process that starts with the first job, and again after it has died."""

    def __init__(self, python: str = sys.executable, environment: Mapping[str, str] | None = None) -> None:
        self.python, self.environment = python, environment
        self.process: subprocess.Popen[bytes] | None = None
        self._scratch = Scratch()
        self._folder = self._scratch.path
        self.log = self._folder / "worker.log"

    def submit(self, command: str, **arguments: Any) -> Job:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        try:
            (folder / EVENTS).touch()
            (folder / REQUEST).write_text(encode({"command": command, "arguments": arguments}, folder), "ascii")
            if self.process is None or self.process.poll() is not None:
                self.process = self._start()
            assert self.process.stdin is not None
            with contextlib.suppress(BrokenPipeError):  # it died just now, which the job will report
                self.process.stdin.write(json.dumps(str(folder)).encode() + b"\n")
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise explain(error) or error from error.__cause__
        return Job(folder, self, self.process)

    def close(self) -> None:
        """Stop the process, and free the model's memory."""
        if self.process is not None and self.process.stdin is not None:
            self.process.stdin.close()  # ends it even where killing reaches only a launcher, as with PythonSlicer
            self.process.kill()
            self.process.wait()
            self.process = None

    def _start(self) -> subprocess.Popen[bytes]:
        given = os.environ if self.environment is None else self.environment
        # Threads that spin while they wait make the walker several times slower whenever Slicer is busy too.
        environment = {"OMP_WAIT_POLICY": "PASSIVE", **given, "PYTHONUTF8": "1"}
        try:
            with self.log.open("wb") as log:
                return subprocess.Popen(
                    [self.python, "-P", "-c", _START, str(_PACKAGE_PARENT)],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env=environment,
                    creationflags=NO_WINDOW,
                )
        except OSError as error:
            raise InputError(
                f"The Python {self.python} cannot be started ({error.strerror}); choose another."
            ) from error


class Job:
    """Call `poll` until it returns True, then read `answer`; or call `wait`."""

    def __init__(self, folder: Path, worker: Worker, process: subprocess.Popen[bytes]) -> None:
        self._folder, self._worker, self._process = folder, worker, process
        self._read = 0
        self._failure: UQSegError | None = None
        self.step, self.fraction = "Starting", 0.0
        self.finished = False
        self.answer: Any = None

    def poll(self) -> bool:
        """Never blocks. Raises what the job failed with."""
        if not self.finished:
            status = self._process.poll()  # before the events, so that the last of them is not missed
            try:
                self._take_events()
            except (OSError, ValueError, LookupError, TypeError, AttributeError):
                self._finish(UQSegError("The worker's answer could not be read; check the disk's free space."))
            if status is not None and not self.finished:
                self._finish(self._death(status))
        if self._failure is not None:
            raise self._failure
        return self.finished

    def wait(self, progress: Progress = silent) -> Any:
        try:
            while not self.poll():
                progress(self.step, self.fraction)
                time.sleep(_POLL_S)
        finally:
            self.cancel()
        return self.answer

    def cancel(self) -> None:
        """Returns at once. The worker stops after its present pass, and keeps the model."""
        if not self.finished:
            self._finish(CancelledError("Cancelled."))

    def _take_events(self) -> None:
        with (self._folder / EVENTS).open("rb") as file:
            file.seek(self._read)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._read += len(line) + 1
            event = decode(line, self._folder)
            if event["event"] == "progress":
                self.step, self.fraction = str(event["step"]), float(event["fraction"])
            elif event["event"] == "done":
                self.answer = event["answer"]
                self._finish(None)
            else:
                self._finish((InputError if event["bad_input"] else UQSegError)(event["message"]))

    def _finish(self, failure: UQSegError | None) -> None:
        self.finished, self._failure = True, failure
        shutil.rmtree(self._folder, ignore_errors=True)

    def _death(self, status: int) -> UQSegError:
        last_words = self._worker.log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        cause = f"it said: {last_words}" if status > 0 and last_words else "it was killed, perhaps for lack of memory"
        return UQSegError(f"The worker process stopped ({cause}); run again to start a new one.")
