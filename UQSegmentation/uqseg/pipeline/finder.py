"""What turns a case into a result: a model, an ensemble, or outlines that are given."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from uqseg.export.savable import SavableResult
from uqseg.export.write_folder import ResultFolder
from uqseg.findings.result import Result
from uqseg.pipeline.cases import Case
from uqseg.progress import Progress

Run = Callable[[Progress], Result]


class Finder(Protocol):
    @property
    def roles(self) -> Sequence[str]:
        """Of the images that it takes, in its order."""

    @property
    def identity(self) -> list:
        """Plain data that changes with anything, beside the case, that could change a result."""

    def begin(self, case: Case) -> Run:
        """Read the scan, and give the rest of the work to be done later."""


def run_case(
    make: Callable[[], Finder], case: Case, out: str | os.PathLike[str] | None, progress: Progress
) -> SavableResult:
    """The folder is checked before any work is done."""
    folder = None if out is None else ResultFolder(Path(out))
    if folder is not None:
        folder.check(case.paths)
    finder = make()
    progress("Reading the scan", 0)
    result = finder.begin(case)(progress)
    if folder is None:
        return SavableResult.of(result, result)
    progress("Saving", 0)
    saved = folder.save_result(result)
    return SavableResult.of(saved.review.result, saved.review, saved.dicom_note)
