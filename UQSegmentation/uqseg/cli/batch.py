"""`uqseg batch`."""

from __future__ import annotations

import argparse
import sys
from collections import Counter

import uqseg
from uqseg.cli.arguments import (
    add_gate,
    add_lesion_labels,
    add_measures,
    add_model,
    add_organs,
    add_out,
    add_threshold,
    options_of,
    user_path,
)
from uqseg.cli.console import FLAGGED_STATUS, progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("batch", help="segment a cohort, and order its cases by need for review")
    add_model(parser, required=False, several=True)
    add_threshold(parser)
    add_lesion_labels(parser)
    add_organs(parser)
    parser.add_argument(
        "--cases", "--scans", type=user_path, required=True, metavar="PATH", help="a folder of scans, or a CSV list"
    )
    add_out(parser, "folder for the results; a batch that was stopped goes on where it was")
    add_measures(parser)
    add_gate(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the cases on a Dask cluster that you trust")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    device, arguments.device = arguments.device, None  # which may be a list here
    names = ("cases", "out", "scheduler", "threshold", "lesion_labels", "organs")
    given = {name: getattr(arguments, name) for name in names} | options_of(arguments)
    with progress_bar() as progress:
        batch = uqseg.batch(arguments.model, device=device, progress=progress, **given)
    for name, failure in batch.failures.items():
        print(f"uqseg: Case {name}: {failure.message}", file=sys.stderr)
    counts = Counter(case.status.value for case in batch.cases if case.name not in batch.failures)
    resumed = f" ({batch.resumed} were finished before)" if batch.resumed else ""
    print(f"{counts['done']} done, {counts['flagged']} flagged, {len(batch.failures)} failed{resumed}.")
    if to_look_at := [case.name for case in batch.cases if case.get("another_look")]:
        print(f"The review needs another look in: {', '.join(to_look_at)}.")
    print(f"Index: {arguments.out / 'index.html'}")
    if batch.failures:
        return 2 if all(failure.bad_input for failure in batch.failures.values()) else 1
    return FLAGGED_STATUS if counts["flagged"] else 0
