"""`uqseg suv`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import add_out, add_suv_facts, dicom_of
from uqseg.errors import InputError

_DESCRIPTION = "SUVbw"


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("suv", help="convert a DICOM PET series to a NIfTI file in SUVbw")
    parser.add_argument("pet", metavar="DICOM_DIR")
    add_out(parser, "the file to write, ending in .nii.gz or .nii", "FILE")
    add_suv_facts(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from uqseg.imaging.files import NIFTI_ENDINGS
    from uqseg.imaging.nifti import has_description, write_nifti
    from uqseg.storage.single_file import check_replaceable, replacing

    if not arguments.out.name.endswith(NIFTI_ENDINGS):
        raise InputError(f"The output {arguments.out.name} must end in {' or '.join(NIFTI_ENDINGS)}.")
    check_replaceable(arguments.out, "SUV volume", lambda file: has_description(file, _DESCRIPTION))
    pet = uqseg.read_volume(dicom_of(arguments, "pet", always=True), role="pet")
    with replacing(arguments.out) as draft:
        write_nifti(pet, draft, description=_DESCRIPTION)
    print(f"Saved {arguments.out}; the highest SUV is {pet.array.max():.2f}.")
    return 0
