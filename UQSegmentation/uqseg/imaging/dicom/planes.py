"""The size and direction of a slice, and which images of a series are no slices of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import field, image_type

_SAME = 1e-3
_MOST_SKEW = 0.02  # a cosine: what rounding to two digits can cause
_ACROSS = 0.7  # a cosine: a plane at over 45 degrees to the others is another view
_MOST_STRAYS = 3


@dataclass(frozen=True)
class Plane:
    """A slice as its header states it. `cosines` run along a row and then along a column."""

    cosines: tuple[float, ...]
    spacing_mm: tuple[float, ...]
    shape: tuple[int, int]

    @classmethod
    def of(cls, header: Dataset) -> Plane | None:
        """None for an image that has no place in the patient."""
        cosines, spacing_mm = _numbers(header, "ImageOrientationPatient", 6), _numbers(header, "PixelSpacing", 2)
        if cosines is None or spacing_mm is None or position_of(header) is None:
            return None
        if min(spacing_mm) <= 0 or not (any(cosines[:3]) and any(cosines[3:])):
            return None
        return cls(cosines, spacing_mm, (header.Rows, header.Columns))

    @property
    def normal(self) -> np.ndarray:
        normal = np.cross(self.cosines[:3], self.cosines[3:])
        return normal / max(float(np.linalg.norm(normal)), 1e-30)

    def matches(self, other: Plane | None) -> bool:
        if other is None or other.shape != self.shape:
            return False
        pairs = zip(self.cosines + self.spacing_mm, other.cosines + other.spacing_mm, strict=True)
        return all(abs(ours - theirs) <= _SAME for ours, theirs in pairs)

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Perpendicular unit vectors along a row and along a column, however the cosines were rounded."""
        along_row, along_column = (part / np.linalg.norm(part) for part in np.reshape(self.cosines, (2, 3)))
        if abs(along_row @ along_column) > _MOST_SKEW:
            raise InputError(
                "The series' rows and columns are not at right angles, so its directions are damaged; export it again."
            )
        return along_row, np.cross(self.normal, along_row)


def position_of(header: Dataset) -> tuple[float, ...] | None:
    return _numbers(header, "ImagePositionPatient", 3)


def without_strays(images: Sequence[Dataset]) -> list[Dataset]:
    """Leave out scouts, and the few reference pictures that scanners file with the slices."""
    images = [header for header in images if "LOCALIZER" not in image_type(header)] or images
    planes = [Plane.of(header) for header in images]
    if not any(planes):
        return list(images)
    ((usual, _),) = Counter(plane for plane in planes if plane).most_common(1)
    kinds = [(header.get("SOPClassUID"), image_type(header)[:2]) for header in images]
    alike = [at for at, plane in enumerate(planes) if usual.matches(plane)]
    ((usual_kind, _),) = Counter(kinds[at] for at in alike).most_common(1)
    slices = [images[at] for at in alike if kinds[at] == usual_kind]

    def is_stray(at: int) -> bool:
        plane = planes[at]
        if usual.matches(plane):
            return kinds[at] != usual_kind and not _has_a_place(images[at], slices, usual.normal)
        return kinds[at] != usual_kind or (plane is not None and abs(plane.normal @ usual.normal) < _ACROSS)

    strays = {at for at in range(len(images)) if is_stray(at)}
    if len(strays) > _MOST_STRAYS or len(strays) >= len(slices):
        return list(images)
    return [header for at, header in enumerate(images) if at not in strays]


def _has_a_place(image: Dataset, slices: Sequence[Dataset], normal: np.ndarray) -> bool:
    """Whether it lies about one step from the nearest slice, as a slice would."""
    heights = np.array([position_of(header) for header in slices]) @ normal
    if len(heights) < 2:
        return True
    step = np.median(np.diff(np.sort(heights)))
    nearest = np.abs(heights - np.array(position_of(image)) @ normal).min()
    return bool(0.75 * step <= nearest <= 1.25 * step)


def _numbers(header: Dataset, keyword: str, count: int) -> tuple[float, ...] | None:
    try:
        numbers = tuple(map(float, field(header, keyword)))
    except (ValueError, TypeError):
        return None
    return numbers if len(numbers) == count and np.isfinite(sum(numbers)) else None
