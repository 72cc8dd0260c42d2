"""Tell an even step from a rounded one, and a step that changes from slices that are missing."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import field, finite_number, positive_number
from uqseg.imaging.grid import POSITION_TOLERANCE

_ALIKE = 0.2  # the share by which the gaps of one run may differ
_SHORTEST_RUN = 3  # gaps
_ROOM_FOR_A_SLICE, _MOST_CHANGE = 1.5, 2.5  # steps


@dataclass(frozen=True)
class Run:
    """The slices from `first` to `last`, which follow each other at one step."""

    first: int
    last: int
    step_mm: float


def _rounding_mm(positions: np.ndarray, gaps: np.ndarray, first: Dataset) -> float:
    """How far the few digits of the positions can have moved them."""
    if _are_multiples(positions, 1) and gaps.min() >= 2 and np.ptp(gaps) < 1.001:
        # Whole millimetres may well be exact, so the stated step must speak for rounding.
        stated = positive_number(field(first, "SpacingBetweenSlices") or field(first, "SliceThickness"))
        if stated and abs(stated - gaps.mean()) < abs(stated - round(stated)):
            return 1.0
    return 0.1 if _are_multiples(positions[:, np.ptp(positions, axis=0).argmax()], 0.1) and gaps.min() > 0.25 else 0.0


def tolerance_mm(positions: np.ndarray, gaps: np.ndarray, first: Dataset) -> float:
    return max(POSITION_TOLERANCE * float(np.median(gaps)), _rounding_mm(positions, gaps, first) + 1e-6)


def finest_run(slices: Sequence[Dataset], heights: np.ndarray) -> Run:
    """Of a series whose step changes. One with slices missing is refused."""
    gaps = np.diff(heights)
    runs = _runs(heights)
    regular = [run for run in runs if run.last - run.first >= _SHORTEST_RUN] or [min(runs, key=lambda r: r.step_mm)]
    skips = _skips(slices)
    is_numbered = bool((skips == 1).all())
    for at, gap in enumerate(gaps):
        usual_mm = _step_around(at, regular)
        is_wide = gap > _ROOM_FOR_A_SLICE * usual_mm and not _are_thicker(slices, at, gap)
        is_at_an_end = at < runs[0].last or at >= runs[-1].first
        if is_numbered and is_at_an_end and gap <= _MOST_CHANGE * usual_mm:
            is_wide = False  # the step changed just before the series' end
        skipped = [run.step_mm for run in regular if skips[at] > 1 and _are_alike(gap / skips[at], run.step_mm)]
        if is_wide or skipped:
            raise InputError(
                f"Slices are missing: there is a gap of {gap:.3g} mm after slice {at + 1} (at {heights[at]:.1f} mm), "
                f"where the usual step is {min([usual_mm, *skipped]):.3g} mm; export the whole series again."
            )
    finest_mm = min(run.step_mm for run in regular)
    return max((run for run in regular if run.step_mm < 1.01 * finest_mm), key=lambda run: run.last - run.first)


def _runs(heights: np.ndarray) -> list[Run]:
    gaps, starts = np.diff(heights), [0]
    for at, gap in enumerate(gaps):
        if not _are_alike(gap, gaps[starts[-1]]):
            starts.append(at)
    ends = itertools.pairwise([*starts, len(gaps)])
    return [Run(first, last, float(gaps[first:last].mean())) for first, last in ends]


def _step_around(gap: int, runs: Sequence[Run]) -> float:
    """That of the gap's own run, or the larger of those on its two sides."""
    before = [run.step_mm for run in runs if run.first <= gap]
    after = [run.step_mm for run in runs if run.last > gap]
    return max(before[-1:] + after[:1])


def _skips(slices: Sequence[Dataset]) -> np.ndarray:
    """By how many images the numbering goes on at each gap; NaN if it does not follow the slices."""
    numbers = np.array([finite_number(field(header, "InstanceNumber")) for header in slices], float)
    jumps = np.diff(numbers)
    if not ((jumps > 0).all() or (jumps < 0).all()):
        return np.full(len(jumps), np.nan)
    return np.abs(jumps) / np.abs(jumps).min()


def _are_thicker(slices: Sequence[Dataset], gap: int, gap_mm: float) -> bool:
    """Whether the slices at a gap are thicker than others, and fill it."""
    thickness = np.array([positive_number(field(header, "SliceThickness")) for header in slices], float)
    pair = thickness[gap : gap + 2]
    return bool(pair.max() > (1 + _ALIKE) * thickness.min() and gap_mm <= (1 + _ALIKE) * pair.max())


def _are_alike(one_mm: float, other_mm: float) -> bool:
    return abs(one_mm - other_mm) <= _ALIKE * min(one_mm, other_mm)


def _are_multiples(values: np.ndarray, unit: float) -> bool:
    return bool(np.abs(values / unit - np.round(values / unit)).max() < 1e-4)
