"""`uqseg commission`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import (
    add_labelled_scans,
    add_measures,
    add_model,
    add_out,
    add_reference,
    options_of,
    user_path,
)
from uqseg.cli.console import progress_bar
from uqseg.ood.measures import DEFAULT_MEASURE, MEASURE_NAMES


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("commission", help="learn from a site's good scans what the model can be trusted on")
    add_model(parser)
    add_labelled_scans(parser, required=False)
    parser.add_argument("--reviewed", action="store_true", help="take the scans whose review needed little change")
    parser.add_argument(
        "--reviews",
        type=user_path,
        nargs="?",
        const=True,
        default=False,
        metavar="DIR",
        help="learn the ranking from the decisions in a batch; without DIR, from all saved on this computer",
    )
    add_reference(parser)
    add_out(parser, "the reference file to write", "FILE")
    parser.add_argument("--save-default", action="store_true", help="also use it whenever no --reference is given")
    parser.add_argument("--measure", choices=MEASURE_NAMES, default=DEFAULT_MEASURE, help="how the scan check scores")
    parser.add_argument("--sensitivity", type=float, metavar="0.9", help="the share of false lesions to call doubtful")
    add_measures(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    names = ("scans", "reviewed", "reviews", "labels", "patients", "out", "save_default", "measure", "sensitivity")
    given = {name: getattr(arguments, name) for name in names} | options_of(arguments)
    with progress_bar() as progress:
        commissioning = uqseg.commission(arguments.model, progress=progress, **given)
    print(commissioning.describe(), f"Saved {arguments.out}", sep="\n")
    return 0
