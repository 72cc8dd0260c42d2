"""Write one file."""

from __future__ import annotations

import glob
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uqseg.errors import InputError
from uqseg.storage.json_file import json_bytes

TRIAL = ".uqseg-trial-"
_DRAFT = ".uqseg-draft-"


def check_writable(folder: Path) -> None:
    """Fail now, not after minutes of work, and leave nothing behind.

    Not through `tempfile`, which on Windows tries again for hours where it may not write.
    """
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    trial = existing / f"{TRIAL}{uuid.uuid4().hex}"
    try:
        trial.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Results cannot be written to {folder} ({error.strerror}); choose another folder.") from error
    trial.unlink(missing_ok=True)


def check_replaceable(path: Path, what: str, is_ours: Callable[[Path], bool]) -> None:
    """`is_ours` tells whether an existing file is an earlier `what`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name for the {what}.")
    if path.exists() and not is_ours(path):
        raise InputError(f"{path} is not an earlier {what} of uqseg's, and would be replaced; choose another name.")
    check_writable(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, with the same ending, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in path.parent.glob(f"{_DRAFT}????????-{glob.escape(path.name)}"):
        abandoned.unlink(missing_ok=True)
    draft = path.with_name(f"{_DRAFT}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, data: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(json_bytes(data))
