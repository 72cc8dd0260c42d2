"""Read a result's folder, of any format version."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.export import layout
from uqseg.export.report_pictures import pictures_in_archive, pictures_in_version_1_report
from uqseg.export.stored_maps import StoredMaps, changed_file, volume_in
from uqseg.findings import events, version_1
from uqseg.findings.document import from_document
from uqseg.findings.events import Event
from uqseg.findings.lesion import Measurements
from uqseg.findings.result import FORMAT_VERSION
from uqseg.findings.review import Review
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import Outline
from uqseg.lesions.regions import Regions
from uqseg.plain import from_plain
from uqseg.storage.json_file import json_bytes, parsing, read_json
from uqseg.storage.transaction import LOCK, PREVIOUS, is_unsettled, locked, settled


@dataclass(frozen=True)
class BatchStamp:
    """Digests of what a batch's case rests on: its input files, and everything else."""

    inputs: str
    settings: str


@dataclass(frozen=True, eq=False)
class Stored:
    """A folder as it was read. `files` has the content of each file that is as it was written.

    If it `is_intact`, all are, and they show the review as it stands.
    """

    review: Review
    files: Mapping[str, bytes]
    is_intact: bool
    stamp: BatchStamp | None
    dicom_note: str | None

    @property
    def pictures(self) -> dict[str, bytes]:
        if layout.PICTURES in self.files:
            return pictures_in_archive(self.files[layout.PICTURES])
        return pictures_in_version_1_report(self.files.get(layout.REPORT, b""), self.review.result)


def result_folders(top: Path) -> list[Path]:
    """Every present result at or below `top`."""
    if not top.is_dir():
        raise InputError(f"There is no folder {top}; check the path.")
    folders = (file.parent for file in sorted(top.rglob(layout.SUMMARY)))
    return [folder for folder in folders if not _is_set_aside(folder.relative_to(top))]


def read_summary(folder: Path) -> dict[str, Any]:
    """`result.json` alone."""
    with settled(folder):
        return _summary(folder)


def read_folder(folder: Path) -> Stored:
    """It takes the lock only if it meets a writer, so a read-only folder opens too."""
    try:
        if not is_unsettled(folder):
            return read_locked_folder(folder)
    except InputError:
        if not os.access(folder / LOCK, os.W_OK):  # then no writer can have been the cause
            raise
    with locked(folder):
        return read_locked_folder(folder)


def read_locked_folder(folder: Path) -> Stored:
    document = _summary(folder)
    with parsing(str(folder / layout.SUMMARY)):
        files, is_intact = _unchanged_files(folder, document)
        grid = Grid.from_json(document["provenance"]["grid"])
        maps = StoredMaps(folder, files, grid)
        if document["format_version"] == 1:
            review = version_1.migrate(document, *_version_1_outlines(folder, document, files, grid), maps)
            stamp = None
        else:
            measured = from_plain(Mapping[str, Measurements], document["redrawn"])  # type: ignore[type-abstract]
            review = Review(replace(from_document(document), maps=maps), measured=measured)
            stamp = document["batch_stamp"] and from_plain(BatchStamp, document["batch_stamp"])
    review.join(saved := read_events(folder))
    is_intact &= document.get("review_sha256") == digest_of_events(saved)
    files[layout.SUMMARY] = json_bytes(document)
    return Stored(review, files, is_intact, stamp, document.get("dicom_note"))


def read_events(folder: Path) -> tuple[Event, ...]:
    file = folder / layout.REVIEW
    if not file.exists():
        return ()
    content = read_json(file, format_version=events.FORMAT_VERSION)
    with parsing(str(file)):
        return tuple(map(events.event_from_json, content["events"]))


def digest_of_events(review_events: tuple[Event, ...]) -> str | None:
    return hashlib.sha256(" ".join(event.id for event in review_events).encode()).hexdigest() if review_events else None


def _summary(folder: Path) -> dict[str, Any]:
    return read_json(folder / layout.SUMMARY, format_version=FORMAT_VERSION)


def _is_set_aside(relative: Path) -> bool:
    return PREVIOUS in relative.parts[:-1] or any(part.startswith(".") for part in relative.parts)


def _unchanged_files(folder: Path, document: Mapping[str, Any]) -> tuple[dict[str, bytes], bool]:
    """A table or page can be written again, but a changed image means that the numbers are no longer its own."""
    files, listed = {}, [name for name in layout.RESULT_LAYOUT.names if name in document["files"]]
    for name in listed:
        content = (folder / name).read_bytes() if (folder / name).is_file() else None
        if content is not None and document.get("sha256", {}).get(name) in (None, hashlib.sha256(content).hexdigest()):
            files[name] = content
        elif name in layout.IMAGES:
            raise changed_file(folder / name)
    return files, len(files) == len(listed)


def _version_1_outlines(
    folder: Path, document: Mapping[str, Any], files: Mapping[str, bytes], grid: Grid
) -> tuple[dict[int, Outline], dict[int, Outline]]:
    """Of the lesions, and of the possibly missed regions. With no digest to go by, the volumes must fit the table."""

    def outlines_in(name: str) -> dict[int, Outline]:
        if name not in files:
            return {}
        ids = volume_in(files[name], grid, folder / name).array
        voxels = np.argwhere(ids)
        numbers, owners = np.unique(ids[*voxels.T], return_inverse=True)
        return dict(
            zip(numbers.tolist(), map(Outline.of, Regions.grouped(grid, voxels, owners, len(numbers))), strict=True)
        )

    kept, rows = outlines_in(layout.LESION_IDS), document["tables"].get("lesions", {"rows": []})["rows"]
    listed = {row["id"]: round(row["volume_ml"] / grid.voxel_ml) for row in rows if row.get("decision") != "rejected"}
    if {number: size for number, size in listed.items() if size} != {number: len(o) for number, o in kept.items()}:
        raise changed_file(folder / layout.LESION_IDS)
    return outlines_in(layout.REJECTED_IDS) | kept, outlines_in(layout.MISSED_IDS)
