"""Where the scans are that a model did well on, by their reviews. They can become its reference."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from uqseg.errors import InputError
from uqseg.findings.review import Review
from uqseg.findings.study import Fingerprint
from uqseg.home import GOOD_SCANS, note_files, notes_folder
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.files import Source, read_volume
from uqseg.imaging.scan import as_examined
from uqseg.imaging.volume import Volume
from uqseg.plain import from_plain, to_plain
from uqseg.storage.json_file import parsing, read_json
from uqseg.storage.single_file import write_json

FORMAT_VERSION = 1
ENOUGH = 20
_LEAST_DICE = 0.9


@dataclass(frozen=True)
class Place:
    """A file, a folder or the files of a series, and what is to be found there."""

    paths: tuple[str, ...]
    series: str | None
    fingerprint: Fingerprint

    @classmethod
    def of(cls, source: Source, fingerprint: Fingerprint) -> Place | None:
        if isinstance(source, Volume):
            return None
        path, series = (source.path, source.series) if isinstance(source, Dicom) else (source, None)
        paths = path if isinstance(path, list | tuple) else [path]
        absolute = tuple(str(Path(each).expanduser().absolute()) for each in paths)  # type: ignore[arg-type]
        return cls(absolute, None if series is None else str(series), fingerprint)

    def read(self, role: str) -> Volume:
        source: Source = self.paths[0] if len(self.paths) == 1 else Dicom(list(self.paths))
        if self.series is not None:
            source = Dicom(self.paths[0], series=self.series)
        volume = read_volume(source, role=role, suv_factors=self.fingerprint.suv_factors)
        if not self.fingerprint.fits(as_examined(volume, role)):
            raise InputError("It has changed since it was reviewed.")
        return volume


@dataclass(frozen=True)
class ReviewedScan:
    places: Mapping[str, Place]
    suv_source: str | None

    def read(self) -> dict[str, Volume]:
        volumes = {role: place.read(role) for role, place in self.places.items()}
        if "pet" in volumes:
            volumes["pet"] = replace(volumes["pet"], suv_source=self.suv_source)
        return volumes


def needed_little_change(review: Review) -> bool:
    """The scan passed its checks, every lesion is decided, and the mask is nearly the model's."""
    computed, reviewed = review.computed, review.result
    if computed.flagged or not reviewed.readers or any(lesion.needs_decision for lesion in reviewed.lesions):
        return False
    found = {lesion.uid: lesion.outline for lesion in computed.lesions}
    shared = sum(found[each.uid].holds(each.voxels).sum() for each in reviewed.counted if each.uid in found)
    voxels = sum(len(lesion.outline) for lesion in (*computed.lesions, *reviewed.counted))
    return 2 * shared >= _LEAST_DICE * voxels


def note_review(review: Review, sources: Mapping[str, Source]) -> None:
    """List the scan, or take it off the list. This never costs a save."""
    study, model = review.computed.study, review.computed.provenance.model
    if study.digest is None:
        return
    file = notes_folder(GOOD_SCANS, next(iter(model.weights_sha256.values()))) / f"{study.digest}.json"
    places = {role: role in sources and Place.of(sources[role], each) for role, each in study.fingerprints.items()}
    with contextlib.suppress(OSError):
        if not needed_little_change(review):
            file.unlink(missing_ok=True)
        elif all(places.values()):
            content = {"places": to_plain(places), "suv_source": study.suv_source}
            write_json(file, {"format_version": FORMAT_VERSION, **content})


def reviewed_files(weights: Collection[str]) -> list[Path]:
    return note_files(GOOD_SCANS, weights)


def read_reviewed(file: Path) -> ReviewedScan:
    with parsing(str(file)):
        return from_plain(ReviewedScan, read_json(file, format_version=FORMAT_VERSION))
