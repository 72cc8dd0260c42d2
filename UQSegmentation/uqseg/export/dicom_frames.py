"""Where the frames of a SEG lie, and which images they refer to.

highdicom takes either single slices or one multi-frame file, and readers of a SEG expect an even, upright stack. So it
is given such a stack of stand-ins, and the references are then turned to the real images.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import DA, TM, format_number_as_ds

from uqseg.export.dicom_source import SourceImage, SourceSeries
from uqseg.imaging.dicom.fields import positive_number
from uqseg.imaging.grid import POSITION_TOLERANCE, Grid

# The standard wants these present even if empty, and anonymisers often delete them or fill them with anything.
_MAY_BE_EMPTY: dict[str, Callable[[str], Any]] = {
    "PatientID": str,
    "PatientName": str,
    "PatientBirthDate": DA,
    "PatientSex": ("", "M", "F", "O").index,
    "AccessionNumber": str,
    "StudyID": str,
    "StudyDate": DA,
    "StudyTime": TM,
    "ReferringPhysicianName": str,
}
_STAND_IN = "2.25.1"


class SegFrames:
    """A frame for each plane of the series. Under a tilted gantry each is shifted by whole pixels to stand upright."""

    def __init__(self, series: SourceSeries) -> None:
        self._series = series
        source = series.grid
        planes = np.arange(source.shape[0])
        normal = np.cross(source.direction[:, 2], source.direction[:, 1])
        step, in_plane = source.direction[:, 0] * source.spacing_mm[0], source.direction[:, 1:]
        drift = np.outer(planes, step @ in_plane / source.spacing_mm[1:])
        shifts = drift.round().astype(np.intp)
        origin = source.to_lps([0, *shifts.min(0)])
        self._shifts = np.pad(shifts - shifts.min(0), ((0, 0), (1, 0)))
        shape = tuple(np.add(source.shape, self._shifts.max(0)).tolist())
        spacing_mm = np.array([step @ normal, *source.spacing_mm[1:]])
        self.grid = Grid(shape, spacing_mm, np.column_stack([normal, in_plane]), origin)
        self._positions = self.grid.to_lps(np.outer(planes, [1, 0, 0]))
        self._are_the_images = series.positions is not None and not shifts.any()
        if series.positions is not None and np.abs(series.positions - self._positions).max() <= self._leeway_mm:
            self._positions = series.positions

    @property
    def _leeway_mm(self) -> float:
        """How far off an even stack a frame may lie, for readers still to find its plane."""
        return POSITION_TOLERANCE * float(self.grid.spacing_mm.min())

    def moved(self, voxels: np.ndarray) -> np.ndarray:
        """From the series' grid to `grid`, one a row."""
        return voxels + self._shifts[voxels[:, 0]]

    def stand_ins(self) -> list[Dataset]:
        common, step_mm = self._study(), self.grid.spacing_mm[0]
        common.SOPClassUID, common.Modality = uid.CTImageStorage, "CT"
        common.Rows, common.Columns = self.grid.shape[1:]
        common.ImageOrientationPatient = _decimals(self.grid.direction.T[:0:-1].ravel())
        common.PixelSpacing = _decimals(self.grid.spacing_mm[1:])
        thickness_mm = positive_number(common.get("SliceThickness"))
        common.pop("SliceThickness", None)
        common.SliceThickness, common.SpacingBetweenSlices = _decimals([thickness_mm or step_mm, step_mm])
        headers = []
        for plane, position in enumerate(self._positions):
            header = Dataset(dict(common.items()))
            header.SOPInstanceUID, header.ImagePositionPatient = f"{_STAND_IN}.{plane}", _decimals(position)
            headers.append(header)
        return headers

    def evidence(self) -> list[Dataset]:
        """The series' files, as a report lists them."""
        common, headers = self._study(), []
        for file in self._series.files:
            header = Dataset(dict(common.items()))
            header.SOPClassUID, header.SOPInstanceUID = file.class_uid, file.instance_uid
            headers.append(header)
        return headers

    def refer_to_series(self, seg: Dataset) -> None:
        files = self._series.files
        seg.SourceImageSequence = [_reference_to(file) for file in files]
        seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [_reference_to(file) for file in files]
        for frame in seg.PerFrameFunctionalGroupsSequence:
            (derivation,) = frame.DerivationImageSequence
            (stand_in,) = derivation.SourceImageSequence
            image = self._series.nearest.get(int(stand_in.ReferencedSOPInstanceUID.rpartition(".")[2]))
            if image is None:
                frame.DerivationImageSequence = []
                continue
            item, own = _reference_to(image), Dataset()  # frames of one plane may share their items
            item.PurposeOfReferenceCodeSequence = stand_in.PurposeOfReferenceCodeSequence
            item.SpatialLocationsPreserved = "YES" if self._are_the_images else "NO"
            own.SourceImageSequence, own.DerivationCodeSequence = [item], derivation.DerivationCodeSequence
            frame.DerivationImageSequence = [own]

    def _study(self) -> Dataset:
        """With nothing that highdicom refuses."""
        study = Dataset(dict(self._series.study.items()))
        changes: dict[str, Any] = {"SeriesInstanceUID": self._series.uid}
        for keyword, parse in _MAY_BE_EMPTY.items():
            try:
                parse(study[keyword].value or "")
                is_valid = study[keyword].VM <= 1
            except (KeyError, ValueError, TypeError):
                is_valid = False
            if not is_valid:
                changes[keyword] = None
        if not study.get("FrameOfReferenceUID"):  # a SEG has no positions without one
            changes["FrameOfReferenceUID"] = uid.generate_uid(entropy_srcs=[self._series.uid])
        for keyword, value in changes.items():
            study.pop(keyword, None)  # or the original, which shares the element, would change too
            setattr(study, keyword, value)
        return study


def _reference_to(image: SourceImage) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = image.class_uid, image.instance_uid
    if image.frame is not None:
        item.ReferencedFrameNumber = image.frame
    return item


def _decimals(numbers: Any) -> list[str]:
    return [format_number_as_ds(round(float(number), 9)) for number in numbers]
