"""A DICOM series as a volume: a CT in HU, a PET in SUVbw."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np
import pydicom
import SimpleITK
from pydicom.dataset import FileDataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.series import choose_series, stack
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.dicom.suv import suv_factor
from uqseg.imaging.volume import Volume


def read_dicom(source: Dicom, role: str = "other", suv_factors: Sequence[float] = ()) -> Volume:
    """`suv_factors` are those of an earlier reading, to be used again."""
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom's would print header values
            slices, grid = stack(choose_series(source, role))
            is_pet = slices[0].Modality == "PT"
            if is_pet and len(suv_factors) in (1, len(slices)):
                factors = np.broadcast_to(suv_factors, len(slices))
            else:
                factors = suv_factor(slices, source) if is_pet else np.ones(len(slices))
            array = np.empty(grid.shape, np.float32)
            for out, header, factor in zip(array, slices, factors, strict=True):
                out[:] = _rescaled_pixels(header) * factor
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # damage surfaces as any of a dozen types, whose text may hold patient details
        raise InputError(
            f"A DICOM file is cut short, damaged or incomplete ({type(error).__name__}); export the series again."
        ) from None
    if not is_pet:
        return Volume(array, grid, None, tuple(slices))
    distinct = factors if np.ptp(factors) else factors[:1]
    return Volume(array, grid, "dicom", tuple(slices), tuple(distinct.tolist()))


def _rescaled_pixels(header: FileDataset) -> np.ndarray:
    """pydicom notices a file that is cut short; ITK has the decoders for compressed ones."""
    whole = pydicom.dcmread(str(header.filename), force=True)
    syntax = whole.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    if syntax.is_compressed and whole.PixelData:
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(header.filename), imageIO="GDCMImageIO"))[0]
    return whole.pixel_array * float(header.get("RescaleSlope", 1)) + float(header.get("RescaleIntercept", 0))
