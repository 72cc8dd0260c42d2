"""How long after the injection a PET's values hold."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, time

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import DA, DT, TM

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import irreplaceable, missing, positive_number, private_text, radiopharmaceutical
from uqseg.imaging.dicom.source import Dicom

_DAY_S, _HOUR_S = 86400, 3600
_MOST_HALF_LIVES = 8
_PRIVATE_REFERENCES = (((0x0009, 0x100D), "GE"), ((0x0071, 0x1022), "SIEMENS"))


@dataclass(frozen=True)
class Moment:
    """Seconds after midnight, on a day that may be unknown."""

    seconds: float
    day: date | None

    @classmethod
    def at(cls, clock: time, day: date | None) -> Moment:
        return cls(clock.hour * _HOUR_S + clock.minute * 60 + clock.second + clock.microsecond / 1e6, day)

    def plus(self, seconds: float) -> Moment:
        return replace(self, seconds=self.seconds + seconds)

    def since(self, other: Moment) -> float:
        days = (self.day - other.day).days if self.day and other.day else 0
        return days * _DAY_S + self.seconds - other.seconds


def decay_factor(slices: Sequence[Dataset], given: Dicom) -> np.ndarray:
    """For each slice, what takes its activity back to the injection."""
    correction = slices[0].get("DecayCorrection")
    if correction == "ADMIN" and (given.scan_time or given.half_life_min):
        raise irreplaceable("the scanner corrected it back to the injection", "scan time and half-life")
    if correction == "NONE" and given.scan_time:
        raise irreplaceable("it is not corrected for decay and each slice has its own time", "scan time")
    if correction == "ADMIN" and not given.injection_time:
        return np.ones(len(slices))
    half_life_s = half_life_seconds(slices, given)
    return 2 ** (_seconds_since_injection(slices, given, half_life_s) / half_life_s)


def half_life_seconds(slices: Sequence[Dataset], given: Dicom) -> float:
    if given.half_life_min:
        return given.half_life_min * 60
    half_life_s = positive_number(radiopharmaceutical(slices[0]).get("RadionuclideHalfLife"))
    if half_life_s is None:
        raise missing("half-life", "--half-life-min")
    return half_life_s


def uptake_seconds(slices: Sequence[Dataset], given: Dicom) -> float:
    """From the injection to the start of the scan."""
    injection = _typed(given.injection_time) or _recorded_injection(radiopharmaceutical(slices[0]))
    if injection is None:
        raise missing("injection time", "--injection-time")
    half_life_s = half_life_seconds(slices, given)
    return _elapsed(_typed(given.scan_time) or _start_of_scan(slices, half_life_s), injection, half_life_s)


def _seconds_since_injection(slices: Sequence[Dataset], given: Dicom, half_life_s: float) -> np.ndarray:
    """To the moment that each slice's values are corrected to, or at which they were counted."""
    drug, correction = radiopharmaceutical(slices[0]), slices[0].get("DecayCorrection")
    injection = _typed(given.injection_time) or _recorded_injection(drug)
    if injection is None:
        raise missing("injection time", "--injection-time")
    if correction == "ADMIN":
        if (recorded := _recorded_injection(drug)) is None:
            raise irreplaceable("its header lacks the time that the scanner corrected it to", "injection time")
        if (start := _start_of_scan(slices, half_life_s)) is not None:
            _elapsed(start, injection, half_life_s)  # refuses a time that cannot be right
        return np.full(len(slices), _apart(recorded, injection, half_life_s))
    if correction == "START":
        moments = [_typed(given.scan_time) or _start_of_scan(slices, half_life_s)] * len(slices)
    elif correction == "NONE":
        moments = [_middle_of_frame(header, half_life_s) for header in slices]
    else:
        raise InputError("The PET's header does not say how it was corrected for decay; export it again, in Bq/ml.")
    return np.array([_elapsed(moment, injection, half_life_s) for moment in moments])


def _recorded_injection(drug: Dataset) -> Moment | None:
    stamp, clock = drug.get("RadiopharmaceuticalStartDateTime"), drug.get("RadiopharmaceuticalStartTime")
    return _stamp(stamp) or _clock(clock, None)


