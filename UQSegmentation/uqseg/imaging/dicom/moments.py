"""The times of a header, all on the scanner's clock."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo

from pydicom import Dataset
from pydicom.valuerep import DA, DT, TM

from uqseg.imaging.dicom.fields import agreed
from uqseg.imaging.dicom.typed_time import parse_typed_time

DAY_S, HOUR_S = 86400, 3600
MOST_HALF_LIVES = 8
_ZONE = r"[+-]\d{4}$"


@dataclass(frozen=True)
class Moment:
    """Seconds after midnight, on a day that may be unknown."""

    seconds: float
    day: date | None

    @classmethod
    def at(cls, clock: time, day: date | None) -> Moment:
        return cls(clock.hour * HOUR_S + clock.minute * 60 + clock.second + clock.microsecond / 1e6, day)

    def plus(self, seconds: float) -> Moment:
        return replace(self, seconds=self.seconds + seconds)

    def since(self, other: Moment) -> float:
        days = (self.day - other.day).days if self.day and other.day else 0
        return days * DAY_S + self.seconds - other.seconds

    def clock_since(self, other: Moment) -> float:
        """By the clock alone, the short way round: negative if this is the earlier."""
        return (self.seconds - other.seconds + DAY_S / 2) % DAY_S - DAY_S / 2

    def after(self, other: Moment, half_life_s: float) -> float:
        """Anonymisers shift some dates and not others, so dates count only for a tracer that lasts a day."""
        if lasts_a_day(half_life_s) and self.day and other.day:
            return self.since(other)
        return self.clock_since(other)


def lasts_a_day(half_life_s: float) -> bool:
    return MOST_HALF_LIVES * half_life_s >= DAY_S


def scanners_zone(slices: Sequence[Dataset]) -> tzinfo | None:
    """That of every time without one of its own."""
    stated = agreed((str(header.get("TimezoneOffsetFromUTC") or "").strip() for header in slices), "time zone")
    stamps = [slices[0].get(keyword) for keyword in ("AcquisitionDateTime", "FrameAcquisitionDateTime")]
    for text in (stated, *stamps):
        if match := re.search(_ZONE, str(text).strip()):
            with contextlib.suppress(ValueError):
                return datetime.strptime(match[0], "%z").tzinfo
    return None


def is_in_utc(stamp: str | None) -> bool:
    return str(stamp).strip().endswith(("+0000", "-0000"))


def acquired(header: Dataset, zone: tzinfo | None) -> Moment | None:
    """When the counting of a slice began."""
    return (
        from_stamp(header.get("FrameAcquisitionDateTime"), zone)
        or from_clock(header.get("AcquisitionTime"), header.get("AcquisitionDate"))
        or from_stamp(header.get("AcquisitionDateTime"), zone)
    )


def from_clock(clock: str | None, day: str | None) -> Moment | None:
    """A garbled date leaves the time."""
    return _from_clock(str(clock), str(day)) if clock else None


@functools.lru_cache(maxsize=64)
def _from_clock(clock: str, day: str) -> Moment | None:
    moment = None
    with contextlib.suppress(ValueError):
        if re.match(r"\d{4}", digits := clock.strip().replace(":", "")):
            moment = Moment.at(TM(digits), None)
            moment = replace(moment, day=DA(day.strip()))
    return moment


def from_stamp(text: str | None, zone: tzinfo | None) -> Moment | None:
    """A date without a time is no use."""
    if not re.match(r"\d{12}", stamp := str(text).strip()):
        return None
    try:
        parsed = DT(stamp)
    except ValueError:
        return from_clock(re.sub(_ZONE, "", stamp[8:]), None) if not re.search(_ZONE, stamp) else None
    moment = Moment.at(parsed.time(), parsed.date())
    if zone is None or (own := parsed.utcoffset()) is None:
        return moment
    return moment.plus(((zone.utcoffset(None) or timedelta()) - own).total_seconds())


def from_typed(text: str | None) -> Moment | None:
    return None if text is None else Moment.at(*parse_typed_time(text))
