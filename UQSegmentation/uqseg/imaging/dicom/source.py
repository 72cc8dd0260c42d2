"""A DICOM input, with whatever its headers lack."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from uqseg.errors import InputError
from uqseg.imaging.dicom.typed_time import parse_typed_time

HEAVIEST_KG = 700


@dataclass(frozen=True)
class Dicom:
    """A DICOM series, with what its header lacks. Each value that is given replaces the header's for the SUV.

    Args:
        path: A folder, a zip, a DICOMDIR, a multi-frame file, or a list of files.
        series: Its series number or UID, where there are several.
        weight_kg: With `height_cm` and `sex` ("M", "F" or "O"), the patient's.
        dose_mbq: As injected, of a nuclide with the half-life `half_life_min`.
        injection_time: With `scan_time`, as "HH:MM[:SS]" or "YYYY-MM-DD HH:MM[:SS]".

    Raises:
        InputError: For a value that cannot be right.

    Example:
        >>> usual, heavier = (uqseg.read_volume(uqseg.Dicom("study", weight_kg=kg), role="pet") for kg in (70, 140))
        >>> round(float(heavier.array.max() / usual.array.max()), 3)
        2.0
    """

    path: str | os.PathLike[str] | Sequence[str]
    series: str | int | None = field(default=None, kw_only=True)
    weight_kg: float | None = field(default=None, kw_only=True)
    height_cm: float | None = field(default=None, kw_only=True)
    sex: str | None = field(default=None, kw_only=True)
    dose_mbq: float | None = field(default=None, kw_only=True)
    half_life_min: float | None = field(default=None, kw_only=True)
    injection_time: str | None = field(default=None, kw_only=True)
    scan_time: str | None = field(default=None, kw_only=True)

    @property
    def has_times(self) -> bool:
        """Whether anything that the decay rests on is replaced."""
        return bool(self.injection_time or self.scan_time or self.half_life_min)

    def __post_init__(self) -> None:
        limits = {"weight_kg": (0.001, HEAVIEST_KG), "height_cm": (20, 280), "dose_mbq": (0.01, 20_000)}
        for name, (low, high) in (limits | {"half_life_min": (0.1, math.inf)}).items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} must lie between {low:g} and {high:g}, not {value:g}.")
        if self.sex not in (None, "M", "F", "O"):
            raise InputError(f"sex must be M, F or O, not {self.sex!r}.")
        for text in (self.injection_time, self.scan_time):
            if text is not None:
                parse_typed_time(text)
