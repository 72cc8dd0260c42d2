"""Pick one series from a heap of files, and work out its grid."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataset import FileDataset
from pydicom.misc import is_dicom

from uqseg.errors import InputError
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.grid import POSITION_TOLERANCE, Grid
from uqseg.imaging.volume import check_header

MODALITIES = {"ct": "CT", "pet": "PT"}
_SLICES = (pydicom.uid.CTImageStorage, pydicom.uid.PositronEmissionTomographyImageStorage)


def choose_series(source: Dicom, role: str) -> list[FileDataset]:
    """The headers of the only series that fits the role, or of the one asked for."""
    found = _image_series(source)
    if not found:
        raise InputError("The folder holds no DICOM slices; give the folder of one CT or PET series, unzipped.")
    fitting = [series for series in found if series[0].get("Modality") == MODALITIES.get(role, series[0].Modality)]
    if source.series is not None:
        fitting = [s for s in fitting if str(source.series) in (str(s[0].get("SeriesNumber")), s[0].SeriesInstanceUID)]
    if len(fitting) == 1:
        return fitting[0]
    numbers = [series[0].get("SeriesNumber") for series in found]
    listed = "; ".join(
        f"{s[0].SeriesInstanceUID if n is None or numbers.count(n) > 1 else n}: {s[0].Modality}, {len(s)} slices"
        for s, n in zip(found, numbers, strict=True)
    )
    if fitting:
        option = f"--{role}-series" if role in MODALITIES else "a folder of its own"
        raise InputError(f"The folder holds several series ({listed}); choose one with {option}.")
    wanted = " ".join(str(part) for part in (role.upper(), "series", source.series) if part is not None)
    raise InputError(f"The folder holds no {wanted}, only ({listed}); check that CT and PET are not swapped.")


def stack(slices: list[FileDataset]) -> tuple[list[FileDataset], Grid]:
    """The slices in order, and their grid, which is sheared if the gantry was tilted."""
    first = slices[0]
    if int(first.get("NumberOfFrames") or 1) > 1:
        raise InputError("The series is multi-frame DICOM; export it with one slice a file, or as NIfTI.")
    check_header("The series", (first.Columns, first.Rows, len(slices)), components=first.get("SamplesPerPixel", 1))
    layouts = np.array([[*s.ImageOrientationPatient, *s.PixelSpacing, s.Rows, s.Columns] for s in slices], float)
    if np.ptp(layouts, axis=0).max() > 1e-3:
        raise InputError("The series mixes slices of different size or direction; export the axial slices alone.")
    along_row, along_column, (row_mm, column_mm) = np.split(layouts[0, :8], [3, 6])
    normal = np.cross(along_row, along_column)
    slices = sorted(slices, key=lambda s: float(np.array(s.ImagePositionPatient, float) @ normal))
    positions = np.array([s.ImagePositionPatient for s in slices], float)
    step = _even_step(positions, normal) if len(slices) > 1 else normal * float(first.get("SliceThickness") or 1)
    affine = np.eye(4)
    affine[:3] = np.stack([step, along_column * row_mm, along_row * column_mm, positions[0]], 1)
    return slices, Grid.from_affine((len(slices), first.Rows, first.Columns), affine)


def _even_step(positions: np.ndarray, normal: np.ndarray) -> np.ndarray:
    gaps = np.diff(positions @ normal)
    if gaps.min() < 1e-3:
        raise InputError("The series has several images at one position, as a time series has; export one frame.")
    step = (positions[-1] - positions[0]) / (len(positions) - 1)
    expected = positions[0] + np.arange(len(positions))[:, None] * step
    if np.abs(positions - expected).max() > POSITION_TOLERANCE * np.median(gaps):
        odd = int(np.abs(gaps - np.median(gaps)).argmax())
        raise InputError(
            f"Slices are missing or uneven: there is a gap of {gaps[odd]:.3g} mm after slice {odd + 1} (at "
            f"{positions[odd] @ normal:.1f} mm), where the usual step is {np.median(gaps):.3g} mm; export the whole "
            "series again."
        )
    return step


def _image_series(source: Dicom) -> list[list[FileDataset]]:
    if isinstance(source.path, str | os.PathLike):
        files = sorted(file for file in Path(source.path).expanduser().rglob("*") if file.is_file())
    else:
        files = [Path(file) for file in source.path]
    found: dict[str, dict[str, FileDataset]] = defaultdict(dict)
    for file in files:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True) if _looks_like_dicom(file) else None
        if header is not None and "Rows" not in header and header.file_meta.get("MediaStorageSOPClassUID") in _SLICES:
            raise InputError("A DICOM slice in the folder is cut short; copy or export the series again.")
        if header is None or "Rows" not in header or "LOCALIZER" in header.get("ImageType", ()):
            continue
        if header.get("Modality") in ("CT", "PT", "MR", "NM") and (
            "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
        ):
            # A second copy of a file, as exports often hold, counts once.
            found[header.SeriesInstanceUID][f"{header.SOPInstanceUID} {header.get('ImagePositionPatient')}"] = header
    return [list(series.values()) for series in found.values()]


def _looks_like_dicom(file: Path) -> bool:
    """Older archives leave out the preamble, and start with the identifying group."""
    with file.open("rb") as stream:
        return stream.read(2) == b"\x08\x00" or is_dicom(file)
