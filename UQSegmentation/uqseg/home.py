"""Where this user's settings, references and downloaded models are kept."""

import os
from collections.abc import Collection
from pathlib import Path

GOOD_SCANS, LESSONS = "reviewed", "lessons"


def user_folder() -> Path:
    return Path(os.environ.get("UQSEG_HOME") or Path.home() / ".uqseg")


def notes_folder(kind: str, weights: str) -> Path:
    """For what saved reviews say of the fold that has this digest."""
    return user_folder() / kind / weights[:16]


def note_files(kind: str, weights: Collection[str]) -> list[Path]:
    """One for each scan, whichever of these folds its run had."""
    files = {file.name: file for digest in weights for file in notes_folder(kind, digest).glob("[!.]*.json")}
    return [files[name] for name in sorted(files)]
