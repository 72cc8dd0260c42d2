"""Change several files of a folder as one step, under the folder's lock.

New files are written into a draft. Renaming the draft commits them, and from then on only renames are left, which
whoever takes the lock next will finish if this process is killed. The index file leaves first and arrives last, so a
folder that has one is whole.
"""

from __future__ import annotations

import itertools
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import filelock

from uqseg.errors import UQSegError
from uqseg.storage.single_file import TRIAL

PREVIOUS = "previous"
LOCK = ".uqseg.lock"
_DRAFT, _COMMITTED, _PLAN = ".uqseg-draft", ".uqseg-committed", ".plan.json"
_DRAFTS_OF_0_1 = ".draft-????????/new"
_PATIENCE_S = 300.0


@contextmanager
def locked(folder: Path, *, patience_s: float = _PATIENCE_S, name: Path | None = None) -> Iterator[None]:
    """It first clears up after any writer that was killed. `name` is what a refusal calls the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, mode=0o666)  # readers may be different users
    try:
        lock.acquire(timeout=patience_s)
    except filelock.Timeout:
        remedy = "wait until it ends, or choose another folder"
        raise UQSegError(f"Another run is writing to {name or folder}; {remedy}.") from None
    try:
        for abandoned in (folder / _DRAFT, *(path.parent for path in folder.glob(_DRAFTS_OF_0_1))):
            shutil.rmtree(abandoned, ignore_errors=True)
        for trial in folder.glob(f"{TRIAL}*"):
            trial.unlink(missing_ok=True)
        _finish(folder)
        yield
    finally:
        lock.release()


def is_unsettled(folder: Path) -> bool:
    """Whether a writer is at work in it, or was killed there, and this user could clear up after it."""
    traces = [folder / _COMMITTED, folder / _DRAFT, *folder.glob(_DRAFTS_OF_0_1)]
    return any(trace.exists() for trace in traces) and os.access(folder, os.W_OK)


def settled(folder: Path) -> AbstractContextManager[None]:
    """For reading: the lock, but only where there is a writer to wait for or to clear up after."""
    return locked(folder) if is_unsettled(folder) else nullcontext()


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder for `commit` to take the new files from. The caller holds the lock."""
    draft = folder / _DRAFT
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def commit(folder: Path, index: str, *, retire: Sequence[str], copy: Sequence[str] = ()) -> None:
    """The files to `retire` move to a new folder under `previous/`, and those to `copy` are copied there with them."""
    draft, number = folder / _DRAFT, 0
    if retire:
        number = next(n for n in itertools.count(1) if not any((folder / PREVIOUS / str(n)).glob("*")))
    (draft / _PLAN).write_text(json.dumps({"index": index, "retire": list(retire), "number": number}), "ascii")
    if retire:
        (folder / PREVIOUS / str(number)).mkdir(parents=True, exist_ok=True)
        for name in copy:
            shutil.copyfile(folder / name, folder / PREVIOUS / str(number) / name)
    draft.rename(folder / _COMMITTED)
    _finish(folder)


def _finish(folder: Path) -> None:
    """Every step can be repeated."""
    committed = folder / _COMMITTED
    if (committed / _PLAN).exists():
        plan = json.loads((committed / _PLAN).read_bytes())
        index, kept = Path(plan["index"]).name, folder / PREVIOUS / str(int(plan["number"]))
        retire = sorted((Path(name).name for name in plan["retire"]), key=index.__ne__)
        if index not in retire and (committed / index).exists():
            (folder / index).unlink(missing_ok=True)
        for name in retire:
            if (folder / name).exists() and not (kept / name).exists():
                kept.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(kept / name)
        for name in sorted((file.name for file in committed.iterdir() if file.name != _PLAN), key=index.__eq__):
            (committed / name).replace(folder / name)
    shutil.rmtree(committed, ignore_errors=True)
