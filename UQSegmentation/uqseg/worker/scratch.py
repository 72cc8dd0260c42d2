"""The temporary folder that scans pass through, which must not outlive Slicer even if that is killed."""

from __future__ import annotations

import contextlib
import shutil
import sqlite3
import tempfile
import weakref
from pathlib import Path

_PREFIX, _OWNER, _CLAIMED = "uqseg-worker-", "owner", "claimed"


class Scratch:
    """Readable by this user alone. Making one removes those whose owners have died.

    An owner holds an empty database open: that is the one file lock in the standard library, and this runs before any
    package has been installed.
    """

    def __init__(self) -> None:
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with contextlib.suppress(sqlite3.Error, OSError):  # it is in use, or another user's
                if (folder / _CLAIMED).exists():
                    _release(_hold(folder / _OWNER), folder)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        weakref.finalize(self, _release, _hold(self.path / _OWNER), self.path)
        (self.path / _CLAIMED).touch()  # until now, another Slicer that is starting must not take it for abandoned


def _hold(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _release(connection: sqlite3.Connection, folder: Path) -> None:
    connection.close()
    shutil.rmtree(folder, ignore_errors=True)
