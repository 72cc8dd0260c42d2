"""How long after the injection a PET's values hold."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np
from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.corrections import decay_correction
from uqseg.imaging.dicom.fields import conflicting, irreplaceable, missing, term
from uqseg.imaging.dicom.injection import half_life_seconds, recorded_injection
from uqseg.imaging.dicom.moments import DAY_S, HOUR_S, MOST_HALF_LIVES, Moment, from_typed, lasts_a_day
from uqseg.imaging.dicom.scan_start import first_frame_start, frames_of, start_of_scan, stated_reference
from uqseg.imaging.dicom.source import Dicom

_EARLIEST_START_S = -120  # a dynamic scan starts just before the injection
_SLACK_S = 300


def decay_factor(slices: Sequence[Dataset], given: Dicom) -> np.ndarray:
    """For each slice, what takes its activity back to the injection."""
    if given.scan_time and (term(slices[0], "DecayCorrection") == "NONE" or term(slices[0], "DecayCorrected") == "NO"):
        raise irreplaceable("it is not corrected for decay and each slice has its own time", "scan time")
    correction = decay_correction(slices)
    if correction != "NONE" and _is_corrected_to_injection(slices):
        return np.full(len(slices), _for_another_injection_time(slices, given))
    half_life_s, injection = half_life_seconds(slices, given), _injection(slices, given)
    if correction == "START":
        moments = [_reference(slices, given, half_life_s)] * len(slices)
    else:
        moments = [frame.middle(half_life_s) if frame else None for frame in frames_of(slices)]
    return 2 ** (np.array([_elapsed(moment, injection, half_life_s) for moment in moments]) / half_life_s)


def uptake_seconds(slices: Sequence[Dataset], given: Dicom) -> float:
    """From the injection to the start of the scan."""
    half_life_s = half_life_seconds(slices, given)
    return _elapsed(_start(slices, given, half_life_s), _injection(slices, given), half_life_s)


def _is_corrected_to_injection(slices: Sequence[Dataset]) -> bool:
    if not slices[0].get("DecayCorrectionDateTime"):
        return any(term(header, "DecayCorrection") == "ADMIN" for header in slices)
    with contextlib.suppress(InputError):
        reference, injection = stated_reference(slices), recorded_injection(slices)
        return bool(reference and injection and abs(reference.since(injection)) < 1)
    return False


def _for_another_injection_time(slices: Sequence[Dataset], given: Dicom) -> float:
    """Of a PET that the scanner corrected back to the injection that it was told of."""
    if given.scan_time or given.half_life_min:
        raise irreplaceable("the scanner corrected it back to the injection", "scan time and half-life")
    if (injection := from_typed(given.injection_time)) is None:
        return 1.0
    half_life_s = half_life_seconds(slices, given)
    if (recorded := recorded_injection(slices)) is None:
        raise irreplaceable("its header lacks the time that the scanner corrected it to", "injection time")
    if (start := _start(slices, given, half_life_s)) is not None:
        _elapsed(start, injection, half_life_s)  # refuses a time that cannot be right
    return 2 ** (recorded.after(injection, half_life_s) / half_life_s)


def _injection(slices: Sequence[Dataset], given: Dicom) -> Moment:
    injection = from_typed(given.injection_time) or recorded_injection(slices)
    if injection is None:
        raise missing("injection time", "--injection-time")
    return injection


def _reference(slices: Sequence[Dataset], given: Dicom, half_life_s: float) -> Moment | None:
    """The time that a PET corrected to its start refers to."""
    if not slices[0].get("DecayCorrectionDateTime"):
        return _start(slices, given, half_life_s)
    stated, start = stated_reference(slices), first_frame_start(slices, half_life_s)
    if given.scan_time and stated and start and abs(stated.after(start, half_life_s)) > _SLACK_S:
        raise irreplaceable("the scanner corrected it to another time than its start", "scan time")
    return from_typed(given.scan_time) or stated


def _start(slices: Sequence[Dataset], given: Dicom, half_life_s: float) -> Moment | None:
    if typed := from_typed(given.scan_time):
        return typed
    if term(slices[0], "DecayCorrection") != "START" or slices[0].get("DecayCorrectionDateTime"):
        # No value need refer to the start then, so the frames' own times tell it best.
        return first_frame_start(slices, half_life_s) or start_of_scan(slices, half_life_s)
    if (stated := stated_reference(slices)) is None:
        return start_of_scan(slices, half_life_s)
    counted = first_frame_start(slices, half_life_s)
    if counted and counted.seconds and stated.clock_since(counted) > _SLACK_S:  # only one of them was shifted
        raise conflicting("time of the scan", "--scan-time")
    return stated


def _elapsed(scan: Moment | None, injection: Moment, half_life_s: float) -> float:
    if scan is None:
        raise missing("time of the scan", "--scan-time if it is corrected for decay")
    elapsed = scan.since(injection)
    if not lasts_a_day(half_life_s):  # the clock alone decides, across midnight and whatever became of the dates
        elapsed = (elapsed + HOUR_S) % DAY_S - HOUR_S
    elif not injection.day:
        raise missing("date of the injection", '--injection-time "YYYY-MM-DD HH:MM"')
    elif not scan.day:
        raise missing("date of the scan", '--scan-time "YYYY-MM-DD HH:MM"')
    if not _EARLIEST_START_S <= elapsed <= MOST_HALF_LIVES * half_life_s:
        raise InputError(
            f"By the PET's header the scan began {elapsed / HOUR_S:.1f} hours after the injection, which cannot be "
            f"right for a half-life of {half_life_s / 60:.4g} minutes; supply --injection-time or --scan-time."
        )
    return elapsed
