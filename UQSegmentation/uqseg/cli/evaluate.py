"""`uqseg evaluate`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import (
    add_labelled_scans,
    add_lesion_labels,
    add_measures,
    add_model,
    add_out,
    add_reference,
    options_of,
    user_path,
)
from uqseg.cli.console import print_table, progress_bar
from uqseg.errors import InputError

_TOO_LONG_TO_PRINT = ("scans", "lesions", "missed_recall", "risk_coverage", "infoood_steps")


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("evaluate", help="measure how well uncertainty and the scan check work on your scans")
    add_model(parser, required=False)
    add_labelled_scans(parser, required=False)
    parser.add_argument(
        "--results", type=user_path, metavar="DIR", help="score saved results, in place of a model and scans"
    )
    add_lesion_labels(parser)
    add_out(parser, "folder for the tables and plots")
    add_measures(parser)
    add_reference(parser)
    group = parser.add_argument_group("further assessments")
    group.add_argument(
        "--degrade", action="append", type=degradation, metavar="KIND[=SIGMAS]", help="noise, speckle or blur=0.5,1,2"
    )
    group.add_argument("--poor-scans", type=user_path, metavar="DIR", help="worse scans of the same cases, registered")
    group.add_argument("--grades", type=user_path, metavar="CSV", help="readers' grades: the columns case, id, grade")
    group.add_argument("--readers", type=user_path, metavar="DIR", help="several readers' outlines: bit k is reader k")
    group.add_argument("--reference-scans", type=user_path, metavar="DIR", help="good scans, to assess the scan check")
    group.add_argument("--betas", type=numbers, default=(), metavar="1,1000", help="InfoOOD's betas to compare")
    parser.set_defaults(run=run)


def numbers(text: str) -> list[float]:
    values = [float(part) for part in text.split(",") if part]
    if not all(0 < value < float("inf") for value in values):
        raise ValueError(text)
    return values


def degradation(text: str) -> tuple[str, list[float]]:
    kind, _, sigmas = text.partition("=")
    return kind, numbers(sigmas)


def run(arguments: argparse.Namespace) -> int:
    shared = {name: getattr(arguments, name) for name in ("labels", "patients", "out")}
    given = {
        name: getattr(arguments, name)
        for name in ("scans", "grades", "readers", "poor_scans", "reference_scans", "betas")
    }
    given["degrade"] = dict(arguments.degrade or ())
    with progress_bar() as progress:
        if arguments.results is not None:
            if arguments.model or any(given.values()):
                raise InputError("Saved results are scored with no model or scans; give only --labels and --patients.")
            evaluation = uqseg.evaluate_results(
                arguments.results, lesion_labels=arguments.lesion_labels, progress=progress, **shared
            )
        elif arguments.model and arguments.scans and not arguments.lesion_labels:
            evaluation = uqseg.evaluate(arguments.model, progress=progress, **shared, **given, **options_of(arguments))
        else:
            raise InputError("Give --model and --scans; or --results, which alone takes --lesion-labels.")
    for name, rows in evaluation.tables.items():
        if rows and name not in _TOO_LONG_TO_PRINT:
            print_table(name, rows)
    print(f"Tables and plots: {arguments.out}")
    return 0
