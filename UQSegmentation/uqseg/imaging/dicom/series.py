"""Pick one series from a heap of files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import field
from uqseg.imaging.dicom.headers import read_headers
from uqseg.imaging.dicom.kinds import drawback, not_a_scan
from uqseg.imaging.dicom.planes import without_strays
from uqseg.imaging.dicom.source import Dicom

MODALITIES = {"ct": "CT", "pet": "PT"}

Series = list[Dataset]


def choose_series(source: Dicom, role: str) -> Series:
    """The headers of the only usable series that fits the role, or of the one asked for."""
    return choose_with_strays(source, role)[0]


def choose_with_strays(source: Dicom, role: str) -> tuple[Series, int]:
    """With the number of its images that are no slices of it, and were left out."""
    whole = read_headers(source)
    found = list(map(without_strays, whole))
    if not found:
        raise InputError("The folder or file holds no DICOM slices; give the folder or the zip of a CT or PET series.")
    fitting = [series for series in found if series[0].Modality == MODALITIES.get(role, series[0].Modality)]
    wanted = f"{role.upper()} series" if role in MODALITIES else "series"
    if not fitting:
        raise InputError(
            f"The folder holds no {wanted}, only ({_listed(found)}); check that CT and PET are not swapped."
        )
    option = f"--{role}-series" if role in MODALITIES else "a folder of its own"
    if source.series is not None:
        fitting = [series for series in fitting if _is_named(series, str(source.series))]
        if not fitting:
            raise InputError(
                f"The folder holds no {wanted} {source.series}, only ({_listed(found)}); choose one with {option}."
            )
    if len(fitting) > 1 and len({str(series[0].get("PatientID")) for series in fitting}) == 1:
        fitting = [series for series in fitting if drawback(series) is None] or fitting
    if len(fitting) > 1:
        raise InputError(f"The folder holds several series ({_listed(found)}); choose one with {option}.")
    _check_is_a_scan(fitting[0], source)
    return next(
        (kept, len(images) - len(kept)) for kept, images in zip(found, whole, strict=True) if kept is fitting[0]
    )


def _is_named(series: Series, name: str) -> bool:
    """A spreadsheet turns the number 3 into 3.0."""
    number = re.fullmatch(r"(-?\d+)([.,]0*)?", name.strip())
    if number and field(series[0], "SeriesNumber") == int(number[1]):
        return True
    return name.strip() == series[0].get("SeriesInstanceUID")


def _check_is_a_scan(series: Series, source: Dicom) -> None:
    if kind := not_a_scan(series):
        raise InputError(f"The series is {kind}, which cannot be measured; give the scan's own slices.")
    first = series[0]
    is_given_alone = (
        isinstance(source.path, str | os.PathLike) and Path(source.path).expanduser() == first.stored.file.path
    )
    if is_given_alone and len(series) == 1 and first.stored.file.member is None:
        raise InputError("The DICOM file is a single slice; give the folder of its series.")


def _listed(found: Sequence[Series]) -> str:
    numbers = [field(series[0], "SeriesNumber") for series in found]
    entries = []
    for series, number in zip(found, numbers, strict=True):
        first = series[0]
        name = first.get("SeriesInstanceUID") if number in (None, "") or numbers.count(number) > 1 else number
        description = " ".join(re.sub(r"[^\w\s.,:+*/\[\]-]", " ", str(first.get("SeriesDescription") or "")).split())
        title = f'{first.Modality} "{description[:64]}"' if description else first.Modality
        count = f"{len(series)} slices" if len(series) > 1 else "1 slice"
        entries.append(", ".join(filter(None, [f"{name}: {title}", count, drawback(series)])))
    return "; ".join(entries)
