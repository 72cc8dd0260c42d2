"""Put a series' slices in order, and work out its grid."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import field, image_type, positive_number, term, terms
from uqseg.imaging.dicom.planes import Plane, position_of
from uqseg.imaging.dicom.steps import finest_run, tolerance_mm
from uqseg.imaging.grid import Grid
from uqseg.imaging.volume import check_header

_SAME_PLACE_MM = 1e-2


@dataclass(frozen=True, eq=False)
class Stack:
    """A series in order. Its grid is sheared if the gantry was tilted, which the positions show.

    Attributes:
        places: Where the step changes, each plane of the grid as a fractional index of the slices. Otherwise None.
    """

    slices: list[Dataset]
    grid: Grid
    places: np.ndarray | None = None

    def on_grid(self, layers: np.ndarray) -> np.ndarray:
        """From one layer a slice, by linear interpolation where the step changes."""
        if self.places is None:
            return layers
        array = np.empty(self.grid.shape, np.float32)
        for out, place in zip(array, self.places, strict=True):
            below, share = int(place), place % 1
            out[:] = (1 - share) * layers[below] + share * layers[below + 1] if share else layers[below]
        return array


def stack(slices: Sequence[Dataset]) -> Stack:
    first = slices[0]
    components = max(header.get("SamplesPerPixel") or 1 for header in slices)
    check_header("The series", (first.Columns, first.Rows, len(slices)), components=components)
    _check_is_whole(slices)
    plane = _common_plane(slices)
    positions = np.array([position_of(header) for header in slices])
    order = np.argsort(positions @ plane.normal, kind="stable")
    slices, positions = [slices[at] for at in order], positions[order]
    if len(slices) == 1:
        thickness_mm = positive_number(field(first, "SliceThickness")) or 1
        return Stack(slices, _grid(plane, 1, positions[0], plane.normal * thickness_mm))

    heights = positions @ plane.normal
    gaps = np.diff(heights)
    if gaps.min() < _SAME_PLACE_MM:
        kind = "gated series" if "GATED" in terms(first, "SeriesType") else "time series"
        raise InputError(f"The series has several images at one position, as a {kind} has; export one frame or phase.")
    allowed_mm = tolerance_mm(positions, gaps, first)
    if np.abs(positions - np.linspace(positions[0], positions[-1], len(slices))).max() <= allowed_mm:
        step = (positions[-1] - positions[0]) / (len(slices) - 1)
        return Stack(slices, _grid(plane, len(slices), positions[0], step))

    per_mm = (positions[-1] - positions[0]) / (heights[-1] - heights[0])
    if np.abs(positions - positions[0] - np.outer(heights - heights[0], per_mm)).max() > allowed_mm:
        raise InputError("The series' slices are shifted sideways against each other; export each part on its own.")
    even = _even_heights(slices, heights)
    check_header("The series", (first.Columns, first.Rows, len(even)))
    grid = _grid(plane, len(even), positions[0] + (even[0] - heights[0]) * per_mm, (even[1] - even[0]) * per_mm)
    return Stack(slices, grid, np.interp(even, heights, np.arange(len(slices))).round(3))


def _even_heights(slices: Sequence[Dataset], heights: np.ndarray) -> np.ndarray:
    """They go through the finest slices, which so keep their values."""
    run = finest_run(slices, heights)
    low, high = np.round((heights[[0, -1]] - heights[run.first]) / run.step_mm)
    return heights[run.first] + np.arange(low, high + 1) * run.step_mm


def _grid(plane: Plane, count: int, origin: np.ndarray, step: np.ndarray) -> Grid:
    (along_row, along_column), (row_mm, column_mm) = plane.axes(), plane.spacing_mm
    affine = np.eye(4)
    affine[:3] = np.stack([step, along_column * row_mm, along_row * column_mm, origin], 1)
    return Grid.from_affine((count, *plane.shape), affine)


def _common_plane(slices: Sequence[Dataset]) -> Plane:
    planes = {Plane.of(header) for header in slices}
    if (plane := Plane.of(slices[0])) is None or None in planes:
        raise InputError("The series has images with no position, direction or pixel size; export the original slices.")
    if not all(map(plane.matches, planes)):
        raise InputError("The series mixes slices of different size or direction; export the axial slices alone.")
    plane.axes()  # refuses damaged directions before they are used
    return plane


def _check_is_whole(slices: Sequence[Dataset]) -> None:
    """Refuse what looks like one stack by its positions, and is less or more."""
    first = slices[0]
    has_bare_frames = any(int(s.get("NumberOfFrames") or 1) > 1 and "ReferencedFrameNumber" not in s for s in slices)
    if has_bare_frames or "MOSAIC" in image_type(first):
        raise InputError("The series has several images a file, without their positions; export it one slice a file.")
    if term(first, "PhotometricInterpretation") == "PALETTE COLOR":
        raise InputError("The series holds colour pictures; give the scan's own grey slices.")
    parts = {header.get("InConcatenationNumber") for header in slices}
    if len(parts) < (first.get("InConcatenationTotalNumber") or 1):
        raise InputError("The series is split over several multi-frame files; give the folder with all of them.")
    # An anonymiser may give every slice a frame of reference of its own, which says nothing.
    frames = Counter(filter(None, (header.get("FrameOfReferenceUID") for header in slices)))
    if len(frames) > 1 and max(frames.values()) > 1:
        raise InputError("The series mixes slices from different frames of reference; export each scan on its own.")
