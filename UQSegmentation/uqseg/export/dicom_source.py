"""The series that a result's DICOM files refer to."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import pydicom

from uqseg.findings.result import Result
from uqseg.imaging.dicom.series import stack
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder

Series = tuple[list[Any], Grid]


def series_of_scan(result: Result) -> Series | None:
    """The one whose voxels the result lies on, the PET if both. One that was moved since does not count."""
    for _, volume in sorted(result.study.images.items(), key=lambda entry: entry[0] != "pet"):
        if volume.dicom_headers:
            headers, grid = stack(list(volume.dicom_headers))
            upright = [AxisOrder.towards(each, "LPS").turn(each) for each in (grid, result.grid)]
            if upright[0].matches(upright[1]):
                return headers, grid
    return None


def series_of_seg(content: bytes, grid: Grid) -> Series:
    """As much of it as an earlier SEG of the same result holds, which is all that a new one needs.

    That SEG lists the series' slices in order, and its frames say where some of them lie.
    """
    seg = pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True)
    (series,), (shared,) = seg.ReferencedSeriesSequence, seg.SharedFunctionalGroupsSequence
    (measures,), (orientation,) = shared.PixelMeasuresSequence, shared.PlaneOrientationSequence
    frame, instances = seg.PerFrameFunctionalGroupsSequence[0], series.ReferencedInstanceSequence
    frames_source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
    place = [instance.ReferencedSOPInstanceUID for instance in instances].index(frames_source)
    normal = np.cross(*np.reshape(orientation.ImageOrientationPatient, (2, 3)).astype(float))
    axis = np.abs(normal @ grid.direction).argmax()
    step = grid.direction[:, axis] * grid.spacing_mm[axis] * np.sign(normal @ grid.direction[:, axis])
    first = np.array(frame.PlanePositionSequence[0].ImagePositionPatient, float) - place * step

    common: Any = pydicom.Dataset({element.tag: element for element in seg if _is_of_the_study(element)})
    common.update({"SeriesInstanceUID": series.SeriesInstanceUID, "Rows": seg.Rows, "Columns": seg.Columns})
    common.update({keyword: measures.get(keyword) for keyword in ("PixelSpacing", "SliceThickness")})
    common.ImageOrientationPatient = orientation.ImageOrientationPatient
    headers: list[Any] = []
    for number, instance in enumerate(instances):
        header = pydicom.Dataset(dict(common.items()))
        header.SOPClassUID, header.SOPInstanceUID = instance.ReferencedSOPClassUID, instance.ReferencedSOPInstanceUID
        header.ImagePositionPatient = [f"{value:.10g}" for value in first + number * step]
        headers.append(header)
    return stack(headers)


def _is_of_the_study(element: Any) -> bool:
    patient_groups = (0x0010, 0x0012, 0x0032, 0x0038)
    others = ("Study", "Accession", "Referring", "FrameOfReference", "PositionReference", "Lossy", "SpecificCharacter")
    return element.tag.group in patient_groups or element.keyword.startswith(others)
