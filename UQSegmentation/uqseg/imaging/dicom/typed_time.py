"""A time as a person or a spreadsheet writes it."""

from __future__ import annotations

import contextlib
import re
from datetime import date, datetime, time

from uqseg.errors import InputError

_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")


def parse_typed_time(text: str) -> tuple[time, date | None]:
    """With or without a date before it. Dots put the day first, as they do wherever they are used."""
    tidy = re.sub(r"\s+(?=[AP]M$)", "", text.strip().upper())
    day_text, _, clock_text = re.sub(r"T|,?\s+", " ", tidy).rpartition(" ")
    clocks = {reading.time() for reading in _readings(clock_text, _CLOCKS)}
    days = {reading.date() for reading in _readings(day_text, _DAYS)}
    with contextlib.suppress(ValueError):  # DICOM's own forms, HHMMSS and YYYYMMDD
        if re.fullmatch(r"\d{4}|\d{6}(\.\d+)?", clock_text):
            clocks.add(time.fromisoformat(clock_text))
        if re.fullmatch(r"\d{8}", day_text):
            days.add(date.fromisoformat(day_text))
    if not clocks or (day_text and not days):
        raise InputError(f'The time {text!r} must be written as HH:MM or as "YYYY-MM-DD HH:MM".')
    if len(days) > 1:
        ways = " or as ".join(f"{day.day} {day:%B}" for day in sorted(days))
        raise InputError(f"The date {day_text} can be read two ways, as {ways}; write it as YYYY-MM-DD.")
    return clocks.pop(), days.pop() if days else None


def _readings(text: str, forms: tuple[str, ...]) -> list[datetime]:
    readings = []
    for form in forms:
        with contextlib.suppress(ValueError):
            readings.append(datetime.strptime(text, form))
    return readings
