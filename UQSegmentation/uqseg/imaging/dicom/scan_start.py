"""When a PET scan began. Anonymisers and later reconstructions overwrite the field that should say so."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from pydicom import Dataset

from uqseg.imaging.dicom.fields import agreed, conflicting, field, finite_number, positive_number, private_text, term
from uqseg.imaging.dicom.moments import Moment, acquired, from_clock, from_stamp, scanners_zone

_PRIVATE_STARTS = (((0x0009, 0x100D), "GE"), ((0x0071, 0x1022), "SIEMENS"))
_SAME_START_S = 90  # 1% of F-18's activity


@dataclass(frozen=True)
class Frame:
    """The counting of a slice. `offset_s` is its FrameReferenceTime."""

    start: Moment
    duration_s: float | None
    offset_s: float | None
    decay_factor: float | None

    def middle(self, half_life_s: float) -> Moment | None:
        """When the decaying activity equalled its mean over the frame."""
        if self.duration_s is None:
            return None
        rate = math.log(2) / half_life_s
        decay = rate * self.duration_s
        return self.start.plus(math.log(decay / -math.expm1(-decay)) / rate)


def frames_of(slices: Sequence[Dataset]) -> list[Frame | None]:
    """None for a slice that does not say when it was counted."""
    zone = scanners_zone(slices)
    return [_frame(header, zone) for header in slices]


def _frame(header: Dataset, zone: tzinfo | None) -> Frame | None:
    if (start := acquired(header, zone)) is None:
        return None
    duration_ms = positive_number(field(header, "ActualFrameDuration") or field(header, "FrameAcquisitionDuration"))
    offset_ms = finite_number(field(header, "FrameReferenceTime"))
    factor = positive_number(field(header, "DecayFactor"))
    return Frame(start, duration_ms and duration_ms / 1000, offset_ms and offset_ms / 1000, factor)


def stated_reference(slices: Sequence[Dataset]) -> Moment | None:
    """The time that the values are corrected to, where an enhanced PET or the maker's own field states it."""
    columns = [[str(header.get("DecayCorrectionDateTime") or "") for header in slices]]
    columns += [[private_text(header, tag, maker) or "" for header in slices] for tag, maker in _PRIVATE_STARTS]
    zone = scanners_zone(slices)
    for stamps in columns:
        if moment := agreed((from_stamp(stamp, zone) for stamp in set(stamps)), "time of the scan", "--scan-time"):
            return moment
    return None


def first_frame_start(slices: Sequence[Dataset], half_life_s: float) -> Moment | None:
    starts = [frame.start for frame in frames_of(slices) if frame]
    return min(starts, key=lambda start: start.after(starts[0], half_life_s), default=None)


def start_of_scan(slices: Sequence[Dataset], half_life_s: float) -> Moment | None:
    """The series' time if the frames bear it out, and otherwise the time that they count from."""
    times = {from_clock(header.get("SeriesTime"), header.get("SeriesDate")) for header in slices}
    stated = sorted((moment for moment in times if moment), key=lambda moment: moment.seconds)
    series = _common(stated, half_life_s) if stated else None
    frames = [frame for frame in dict.fromkeys(frames_of(slices)) if frame]
    if not frames:
        return series
    first = min(frames, key=lambda frame: (frame.start.after(frames[0].start, half_life_s), frame.offset_s or 0))
    lead_s = first.start.after(series, half_life_s) if series else -math.inf
    if -1 < lead_s <= _SAME_START_S:
        return series

    is_ge = term(slices[0], "Manufacturer").startswith("GE")
    by_offset = _common([_by_offset(frame, half_life_s, is_ge) for frame in frames], half_life_s)
    by_factor = _common([_by_decay_factor(frame, half_life_s) for frame in frames], half_life_s)
    if all(frame.offset_s == 0 for frame in frames):  # as CPS writes it, in every bed
        by_offset = None
    witnesses = [moment for moment in (by_offset, by_factor) if moment]
    if series and lead_s > 0 and first.start.since(series) > -1:
        slack_s = _SAME_START_S + (first.duration_s or 0) / 2  # makers count to a frame's start or to its middle
        if not witnesses or any(abs(moment.after(series, half_life_s)) <= slack_s for moment in witnesses):
            return series
        if len(witnesses) == 1 and len({frame.start for frame in frames}) == 1:
            raise conflicting("time of the scan", "--scan-time")
    if len(witnesses) == 2 and not _common(witnesses, half_life_s):
        witnesses = [moment for moment in witnesses if _common([moment, first.start], half_life_s)]
        if not witnesses:
            raise conflicting("time of the scan", "--scan-time")
    if witnesses:
        return witnesses[0]
    # Some scanners give every bed the first one's time or offset; that bed can still show that it was the first.
    is_first_bed = first.offset_s is not None and 0 <= first.offset_s <= (first.duration_s or 0)
    return first.start if is_first_bed else None


def _by_offset(frame: Frame, half_life_s: float, is_ge: bool) -> Moment | None:
    end = frame.start if is_ge else frame.middle(half_life_s)
    return None if end is None or frame.offset_s is None else end.plus(-frame.offset_s)


def _by_decay_factor(frame: Frame, half_life_s: float) -> Moment | None:
    """A factor of 1 is a placeholder."""
    middle = frame.middle(half_life_s)
    if middle is None or frame.decay_factor is None or frame.decay_factor == 1:
        return None
    return middle.plus(-half_life_s * math.log2(frame.decay_factor))


def _common(moments: Sequence[Moment | None], half_life_s: float) -> Moment | None:
    """The first, if all are known and agree."""
    first = moments[0]
    if first is None or any(m is None or abs(m.after(first, half_life_s)) > _SAME_START_S for m in moments):
        return None
    return first
