"""`uqseg segment`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import add_gate, add_measures, add_model, add_out, add_suv_facts, dicom_of, options_of
from uqseg.cli.console import FLAGGED_STATUS, print_summary, progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("segment", help="find a scan's lesions and say how far to trust each")
    add_model(parser)
    parser.add_argument("--ct", metavar="PATH", help="the CT, in HU: NIfTI, NRRD, MetaImage or a DICOM folder")
    parser.add_argument("--pet", metavar="PATH", help="the PET, on any grid that overlaps the CT")
    parser.add_argument("--image", action="append", default=[], metavar="PATH", help="the next channel of the model")
    add_out(parser)
    add_measures(parser)
    add_gate(parser)
    parser.add_argument("--ct-series", metavar="N", help="the CT's series number or UID, if its folder holds several")
    add_suv_facts(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = options_of(arguments)
    scans = {"ct": dicom_of(arguments, "ct"), "pet": dicom_of(arguments, "pet"), "images": arguments.image}
    with progress_bar() as progress:
        result = uqseg.segment(arguments.model, **scans, out=arguments.out, progress=progress, **options)
    print_summary(result)
    return FLAGGED_STATUS if result.flagged else 0
