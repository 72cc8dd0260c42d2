"""Segment a cohort."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import torch

from uqseg.cohort.case_list import folder_name, read_cases
from uqseg.cohort.case_summary import CaseSummary
from uqseg.cohort.finders import Finders, Recipe
from uqseg.cohort.index import CASES, Entry
from uqseg.cohort.job import Failure, Job, Outcomes, State, run_in_turn
from uqseg.cohort.parallel import over_cluster, over_devices
from uqseg.cohort.summarise import BATCH_LAYOUT, summarise
from uqseg.errors import InputError
from uqseg.model.load import ModelSource
from uqseg.options import OptionKeywords, Options, check_device, threshold_named
from uqseg.pipeline.organs import OrganSource
from uqseg.progress import Progress, silent, within
from uqseg.storage.output_folder import OutputFolder
from uqseg.storage.transaction import locked

_STEP = "Cases"
_OWN_FOLDER = ".uqseg-batch"  # has the lock of the whole run, and a mark for each case that is being worked on
_MARK = ".running"
_NOT_RUN = Failure("It has not been run yet; start the same batch again.", bad_input=False)
_SCAN_ABSENT = Failure("A file of it is not where the list says, so its earlier result stays; check the path.", True)


@dataclass(frozen=True)
class Batch:
    """What `batch` did.

    Attributes:
        cases: Those that were listed, in the order in which they need review.
        resumed: How many of them an earlier run had finished.
        failures: By the case's name.

    Example:
        >>> first, again = (uqseg.batch("my_model", cases="good_scans", out="twice") for _ in range(2))
        >>> first.resumed, again.resumed == len(again.cases)
        (0, True)
    """

    cases: Sequence[CaseSummary]
    resumed: int
    failures: Mapping[str, Failure]


def batch(
    model: ModelSource | Sequence[ModelSource] | None = None,
    *,
    cases: str | os.PathLike[str],
    out: str | os.PathLike[str],
    threshold: str | None = None,
    lesion_labels: Sequence[int | str] | None = None,
    organs: OrganSource | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionKeywords],
) -> Batch:
    """Segment a cohort and order its cases by need for review, as `uqseg batch` does. A bad case stops no other.

    Args:
        model: As for `segment`. So are `organs` and `progress`. A case of a list that has `lesions`, `probability` or
            a `threshold` needs none, and is measured.
        cases: A folder of files named `CASE_0000.nii.gz`, a folder with one DICOM folder a case, or a CSV list.
        out: The batch's folder. A case there is computed again only if its files' content, the model or the options
            changed, and then keeps its review.
        threshold: In place of a model. It and `lesion_labels` are as for `measure`.
        scheduler: The address of a Dask cluster to use.
        **options: The fields of `Options`. `device` may list several, as "cuda:0,cuda:1"; "auto" takes every GPU.

    Raises:
        InputError: If the model, the list or an option cannot be used, or a file of the user's would be replaced.
        UQSegError: If another batch is running in `out`.

    Example:
        >>> cohort = uqseg.batch("my_model", cases="good_scans", pet_units="suv", out="cohort")
        >>> volumes_ml = {case.name: case.totals.volume_ml for case in cohort.cases if case.totals}
    """
    top, listing = Path(out).expanduser().absolute(), Path(cases).expanduser()
    devices = _devices(options.get("device", "auto"))
    OutputFolder(top, BATCH_LAYOUT).check([listing])
    is_parallel = scheduler is not None or len(devices) > 1
    options["device"] = "cpu" if is_parallel else devices[0]
    models = [] if model is None else list(model) if isinstance(model, list | tuple) else [model]
    if threshold is not None and models:
        raise InputError("Give the batch either a model or a threshold.")
    finders = Finders(Recipe(models, Options(**options), organs, lesion_labels), progress)
    listed = read_cases(listing, finders.roles)
    if threshold is not None:
        threshold_named(threshold)
        listed = [case if case.has_outlines else replace(case, threshold=threshold) for case in listed]
    if not models and not any(case.has_outlines for case in listed):
        raise InputError("Give a --model or a --threshold, or a list with the column lesions or probability.")
    digests = {kind: finders.settings(has_outlines=kind) for kind in (False, True)}
    jobs = [Job(case, top / CASES / folder_name(case), digests[case.has_outlines]) for case in listed]
    with locked(top / _OWN_FOLDER, patience_s=0, name=top):
        run = _Run(top, jobs, progress)
        run.write_tables()  # so that those of a run that is killed show nothing stale
        recipe = finders.portable(devices[0] if len(devices) == 1 else "auto")
        try:
            if scheduler is not None:
                run.follow(over_cluster(recipe, run.to_do, scheduler, run.tick))
            elif is_parallel:
                run.follow(over_devices(recipe, run.to_do, devices, run.tick))
            else:
                run.in_this_process(finders, recipe)
        finally:
            summaries = run.write_tables()
    folders = {entry.folder for entry in run.entries()}
    return Batch([case for case in summaries if case.folder in folders], run.resumed, run.failures)


class _Run:
    def __init__(self, top: Path, jobs: Sequence[Job], progress: Progress) -> None:
        self._top, self._jobs, self._progress, self._finished = top, jobs, progress, 0
        self.to_do: list[Job] = []
        self.failures: dict[str, Failure] = {}
        self.resumed = 0
        for number, job in enumerate(jobs):
            progress("Looking for earlier results", number / len(jobs))
            state = job.state()
            if state is State.TO_DO:
                self.to_do.append(job)
                self.failures[job.case.name] = _NOT_RUN
            elif state is State.DONE_BUT_SCAN_ABSENT:
                self.failures[job.case.name] = _SCAN_ABSENT
            else:
                self.resumed += 1

    def entries(self) -> Iterator[Entry]:
        for job in self._jobs:
            failure = self.failures.get(job.case.name)
            message = None if failure is None or failure is _SCAN_ABSENT else failure.message
            yield Entry(job.case.name, f"{CASES}/{job.folder.name}", job.sources.without_patient_details(), message)

    def write_tables(self) -> list[CaseSummary]:
        return summarise(self._top, list(self.entries()))

    def tick(self) -> None:
        self._progress(_STEP, self._finished / len(self.to_do))

    def follow(self, outcomes: Outcomes) -> None:
        for job, failure in outcomes:
            self._finished += 1
            self._mark_of(job).unlink(missing_ok=True)
            del self.failures[job.case.name]
            if failure is not None:
                self.failures[job.case.name] = failure

    def in_this_process(self, finders: Finders, recipe: Recipe) -> None:
        """But for the cases that a killed run was working on: they go last, and where they can kill only themselves."""
        suspects = [job for job in self.to_do if self._mark_of(job).exists()]
        others = [job for job in self.to_do if not self._mark_of(job).exists()]

        def progress(number: int) -> Progress:
            return within(self._progress, _STEP, number, len(self.to_do))

        try:
            self.follow(run_in_turn(finders, others, progress, lambda job: self._mark_of(job).touch()))
        finally:
            for job in others:
                self._mark_of(job).unlink(missing_ok=True)
        if suspects:
            self.write_tables()
            self.follow(over_devices(recipe, suspects, [recipe.options.device], self.tick))

    def _mark_of(self, job: Job) -> Path:
        return self._top / _OWN_FOLDER / f"{job.folder.name}{_MARK}"


def _devices(wish: str) -> list[str]:
    devices = wish.replace(" ", "").split(",")
    for device in devices:
        check_device(device)
    if wish in ("auto", "cuda") and torch.cuda.device_count() > 1:
        return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return devices
