"""`uqseg measure`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import (
    add_checks,
    add_device,
    add_lesion_labels,
    add_method,
    add_organs,
    add_out,
    add_pet_units,
    add_scan,
    add_threshold,
    dicom_of,
    options_of,
)
from uqseg.cli.console import FLAGGED_STATUS, print_summary, progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("measure", help="make the same result from masks, probabilities or an SUV threshold")
    add_scan(parser)
    add_pet_units(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    several = {"nargs": "+", "action": "extend", "metavar": "FILE"}
    source.add_argument("--lesions", **several, help="a mask: NIfTI, NRRD, .seg.nrrd or DICOM SEG; several are members")  # type: ignore[arg-type]
    source.add_argument("--probability", **several, help="a map from 0 to 1, or nnU-Net's .npz; several are members")  # type: ignore[arg-type]
    add_threshold(source)
    add_lesion_labels(parser)
    add_organs(parser)
    add_out(parser)
    add_method(parser)
    add_checks(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    names = ("lesions", "probability", "threshold", "lesion_labels", "organs", "out")
    given = {name: getattr(arguments, name) for name in names} | options_of(arguments)
    with progress_bar() as progress:
        result = uqseg.measure(ct=dicom_of(arguments, "ct"), pet=dicom_of(arguments, "pet"), progress=progress, **given)
    print_summary(result)
    return FLAGGED_STATUS if result.flagged else 0
