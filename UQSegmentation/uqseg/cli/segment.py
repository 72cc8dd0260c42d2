"""`uqseg segment`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import add_gate, add_measures, add_model, add_organs, add_out, add_scan, dicom_of, options_of
from uqseg.cli.console import FLAGGED_STATUS, print_summary, progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("segment", help="find a scan's lesions and say how far to trust each")
    add_model(parser, several=True)
    add_scan(parser)
    parser.add_argument("--image", action="append", default=[], metavar="PATH", help="the next channel of the model")
    add_organs(parser)
    add_out(parser)
    add_measures(parser)
    add_gate(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = options_of(arguments)
    scans = {"ct": dicom_of(arguments, "ct"), "pet": dicom_of(arguments, "pet"), "images": arguments.image}
    with progress_bar() as progress:
        result = uqseg.segment(
            arguments.model, **scans, organs=arguments.organs, out=arguments.out, progress=progress, **options
        )
    print_summary(result)
    return FLAGGED_STATUS if result.flagged else 0
