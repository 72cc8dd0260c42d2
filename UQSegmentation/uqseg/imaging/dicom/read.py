"""A DICOM series as a volume: a CT in HU, a PET in SUVbw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pydicom
import SimpleITK
from pydicom.dataset import FileDataset

from uqseg.imaging.dicom.acquisition import acquisition_of
from uqseg.imaging.dicom.fields import reading_dicom
from uqseg.imaging.dicom.series import choose_series, stack
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.dicom.suv import suv_factor
from uqseg.imaging.volume import Volume


def read_dicom(source: Dicom, role: str = "other", suv_factors: Sequence[float] = ()) -> Volume:
    """`suv_factors` are those of an earlier reading, to be used again."""
    with reading_dicom():
        slices, grid = stack(choose_series(source, role))
        is_pet = slices[0].Modality == "PT"
        if is_pet and len(suv_factors) in (1, len(slices)):
            factors = np.broadcast_to(suv_factors, len(slices))
        else:
            factors = suv_factor(slices, source) if is_pet else np.ones(len(slices))
        array = np.empty(grid.shape, np.float32)
        for out, header, factor in zip(array, slices, factors, strict=True):
            out[:] = _rescaled_pixels(header) * factor
    acquisition = acquisition_of(slices, source)
    if not is_pet:
        return Volume(array, grid, None, tuple(slices), acquisition=acquisition)
    distinct = factors if np.ptp(factors) else factors[:1]
    return Volume(array, grid, "dicom", tuple(slices), tuple(distinct.tolist()), acquisition)


def _rescaled_pixels(header: FileDataset) -> np.ndarray:
    """pydicom notices a file that is cut short; ITK has the decoders for compressed ones."""
    whole = pydicom.dcmread(str(header.filename), force=True)
    syntax = whole.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    if syntax.is_compressed and whole.PixelData:
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(header.filename), imageIO="GDCMImageIO"))[0]
    return whole.pixel_array * float(header.get("RescaleSlope", 1)) + float(header.get("RescaleIntercept", 0))
