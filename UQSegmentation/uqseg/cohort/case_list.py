"""The cases of a batch: from a folder, or from a table."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uqseg.errors import InputError
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.files import ITK_ENDINGS, NIFTI_ENDINGS
from uqseg.model.nnunet.folder import NAMED_MODELS
from uqseg.options import threshold_named
from uqseg.pipeline.cases import Case, find_cases, has_scan_files, printable
from uqseg.tables import TypedRow, read_table

_NUMBERS = ("weight_kg", "height_cm", "dose_mbq", "half_life_min")
_TEXTS = ("sex", "injection_time", "scan_time")
_RESERVED_ON_WINDOWS = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"


def read_cases(source: Path, roles: Sequence[str]) -> list[Case]:
    """A folder holds files with nnU-Net's names, or one DICOM folder or zip a case. `roles` are the model's."""
    source = source.expanduser().absolute()
    if not source.is_dir():
        cases = [_from_row(row, source.parent) for row in read_table(source, ("case",))]
    elif has_scan_files(source) or not (studies := _studies_in(source)):
        cases = find_cases(source)
    else:
        cases = [
            Case(printable(name), ct=path if "ct" in roles else None, pet=path if "pet" in roles else None)
            for name, path in studies.items()
        ]
    if not cases:
        raise InputError(f"{source.name} lists no case; add a row for each below the header.")
    seen: dict[str, Case] = {}
    for case in cases:
        if seen.setdefault(case.name.casefold(), case) is not case:
            raise InputError(f"{source.name} has the case {case.name} twice; give each its own name.")
    return cases


def folder_name(case: Case) -> str:
    """The case's name where every system allows that, and otherwise a tame one that is just as unique."""
    tame = re.sub(r"[^\w.-]+", "_", case.name).strip("._-")[:60]
    if tame == case.name and not re.fullmatch(_RESERVED_ON_WINDOWS, tame):
        return tame
    return f"{tame.replace('.', '_')}_{hashlib.sha256(case.name.encode(errors='replace')).hexdigest()[:8]}"


def _studies_in(folder: Path) -> dict[str, Path]:
    """By name. Zips count only where there is no folder, since they are often kept beside what was unpacked."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    folders = {path.name: path for path in entries if path.is_dir()}
    return folders or {path.stem: path for path in entries if path.suffix.lower() == ".zip"}


def _from_row(row: TypedRow, base: Path) -> Case:
    def path(column: str) -> Path:
        """Relative to the table. Windows' "copy as path" adds quotes, and its separator works everywhere."""
        return base / Path(row.cells[column].strip('"').replace("\\", "/")).expanduser()

    def source(role: str) -> Any:
        facts: dict[str, Any] = {}
        if series := row.cells.get(f"{role}_series"):
            facts["series"] = re.sub(r"^(\d+)[.,]0*$", r"\1", series)  # pandas writes 3.0 in a column with empty cells
        if role == "pet":
            facts |= {name: row.number(name) for name in _NUMBERS if name in row.cells}
            facts |= {name: row.cells[name].upper() for name in _TEXTS if name in row.cells}
        if role not in row.cells:
            return None
        is_volume_file = path(role).is_file() and path(role).name.lower().endswith(NIFTI_ENDINGS + ITK_ENDINGS)
        try:
            return Dicom(path(role), **facts) if facts and not is_volume_file else path(role)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from error

    def numbered(name: str) -> tuple[Path, ...]:
        """The columns `name`, `name_2` and so on. A bare number there is a count, and no file."""
        matches = (re.fullmatch(rf"{name}_?(\d*)", column) for column in row.cells)
        columns = sorted((int(match[1] or 0), match[0]) for match in matches if match)
        return tuple(
            path(column) for _, column in columns if name == "image" or not re.fullmatch(r"[\d.,]+", row.cells[column])
        )

    threshold, organs = row.cells.get("threshold"), row.cells.get("organs")
    try:
        threshold = threshold and threshold_named(threshold).name
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from error
    units = row.cells.get("pet_units", "").lower() or None
    if units not in (None, "suv", "suvbw"):
        raise InputError(f"{row.place} has {units!r} as its pet_units; write suv, or leave it empty.")
    return Case(
        row.text("case"),
        numbered("image"),
        source("ct"),
        source("pet"),
        pet_units=units and "suv",
        lesions=numbered("lesions"),
        probability=numbered("probability"),
        threshold=threshold,
        organs=organs if organs in (None, *NAMED_MODELS) else path("organs"),
    )