def _start_of_scan(slices: Sequence[Dataset], half_life_s: float) -> Moment | None:
    first = slices[0]
    for tag, maker in _PRIVATE_REFERENCES:
        if moment := _stamp(private_text(first, tag, maker)):
            return moment
    series = _clock(first.get("SeriesTime"), first.get("SeriesDate"))
    acquired = [moment for header in slices if (moment := _acquired(header))]
    if series and all(series.since(moment) < 1 for moment in acquired):
        return series
    # A later reconstruction has overwritten the series' time, so count back from a frame.
    offset_ms = first.get("FrameReferenceTime")
    if acquired and all(header.get("FrameReferenceTime") == 0 for header in slices):  # as CPS writes it, in every bed
        return min(acquired, key=lambda moment: _apart(moment, acquired[0], half_life_s))
    is_ge = str(first.get("Manufacturer", "")).upper().startswith("GE")  # which refers to a frame's start
    frame = _acquired(first) if is_ge else _middle_of_frame(first, half_life_s)
    return None if frame is None or offset_ms in (None, "") else frame.plus(-float(offset_ms) / 1000)


def _middle_of_frame(header: Dataset, half_life_s: float) -> Moment | None:
    """When the decaying activity equalled its mean over the frame."""
    start, duration_ms = _acquired(header), positive_number(header.get("ActualFrameDuration"))
    if start is None or duration_ms is None:
        return None
    rate = math.log(2) / half_life_s
    decay = rate * duration_ms / 1000
    return start.plus(math.log(decay / -math.expm1(-decay)) / rate)


def _apart(later: Moment, earlier: Moment, half_life_s: float) -> float:
    """In seconds, and negative if they are the other way round. Dates count only for a tracer that lasts a day."""
    if _MOST_HALF_LIVES * half_life_s >= _DAY_S and later.day and earlier.day:
        return later.since(earlier)
    return (later.since(earlier) + _DAY_S / 2) % _DAY_S - _DAY_S / 2


def _elapsed(scan: Moment | None, injection: Moment, half_life_s: float) -> float:
    if scan is None:
        raise missing("time of the scan", "--scan-time if it is corrected for decay")
    longest = _MOST_HALF_LIVES * half_life_s
    elapsed = scan.since(injection)
    if longest < _DAY_S:  # then the clock alone decides, across midnight and whatever an anonymiser did to the dates
        elapsed = (elapsed + _HOUR_S) % _DAY_S - _HOUR_S
    elif not (scan.day and injection.day):
        raise missing("date of the injection", '--injection-time "YYYY-MM-DD HH:MM"')
    if not -120 <= elapsed <= longest:  # a dynamic scan starts just before the injection
        raise InputError(
            f"By the PET's header the scan began {elapsed / _HOUR_S:.1f} hours after the injection, which cannot be "
            "right; supply --injection-time or --scan-time."
        )
    return elapsed


def _acquired(header: Dataset) -> Moment | None:
    return _clock(header.get("AcquisitionTime"), header.get("AcquisitionDate")) or _stamp(
        header.get("AcquisitionDateTime")
    )


def _clock(clock: str | None, day: str | None) -> Moment | None:
    return Moment.at(TM(str(clock).replace(":", "")), DA(day) if day else None) if clock else None


def _stamp(text: str | None) -> Moment | None:
    """A date without a time is no use."""
    return Moment.at(DT(text).time(), DT(text).date()) if text and re.match(r"\d{12}", str(text)) else None


def _typed(text: str | None) -> Moment | None:
    if text is None:
        return None
    day, _, clock = text.strip().replace("T", " ").rpartition(" ")
    try:
        clock = clock.zfill(5 if clock.count(":") == 1 else 8) if ":" in clock else clock
        return Moment.at(time.fromisoformat(clock), date.fromisoformat(day) if day else None)
    except ValueError:
        raise InputError(f'The time {text!r} must be written as HH:MM or as "YYYY-MM-DD HH:MM".') from None
