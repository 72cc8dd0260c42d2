"""The series that a result's DICOM files refer to."""

from __future__ import annotations

import contextlib
import io
import warnings
from dataclasses import dataclass

import numpy as np
import pydicom
from pydicom import DataElement, Dataset
from pydicom.datadict import keyword_for_tag

from uqseg.findings.result import Result
from uqseg.imaging.dicom.planes import position_of
from uqseg.imaging.dicom.stack import Stack, stack
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder

UTF_8 = "ISO_IR 192"  # which holds a name from any source
_PATIENT_GROUPS = (0x0010, 0x0012, 0x0032, 0x0038)
_OF_THE_STUDY = (
    "Study",
    "Accession",
    "IssuerOfAccession",
    "Referring",
    "ReferencedStudy",
    "ProcedureCode",
    "Admitting",
    "FrameOfReference",
    "PositionReference",
    "Lossy",
    "SliceThickness",
)


@dataclass(frozen=True)
class SourceImage:
    """A file of the series, and the frame in it if it has several."""

    class_uid: str
    instance_uid: str
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class SourceSeries:
    """All that a SEG needs of a series.

    Attributes:
        study: Its patient's and study's fields.
        grid: In the order of its slices, rows and columns.
        files: In the order of their slices.
        nearest: The image at each plane of the grid, as far as that is known.
        positions: Of those images, if they are the grid's planes and not only near them.
    """

    study: Dataset
    uid: str
    grid: Grid
    files: list[SourceImage]
    nearest: dict[int, SourceImage]
    positions: np.ndarray | None

    @property
    def lacking_uid(self) -> str | None:
        present = {
            "StudyInstanceUID": self.study.get("StudyInstanceUID"),
            "SeriesInstanceUID": self.uid,
            "SOPInstanceUID": all(file.instance_uid for file in self.files),
            "SOPClassUID": all(file.class_uid for file in self.files),
        }
        return next((keyword for keyword, is_there in present.items() if not is_there), None)


def series_of_scan(result: Result) -> SourceSeries | None:
    """The one whose voxels the result lies on, the PET if both. One that was moved since does not count."""
    for _, volume in sorted(result.study.images.items(), key=lambda entry: entry[0] != "pet"):
        if volume.dicom_headers:
            with warnings.catch_warnings(action="ignore"):  # pydicom's would print header values
                series = stack(volume.dicom_headers)
                upright = [AxisOrder.towards(each, "LPS").turn(each) for each in (series.grid, result.grid)]
                if upright[0].matches(upright[1]):
                    return _of_stack(series)
    return None


def series_of_seg(content: bytes, grid: Grid) -> SourceSeries:
    """As much of it as an earlier SEG of the same result holds, which is all that a new one needs."""
    with warnings.catch_warnings(action="ignore"):
        seg = pydicom.dcmread(io.BytesIO(content), stop_before_pixels=True)
        (series,), (shared,) = seg.ReferencedSeriesSequence, seg.SharedFunctionalGroupsSequence
        study = _study_of(seg)
        study.SliceThickness = shared.PixelMeasuresSequence[0].get("SliceThickness")
        along_row, along_column = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
        grid = _in_order_of_slices(grid, along_row.astype(float), along_column.astype(float))
        files = [_image_in(item) for item in series.ReferencedInstanceSequence]
        nearest, is_resampled = {}, False
        for frame in seg.PerFrameFunctionalGroupsSequence:
            plane = round(grid.to_index(position_of(frame.PlanePositionSequence[0]) or ())[0])
            for derivation in frame.get("DerivationImageSequence") or ():
                (item,) = derivation.SourceImageSequence
                nearest[plane] = _image_in(item)
                is_resampled |= item.get("SpatialLocationsPreserved") != "YES"
    if len(files) == grid.shape[0] and all(files[plane] == image for plane, image in nearest.items()):
        nearest = dict(enumerate(files))
    positions = None if is_resampled else grid.to_lps([(plane, 0, 0) for plane in range(grid.shape[0])])
    return SourceSeries(study, series.SeriesInstanceUID, grid, files, nearest, positions)


def _of_stack(series: Stack) -> SourceSeries:
    first = series.slices[0]
    images = [_image_of(header) for header in series.slices]
    files = list(dict.fromkeys(SourceImage(image.class_uid, image.instance_uid) for image in images))
    study, uid = _study_of(first), first.get("SeriesInstanceUID", "")
    if series.places is None:
        positions = np.array([position_of(header) for header in series.slices])
        return SourceSeries(study, uid, series.grid, files, dict(enumerate(images)), positions)
    study.SliceThickness = None
    nearest = {plane: images[round(place)] for plane, place in enumerate(series.places)}
    return SourceSeries(study, uid, series.grid, files, nearest, None)


def _image_of(header: Dataset) -> SourceImage:
    frame = header.get("ReferencedFrameNumber")
    return SourceImage(header.get("SOPClassUID", ""), header.get("SOPInstanceUID", ""), frame)


def _image_in(item: Dataset) -> SourceImage:
    return SourceImage(item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID, item.get("ReferencedFrameNumber"))


def _in_order_of_slices(grid: Grid, along_row: np.ndarray, along_column: np.ndarray) -> Grid:
    """The same voxels, with the axes that a stack of such slices has."""
    columns, rows = (int(np.abs(along @ grid.direction).argmax()) for along in (along_row, along_column))
    axes = [3 - rows - columns, rows, columns]
    wanted = np.stack([np.cross(along_row, along_column), along_column, along_row], 1)
    signs = np.sign((wanted * grid.direction[:, axes]).sum(0))
    corner = np.zeros(3)
    corner[axes] = np.where(signs < 0, np.take(grid.shape, axes) - 1, 0)
    shape = tuple(grid.shape[axis] for axis in axes)
    return Grid(shape, grid.spacing_mm[axes], grid.direction[:, axes] * signs, grid.to_lps(corner))


def _study_of(header: Dataset) -> Dataset:
    """With its text decoded, and without any field that cannot be parsed."""
    study = Dataset()
    study.SpecificCharacterSet = UTF_8
    for tag in list(header.keys()):
        if tag.group in _PATIENT_GROUPS or keyword_for_tag(tag).startswith(_OF_THE_STUDY):
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                study.add(_decoded(header[tag]))
    return study


def _decoded(element: DataElement) -> DataElement:
    value = element.value
    if element.VR == "SQ":
        value = [Dataset({inner.tag: _decoded(inner) for inner in item}) for item in value]
    elif element.VR == "PN" and element.VM == 1:
        value = str(value)
    return DataElement(element.tag, element.VR, value)
