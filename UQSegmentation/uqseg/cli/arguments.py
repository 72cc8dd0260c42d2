"""Options that several commands share."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from uqseg.imaging.dicom.source import Dicom
from uqseg.options import Options
from uqseg.uncertainty.methods import METHOD_NAMES


def comma_list(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def name_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def number_list(text: str) -> tuple[int, ...]:
    return tuple(map(int, comma_list(text)))


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_out(parser: argparse.ArgumentParser, what: str = "folder for the results", metavar: str = "DIR") -> None:
    parser.add_argument("--out", type=user_path, required=True, metavar=metavar, help=what)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")


def add_model(parser: argparse.ArgumentParser, *, required: bool = True, several: bool = False) -> None:
    """The model, and how it is run."""
    what = "an nnU-Net v2 folder or zip, or 'starter'" + ("; give several for an ensemble" if several else "")
    parser.add_argument(
        "--model", required=required, action="append" if several else "store", metavar="FOLDER", help=what
    )
    parser.add_argument("--folds", type=comma_list, metavar="0,1", help="the folds to use (default: every one)")
    parser.add_argument("--no-mirror", dest="mirror", action="store_false", help="leave out the mirror images")
    parser.add_argument("--fast", action="store_true", help="one pass of one fold, on fewer tiles: less accurate")
    parser.add_argument("--compute-everything", action="store_true", help="run every pass on empty tiles too")
    add_pet_units(parser)
    add_device(parser)


def add_pet_units(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pet-units", type=str.lower, choices=["suv"], help="confirm that the PET file holds SUVbw")


def add_scan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ct", metavar="PATH", help="the CT, in HU: NIfTI, NRRD, MetaImage or a DICOM folder")
    parser.add_argument("--pet", metavar="PATH", help="the PET, on any grid that overlaps the CT")
    parser.add_argument("--ct-series", metavar="N", help="the CT's series number or UID, if its folder holds several")
    add_suv_facts(parser)


def add_threshold(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--threshold", metavar="suv4|suv2.5|41%", help="outline the PET at an SUV, or at 41%% of each SUVmax"
    )


def add_lesion_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lesion-labels", type=name_list, metavar="2,GTV", help="the segments or classes that are lesions"
    )


def add_organs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--organs", metavar="FILE_OR_MODEL", help="a segmentation or a model of organs, for each lesion's site"
    )


def add_method(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", choices=METHOD_NAMES, help="what ranks and colours the lesions (default: combined)")
    parser.add_argument("--also", type=comma_list, metavar="METHODS", help="further methods to put in the table")
    parser.add_argument("--min-volume-ml", type=float, metavar="X", help="drop smaller lesions (default: keep all)")


def add_measures(parser: argparse.ArgumentParser) -> None:
    add_method(parser)
    group = parser.add_argument_group("settings of single methods")
    group.add_argument("--seed", type=int, metavar="N", help=f"for dropout (default: {Options.seed})")
    group.add_argument("--dropout-rate", type=float, metavar="X", help=f"default: {Options.dropout_rate}")
    group.add_argument("--dropout-passes", type=int, metavar="N", help=f"default: {Options.dropout_passes}")
    group.add_argument("--gradient-blocks", type=comma_list, metavar="4-0,4-1", help="default: the last level's")
    group.add_argument("--gradient-target", choices=["kl", "mean-probability"], help="default: kl")


def add_reference(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reference", metavar="FILE", help="from uqseg commission, or 'none' (default: the model's)")


def add_gate(parser: argparse.ArgumentParser) -> None:
    add_reference(parser)
    add_checks(parser)


def add_checks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep-flagged", action="store_true", help="give a flagged scan's lesions too, marked as such")
    parser.add_argument("--registered", action="store_true", help="confirm that a CT of another study fits the PET")


def add_labelled_scans(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--scans", type=user_path, required=required, metavar="DIR", help="files named CASE_0000.nii.gz"
    )
    parser.add_argument("--labels", type=user_path, metavar="DIR", help="true labels, named CASE.nii.gz")
    parser.add_argument("--patients", type=user_path, metavar="CSV", help="the columns case and patient")


def options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of `Options` that were given, checked before anything heavy is imported."""
    given = {f.name: getattr(arguments, f.name, None) for f in dataclasses.fields(Options)}
    options = {name: value for name, value in given.items() if value is not None}
    Options(**options)
    return options


def add_suv_facts(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a DICOM PET whose header is incomplete or wrong")
    group.add_argument("--pet-series", metavar="N", help="its series number or UID, if the folder holds several")
    for name in ("--weight-kg", "--height-cm", "--dose-mbq", "--half-life-min"):
        group.add_argument(name, type=float, metavar="X")
    group.add_argument("--sex", type=str.upper, choices=["M", "F", "O"])
    for name in ("--injection-time", "--scan-time"):
        group.add_argument(name, metavar="TIME", help='HH:MM, or "YYYY-MM-DD HH:MM"')


def dicom_of(arguments: argparse.Namespace, role: str, *, always: bool = False) -> Any:
    """The path given for a role, wrapped as `Dicom` if any option for DICOM was given with it."""
    names = [field.name for field in dataclasses.fields(Dicom)[2:]] if role == "pet" else []
    facts = {name: getattr(arguments, name) for name in names} | {"series": getattr(arguments, f"{role}_series")}
    path = getattr(arguments, role)
    return Dicom(path, **facts) if path and (always or any(value is not None for value in facts.values())) else path
