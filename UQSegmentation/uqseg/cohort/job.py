"""One case of a batch, from its files to its folder."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqseg.cohort.digests import are_at_hand, digest_of, digest_of_files, digest_of_paths
from uqseg.cohort.finders import Finders
from uqseg.cohort.index import Sources
from uqseg.errors import CancelledError, InputError, explain
from uqseg.export.read_folder import BatchStamp, read_folder
from uqseg.export.write_folder import ResultFolder
from uqseg.findings.result import Result
from uqseg.imaging.dicom.source import Dicom
from uqseg.model.nnunet.folder import NAMED_MODELS
from uqseg.pipeline.cases import Case
from uqseg.pipeline.finder import Run
from uqseg.progress import Progress, silent


@dataclass(frozen=True)
class Failure:
    """Why a batch's case could not be run.

    Attributes:
        message: The cause and the remedy.
        bad_input: Whether the case's own files are at fault.

    Example:
        >>> uqseg.batch("my_model", cases="good_scans", pet_units="suv", out="cohort").failures
        {}
    """

    message: str
    bad_input: bool


class State(enum.Enum):
    TO_DO = enum.auto()
    DONE = enum.auto()
    DONE_BUT_SCAN_ABSENT = enum.auto()


@dataclass(frozen=True)
class Job:
    """`run_settings` changes with anything, beside the case itself, that could change its result."""

    case: Case
    folder: Path
    run_settings: str

    @property
    def sources(self) -> Sources:
        case: Any = self.case  # a case list names files, never volumes
        return Sources(case.ct, case.pet, case.images)

    def state(self) -> State:
        try:
            stored = read_folder(self.folder)
            if stored.stamp is None or not stored.is_intact:
                return State.TO_DO
            if not all(path.exists() for path in self.case.outline_paths):
                return State.DONE_BUT_SCAN_ABSENT
            if stored.stamp.settings != self._settings():
                return State.TO_DO
            if not are_at_hand(self.sources):
                return State.DONE_BUT_SCAN_ABSENT
            return State.DONE if stored.stamp.inputs == digest_of_files(self.sources) else State.TO_DO
        except (InputError, OSError):  # running it will mend that, or say what is wrong
            return State.TO_DO

    def read(self, finders: Finders) -> tuple[Run, BatchStamp]:
        """The digest comes first, so that a file which changes meanwhile is read again next time."""
        self.output.check(self.case.outline_paths)
        stamp = BatchStamp(digest_of_files(self.sources), self._settings())
        with self._setting_aside():
            run = finders.begin(self.case)

        def rest(progress: Progress) -> Result:
            with self._setting_aside() if self.case.has_outlines else nullcontext():
                return run(progress)

        return rest, stamp

    @contextmanager
    def _setting_aside(self) -> Iterator[None]:
        """If its files are there and cannot be used, any result is of what they once were."""
        try:
            yield
        except InputError:
            if all(path.exists() for path in self.case.paths) and self.folder.is_dir():
                self.output.set_aside()
            raise

    @property
    def output(self) -> ResultFolder:
        return ResultFolder(self.folder, is_reserved=True)

    def _settings(self) -> str:
        sources = [source for source in (self.case.ct, self.case.pet) if isinstance(source, Dicom)]
        case, outlines = self.case, [digest_of_paths([path]) for path in self.case.outline_paths]
        given = [
            outlines,
            len(case.lesions),
            len(case.probability),
            case.threshold,
            str(case.organs) in NAMED_MODELS and case.organs,
        ]
        return digest_of([self.run_settings, case.pet_units, [vars(each) | {"path": None} for each in sources], given])


Outcomes = Iterator[tuple[Job, Failure | None]]


def run_in_turn(
    finders: Finders,
    jobs: Sequence[Job],
    progress: Callable[[int], Progress] = lambda number: silent,
    starting: Callable[[Job], None] = lambda job: None,
) -> Outcomes:
    """While one case is in the network, the next is being read and the last written."""

    def read(job: Job) -> tuple[Run, BatchStamp]:
        starting(job)
        return job.read(finders)

    def save(job: Job, result: Result, stamp: BatchStamp) -> None:
        job.output.save_result(result, stamp)

    def compute(job: Job, number: int, reading: Future[tuple[Run, BatchStamp]]) -> Future[None]:
        run, stamp = reading.result()
        return writer.submit(save, job, run(progress(number)), stamp)

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reads = (reader.submit(read, job) for job in jobs)
        ahead = next(reads, None)
        writing: list[tuple[Job, Future[None]]] = []
        for number, job in enumerate(jobs):
            reading, ahead = ahead, next(reads, None)
            outcome = _attempt(compute, job, number, reading)
            yield from ((earlier, _attempt(future.result)) for earlier, future in writing)
            writing = []
            if isinstance(outcome, Failure):
                yield job, outcome
            else:
                writing.append((job, outcome))
        yield from ((earlier, _attempt(future.result)) for earlier, future in writing)


def failure_of(error: BaseException) -> Failure:
    known = explain(error)
    return Failure(str(known or f"It failed unexpectedly ({type(error).__name__})."), isinstance(known, InputError))


def _attempt[Answer](work: Callable[..., Answer], *arguments: Any) -> Answer | Failure:
    try:
        return work(*arguments)
    except CancelledError:
        raise
    except Exception as error:  # one bad case must not stop the rest
        return failure_of(error)
