"""`batch.json`: a batch's cases, in the order in which they need review, and where their scans are."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uqseg.imaging.dicom.source import Dicom
from uqseg.storage.json_file import parsing, read_json
from uqseg.storage.transaction import settled

FORMAT_VERSION = 2
INDEX = "batch.json"
CASES = "cases"


class CaseStatus(enum.StrEnum):
    """How a batch's case ended.

    Example:
        >>> uqseg.CaseStatus.DONE == "done"
        True
    """

    FLAGGED = "flagged"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class Sources:
    """Where a case's scans are."""

    ct: Path | Dicom | None
    pet: Path | Dicom | None
    images: tuple[Path, ...]

    def to_json(self) -> dict[str, Any]:
        def plain(source: Path | Dicom | None) -> Any:
            if isinstance(source, Dicom):
                return {name: value for name, value in vars(source).items() if value} | {"path": str(source.path)}
            return source and str(source)

        return {"ct": plain(self.ct), "pet": plain(self.pet), "images": list(map(plain, self.images))}

    def without_patient_details(self) -> Sources:
        """A result has the factors that a typed weight, dose or time led to."""
        return replace(self, pet=Dicom(self.pet.path, series=self.pet.series)) if isinstance(self.pet, Dicom) else self


@dataclass(frozen=True)
class Entry:
    """`folder` is relative to the batch's. `message` says why it has no result."""

    case: str
    folder: str
    sources: Sources
    message: str | None = None


def read_index(top: Path) -> list[Entry]:
    with settled(top):
        return read_locked_index(top)


def read_locked_index(top: Path) -> list[Entry]:
    content = read_json(top / INDEX, format_version=FORMAT_VERSION)
    with parsing(str(top / INDEX)):
        written_in = Path(content.get("location", top))
        return [_entry(case, written_in, top.absolute()) for case in content["cases"]]


def entry_of(folder: Path) -> Entry | None:
    """A case folder's entry, if it belongs to a batch."""
    if folder.parent.name != CASES:
        return None
    top = folder.parents[1]
    with settled(top):
        entries = read_locked_index(top) if (top / INDEX).is_file() else []
    return next((entry for entry in entries if entry.folder == f"{CASES}/{folder.name}"), None)


def _entry(case: Mapping[str, Any], written_in: Path, top: Path) -> Entry:
    def located(text: str) -> Path:
        """A scan that moved with the batch is found where it is now."""
        path = Path(text)
        if top == written_in or path.anchor != written_in.anchor:
            return path
        moved = Path(os.path.normpath(top / os.path.relpath(path, written_in)))
        return moved if moved.exists() else path

    def source(plain: Any) -> Path | Dicom | None:
        if not isinstance(plain, dict):
            return plain and located(plain)
        facts = dict(plain)
        return Dicom(located(facts.pop("path")), **facts)

    given = case["sources"]
    sources = Sources(source(given["ct"]), source(given["pet"]), tuple(map(located, given["images"])))
    folder = f"{CASES}/{Path(case['folder']).name}"  # always one name below `cases`, whatever the file says
    return Entry(str(case["case"]), folder, sources, case["message"])
