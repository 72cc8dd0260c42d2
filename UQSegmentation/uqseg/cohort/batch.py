"""Segment a cohort."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from uqseg.cohort.case_list import folder_name, read_cases, sources_to_json
from uqseg.cohort.index import CASES, FORMAT_VERSION, INDEX
from uqseg.cohort.parallel import Recipe, over_cluster, over_devices
from uqseg.cohort.summarise import summarise
from uqseg.cohort.work import Failure, Job, run_in_turn, stamp_of
from uqseg.errors import InputError
from uqseg.jsonfile import write_json
from uqseg.model.catalogue import CATALOGUE
from uqseg.model.nnunet.folder import STARTER
from uqseg.ood.reference import NO_REFERENCE
from uqseg.options import Options, check_device
from uqseg.pipeline.segment import ModelSource, Segmenter
from uqseg.progress import Progress, silent, within
from uqseg.report.folder import check_writable
from uqseg.report.result import Row

_STEP = "Cases"
_NOT_RUN = Failure("It has not been run yet; start the same batch again.", bad_input=False)


@dataclass(frozen=True)
class Batch:
    """`cases` has the rows of `cases.csv`. `resumed` counts those that an earlier run had finished."""

    cases: list[Row]
    resumed: int
    failures: dict[str, Failure]


def batch(
    model: ModelSource,
    *,
    cases: str | os.PathLike[str],
    out: str | os.PathLike[str],
    scheduler: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
    **options: Any,
) -> Batch:
    """As `uqseg batch`. `device` may list several, as "cuda:0,cuda:1"; "auto" and "cuda" take every GPU."""
    top, devices = Path(out).expanduser().absolute(), _devices(device)
    check_writable(top)
    if not (top / INDEX).is_file() and (
        taken := [n for n in ("cases.csv", "lesions.csv", "index.html") if (top / n).exists()]
    ):
        raise InputError(
            f"{top} has a {taken[0]} that is not from a batch, and would be replaced; choose another folder."
        )
    spread = scheduler is not None or len(devices) > 1
    segmenter = Segmenter(model, Options(**options, device="cpu" if spread else devices[0]), progress)
    run_stamp, listed = stamp_of(segmenter), read_cases(Path(cases), segmenter.model.settings.channels or ())
    jobs = [Job.of(case, top / CASES / folder_name(case), run_stamp) for case in listed]
    to_do = [job for job in jobs if not job.is_done]
    failures = {job.case.name: _NOT_RUN for job in to_do}

    def write_tables() -> list[Row]:
        entries = [
            {"case": case.name, "folder": f"{CASES}/{folder_name(case)}", "sources": sources_to_json(case)}
            | ({"message": failures[case.name].message} if case.name in failures else {})
            for case in listed
        ]
        return summarise(top, entries)

    top.mkdir(parents=True, exist_ok=True)
    write_json(top / INDEX, {"format_version": FORMAT_VERSION, "cases": []})
    for job in to_do:
        job.clear()
    write_tables()  # so that the tables of a run that is killed show nothing stale
    finished = 0

    def tick() -> None:
        progress(_STEP, finished / len(to_do))

    if not spread:
        outcomes = run_in_turn(segmenter, to_do, lambda number: within(progress, _STEP, number, len(to_do)))
    else:
        recipe = _recipe(segmenter, run_stamp, devices[0] if len(devices) == 1 else "auto")
        outcomes = (
            over_cluster(recipe, to_do, scheduler, tick) if scheduler else over_devices(recipe, to_do, devices, tick)
        )
    try:
        for job, failure in outcomes:
            finished += 1
            del failures[job.case.name]
            failures |= {job.case.name: failure} if failure else {}
    finally:
        rows = write_tables()
    return Batch(rows, len(jobs) - len(to_do), failures)


def _devices(wish: str) -> list[str]:
    devices = wish.replace(" ", "").split(",")
    for device in devices:
        check_device(device)
    if wish in ("auto", "cuda") and torch.cuda.device_count() > 1:
        return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return devices


def _recipe(segmenter: Segmenter, stamp: str, device: str) -> Recipe:
    """With absolute paths, since a worker starts in a folder of its own."""
    source, reference = segmenter.model.source, segmenter.options.reference
    if reference not in (None, NO_REFERENCE):
        reference = Path(str(reference)).expanduser().absolute()
    options = replace(segmenter.options, device=device, reference=reference, folds=list(segmenter.model.sha256))
    return Recipe(
        source if source in (STARTER, *CATALOGUE) else str(Path(source).expanduser().absolute()), options, stamp
    )
