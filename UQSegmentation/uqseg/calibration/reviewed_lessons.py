"""The lessons of saved reviews: those in a folder, or those that were noted as each was saved."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from uqseg.calibration.lesson import Lesson
from uqseg.errors import InputError
from uqseg.export.read_folder import read_folder, result_folders
from uqseg.findings.review import Review
from uqseg.home import LESSONS, note_files, notes_folder
from uqseg.plain import from_plain, to_plain
from uqseg.progress import Progress
from uqseg.storage.json_file import parsing, read_json
from uqseg.storage.single_file import write_json

FORMAT_VERSION = 1


def note_lesson(review: Review) -> None:
    """Keep what it teaches, in place of what the scan taught before. This never costs a save."""
    digest, weights = review.computed.study.digest, review.computed.provenance.model.weights_sha256
    if digest is None:
        return
    file, lesson = notes_folder(LESSONS, min(weights.values())) / f"{digest}.json", Lesson.of_review(digest, review)
    with contextlib.suppress(OSError):
        if lesson is None:
            file.unlink(missing_ok=True)
        else:
            write_json(file, {"format_version": FORMAT_VERSION, **to_plain(lesson)})


def noted_lessons(weights: Collection[str]) -> Iterator[Lesson]:
    for file in note_files(LESSONS, weights):
        with parsing(str(file)):
            yield from_plain(Lesson, read_json(file, format_version=FORMAT_VERSION))


def lessons_in(top: Path, patients: Mapping[str, str] | None, progress: Progress) -> list[Lesson]:
    """`patients` is by the name of a result's folder. A scan that was saved twice counts once."""
    folders, lessons = result_folders(top), {}
    for number, folder in enumerate(folders):
        progress("Reading the reviews", number / len(folders))
        review = read_folder(folder).review
        scan = review.computed.study.digest or str(folder)
        if lesson := Lesson.of_review(scan, review):
            lessons[scan] = lesson if patients is None else replace(lesson, patient=_patient_of(folder, patients))
    return list(lessons.values())


def _patient_of(folder: Path, patients: Mapping[str, str]) -> str:
    if folder.name not in patients:
        raise InputError(f"The table of patients names none for the reviewed case {folder.name}; add it.")
    return patients[folder.name]


def of_one_kind(lessons: Sequence[Lesson], weights: Collection[str], lesion_labels: Collection[int]) -> list[Lesson]:
    """Those from these weights that were run in the commonest way."""
    own = [
        lesson
        for lesson in lessons
        if set(lesson.conditions.weights) <= set(weights) and set(lesson.conditions.lesion_labels) == set(lesion_labels)
    ]
    if not own:
        raise InputError(
            "There is no review of this model's results to learn from. Flagged scans do not count, nor do results of "
            "release 0.1, until they are computed again; review some cases, and save them."
        )
    ((commonest, _),) = collections.Counter(lesson.conditions.passes for lesson in own).most_common(1)
    return [lesson for lesson in own if lesson.conditions.passes == commonest]
