"""Folders of scans with nnU-Net's names: `CASE_0000.nii.gz` for each channel, and `CASE.nii.gz` for the labels."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.files import ITK_ENDINGS, NIFTI_ENDINGS, Source, paths_of, read_volume
from uqseg.imaging.grid import Grid
from uqseg.imaging.resample import coverage, resample
from uqseg.model.nnunet.folder import NAMED_MODELS
from uqseg.tables import read_table

_ENDING = f"(?i:{'|'.join(map(re.escape, NIFTI_ENDINGS + ITK_ENDINGS))})"


@dataclass(frozen=True)
class Case:
    """One scan of a cohort. `patient` is None unless the user has said."""

    name: str
    images: tuple[Source, ...] = ()
    ct: Source | None = None
    pet: Source | None = None
    labels: Source | None = None
    patient: str | None = None
    pet_units: str | None = None
    lesions: tuple[Any, ...] = ()
    probability: tuple[Source, ...] = ()
    threshold: str | None = None
    organs: Any = None

    @property
    def has_outlines(self) -> bool:
        """Whether it needs no model."""
        return bool(self.lesions or self.probability or self.threshold)

    @property
    def outline_paths(self) -> list[Path]:
        """The files and folders that it names beside its scan."""
        organs = [self.organs] if isinstance(self.organs, Path) or str(self.organs) not in NAMED_MODELS else []
        return paths_of(*self.lesions, *self.probability, *organs)

    @property
    def paths(self) -> list[Path]:
        return [*paths_of(self.ct, self.pet, *self.images), *self.outline_paths]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"Case {self.name}: {error}") from error

    def true_labels(self, grid: Grid) -> np.ndarray:
        assert self.labels is not None
        labels = read_volume(self.labels)
        if (inside := coverage(labels.grid, grid)) is not None and not inside.any():
            raise InputError("Its labels do not overlap its scan; check that both files have the same geometry.")
        return resample(labels, grid, order=0, fill=0)


def find_cases(
    scans: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    patients: str | os.PathLike[str] | None = None,
) -> list[Case]:
    """`scans` may also be the folder above `images`. `patients` is a table with the columns case and patient."""
    folder = Path(scans).expanduser()
    folder = folder / "images" if (folder / "images").is_dir() else folder
    channels: dict[str, dict[int, Path]] = defaultdict(dict)
    for file, match in _matching(folder, rf"(.+?)(?:_(\d{{4}}))?{_ENDING}"):
        if channels[match[1]].setdefault(int(match[2] or 0), file) != file:
            raise InputError(f"{folder} has two files for one channel of the case {match[1]}; keep one.")
    if not channels:
        raise InputError(f"{folder} holds no scans; name them CASE_0000.nii.gz, with _0001 for a second channel.")
    cases = [Case(printable(name), tuple(files[n] for n in sorted(files))) for name, files in sorted(channels.items())]
    if labels is not None:
        found = {printable(match[1]): file for file, match in _matching(Path(labels).expanduser(), rf"(.+?){_ENDING}")}
        _require_all(cases, found, f"{labels} has no labels")
        cases = [replace(case, labels=found[case.name]) for case in cases]
    if patients is not None:
        said = read_patients(patients)
        _require_all(cases, said, f"{patients} names no patient")
        cases = [replace(case, patient=said[case.name]) for case in cases]
    return cases


def read_patients(table: str | os.PathLike[str]) -> dict[str, str]:
    """By case."""
    return {row.text("case"): row.text("patient").casefold() for row in read_table(Path(table), ("case", "patient"))}


def printable(name: str) -> str:
    """A file's name, with any byte that is not UTF-8 as an escape."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def has_scan_files(folder: Path) -> bool:
    return (folder / "images").is_dir() or bool(_matching(folder, f".+{_ENDING}"))


def _matching(folder: Path, pattern: str) -> list[tuple[Path, re.Match[str]]]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}; check the path.")
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith("."))
    return [(file, match) for file in files if (match := re.fullmatch(pattern, file.name))]


def _require_all(cases: Sequence[Case], found: dict, complaint: str) -> None:
    if missing := [case.name for case in cases if case.name not in found]:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise InputError(f"{complaint} for {', '.join(missing[:3])}{more}; add them, or take those scans out.")
