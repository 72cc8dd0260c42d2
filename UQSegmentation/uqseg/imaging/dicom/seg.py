"""A DICOM SEG as a `Segmentation`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import iter_pixels

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import reading_dicom
from uqseg.imaging.dicom.media import Media, starts_like_dicom
from uqseg.imaging.grid import POSITION_TOLERANCE, Grid
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.imaging.volume import Volume, check_header

_SAME_PLANE_MM = 0.02


def read_seg(path: Path, scans: Collection[Grid]) -> Segmentation:
    """`path` is the file, or a folder or zip that has one SEG among its files."""
    with reading_dicom():
        return _segmentation_of(_only_seg(path), scans)


def _only_seg(path: Path) -> Any:
    with Media() as media:
        kinds = {}
        for file in media.files(path):
            with media.open(file) as stream:
                if starts_like_dicom(stream):
                    header = pydicom.dcmread(stream, force=True, stop_before_pixels=True, specific_tags=["Modality"])
                    kinds[file] = header.get("Modality")
        found = [file for file, kind in kinds.items() if kind == "SEG"]
        if len(found) > 1:
            raise InputError(f"There are {len(found)} DICOM SEG files there; give the one that you mean.")
        if not found and "RTSTRUCT" in kinds.values():
            raise InputError("That is an RTSTRUCT; load it in Slicer, and review it there or save it as .seg.nrrd.")
        if not found:
            raise InputError("There is no DICOM SEG there; give one, or a NIfTI, NRRD or .seg.nrrd file.")
        with media.open(found[0]) as stream:
            return pydicom.dcmread(stream, force=True)


def _segmentation_of(seg: Any, scans: Collection[Grid]) -> Segmentation:
    grid, slices = _grid_of(seg, scans)
    check_header("The DICOM SEG", grid.shape)
    names = {int(each.SegmentNumber): str(each.get("SegmentLabel") or "") for each in seg.SegmentSequence}
    inside_from = seg.MaximumFractionalValue / 2 if seg.SegmentationType == "FRACTIONAL" else 1
    arrays = [np.zeros(grid.shape, np.uint16)]
    segments: dict[int, list[np.ndarray]] = {}
    for frame, (at, pixels) in enumerate(zip(slices, iter_pixels(seg, raw=True), strict=True)):
        if seg.SegmentationType == "LABELMAP":
            arrays[0][at] = pixels
        else:
            number = int(_group(seg, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)
            segments.setdefault(number, []).append(at * pixels.size + np.flatnonzero(pixels >= inside_from))
    for number, parts in sorted(segments.items()):
        places = np.concatenate(parts)
        if all(array.flat[places].any() for array in arrays):
            arrays.append(np.zeros(grid.shape, np.uint16))
        next(array for array in arrays if not array.flat[places].any()).flat[places] = number
    layers = (Layer.of(Volume(array, grid), names, "The DICOM SEG") for array in arrays)
    return Segmentation(tuple(layers), seg.get("FrameOfReferenceUID"))


def _grid_of(seg: Any, scans: Collection[Grid]) -> tuple[Grid, list[int]]:
    """With each frame's slice in it."""
    frames = range(len(seg.PerFrameFunctionalGroupsSequence))
    positions = np.array([_group(seg, n, "PlanePositionSequence").ImagePositionPatient for n in frames], float)
    along_row, along_column = np.array(
        _group(seg, 0, "PlaneOrientationSequence").ImageOrientationPatient, float
    ).reshape(2, 3)
    measures, normal = _group(seg, 0, "PixelMeasuresSequence"), np.cross(along_row, along_column)
    heights = positions @ normal
    first, last = positions[heights.argmin()], positions[heights.argmax()]
    stated_mm = abs(float(measures.get("SpacingBetweenSlices") or measures.get("SliceThickness") or 0))
    of_scans = [float(np.abs(normal @ grid.index_to_lps[:3, :3]).max()) for grid in scans]
    step_mm = _step_mm(np.sort(heights), stated_mm, of_scans)
    count = round(np.ptp(heights) / step_mm)
    step = (last - first) / count if count else normal * step_mm
    matrix = np.eye(4)
    matrix[:3] = np.stack(
        [step, along_column * measures.PixelSpacing[0], along_row * measures.PixelSpacing[1], first], 1
    )
    grid = Grid.from_affine((count + 1, seg.Rows, seg.Columns), matrix)
    indices = grid.to_index(positions)
    if np.abs(indices - indices.round() * (1, 0, 0)).max() > 2 * POSITION_TOLERANCE:
        raise InputError("The DICOM SEG's frames are unevenly spaced; load it in Slicer, and review it there.")
    return grid, indices[:, 0].round().astype(int).tolist()


def _step_mm(heights: np.ndarray, stated_mm: float, of_scans: Sequence[float]) -> float:
    """Empty frames are left out, and the stated step is often wrong, so the scan's own comes first."""
    gaps = np.diff(heights)
    gaps = gaps[gaps > _SAME_PLANE_MM]
    if not len(gaps):
        return min(of_scans, key=lambda step: abs(step - stated_mm))
    least = float(np.median(gaps[gaps < 1.25 * gaps.min()]))
    if any(abs(least / step - 1) < POSITION_TOLERANCE for step in of_scans):
        return least
    steps = stated_mm and least / stated_mm
    return least / round(steps) if steps > 1 and abs(steps - round(steps)) < POSITION_TOLERANCE else least


def _group(seg: Any, frame: int, keyword: str) -> Any:
    """The frame's own, or else the one that all share."""
    own = seg.PerFrameFunctionalGroupsSequence[frame].get(keyword)
    return (own or seg.SharedFunctionalGroupsSequence[0].get(keyword))[0]
