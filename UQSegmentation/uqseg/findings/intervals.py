"""The ranges of each lesion and of the patient's totals, from one computation.

Each lesion has its `Alternatives`, and a total's range runs from the least to the most that they add up to. With
calibrated alternatives, that range is then stretched as far as it had to be to hold the truth for other patients.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist

from uqseg.findings.kinds import Concern, IntervalBasis
from uqseg.findings.lesion import Alternatives, Bounds, Lesion, Measurements, number_or_none
from uqseg.findings.totals import Totals

Range = tuple[float, float]


@dataclass(frozen=True)
class Part:
    """What one lesion brings to the totals."""

    measurements: Measurements
    alternatives: Alternatives
    may_be_false: bool

    @classmethod
    def of(cls, lesion: Lesion) -> Part:
        """A decision or an edit removes the doubt that it settles."""
        alternatives, bounds = lesion.alternatives, lesion.bounds
        if alternatives is None and bounds.volume_high_ml is not None:  # an earlier release kept only these
            tlgs = None if bounds.tlg_high is None else (bounds.tlg_low or 0, bounds.tlg_high)
            alternatives = Alternatives((bounds.volume_low_ml or 0, bounds.volume_high_ml), tlgs)
        is_open = lesion.trust.concern is Concern.LESION and lesion.decision is None and not lesion.edited
        return cls(lesion.measurements, alternatives or Alternatives(), is_open)

    def values(self, name: str, basis: IntervalBasis) -> np.ndarray:
        """Of `volume_ml` or `tlg` in each alternative, or just one if it has none."""
        own, volumes = np.array([getattr(self.measurements, name)], float), np.array(self.alternatives.volumes_ml)
        if not len(volumes):
            return own
        values = volumes if name == "volume_ml" else np.array(self.alternatives.tlgs or np.full(len(volumes), np.nan))
        if np.isnan(values).any():
            return values
        if basis is IntervalBasis.CALIBRATED:
            return np.array([0 if self.may_be_false else min(values[0], own[0]), max(values[1], own[0])])
        return values if self.may_be_false else np.where(volumes > 0, values, min([*values[volumes > 0], own[0]]))


@dataclass(frozen=True)
class Reach:
    """A total's range at a stretch of 0, where its lesions err independently, and of 1, where they err in step.

    Each unit of stretch beyond that adds one of the total's units at the top. The bottom falls less, never to 0.
    """

    narrow: Range
    wide: Range

    def at(self, stretch: float) -> Range:
        low, high = (np.interp(stretch, (0, 1), ends).item() for ends in zip(self.narrow, self.wide, strict=True))
        margin = max(0, stretch - 1)
        return (low * math.sqrt(high / (high + margin)) if high else 0.0, high + margin)

    def stretch_to_hold(self, truth: float) -> float:
        """The least at which the range holds it. Infinite if none does."""
        low, high = self.wide
        if truth > high + 1e-9:
            return 1 + truth - high
        if truth < low - 1e-9:
            return 1 + high * ((low / truth) ** 2 - 1) if truth > 0 else math.inf
        side = int(truth > self.narrow[1])
        if self.narrow[0] - 1e-9 <= truth <= self.narrow[1] + 1e-9:
            return 0.0
        return (truth - self.narrow[side]) / (self.wide[side] - self.narrow[side])


def sums_of(lesions: Sequence[Measurements], *, like: Totals) -> Totals:
    """The totals without intervals. `like` gives all that does not depend on the lesions."""
    volume = float(_column(lesions, "volume_ml").sum())
    dmax = _dmax_mm(_centres(lesions)) if len(lesions) > 1 else np.nan
    totals = replace(like, lesion_count=len(lesions), volume_ml=volume, dmax_mm=number_or_none(dmax), intervals={})
    if not like.has_suv:
        return totals
    tlg = _column(lesions, "tlg").sum()
    suv_mean = tlg / volume if volume else np.nan
    suv_max = _column(lesions, "suv_max").max() if lesions else np.nan
    return replace(totals, tlg=number_or_none(tlg), suv_mean=number_or_none(suv_mean), suv_max=number_or_none(suv_max))


def totals_of(lesions: Sequence[Lesion], *, like: Totals) -> Totals:
    return totals_of_parts([Part.of(lesion) for lesion in lesions if lesion.counts], like=like)


def totals_of_parts(parts: Sequence[Part], *, like: Totals) -> Totals:
    totals, is_calibrated = sums_of([part.measurements for part in parts], like=like), like.is_calibrated
    intervals: dict[str, Range | None] = {}
    for name, reach in reaches(parts, totals).items():
        stretch = like.interval_stretches.get(name) if is_calibrated or like.interval_basis is IntervalBasis.NONE else 1
        intervals[name] = None if reach is None or stretch is None else reach.at(stretch)
    if counts := intervals["lesion_count"]:
        intervals["lesion_count"] = math.ceil(counts[0] - 1e-9), math.floor(counts[1] + 1e-9)
    return replace(totals, intervals=intervals, interval_level=like.interval_level if is_calibrated else None)


def bounds_of(lesion: Lesion, like: Totals) -> Bounds:
    """What it would bring to the totals' ranges alone."""
    if like.interval_basis is IntervalBasis.NONE:
        return Bounds()
    part, ends = Part.of(lesion), list[float | None]()
    for name in ("volume_ml", "tlg"):
        own = getattr(lesion.measurements, name)
        values = part.values(name, like.interval_basis)
        ends += (None, None) if own is None else map(number_or_none, _spanning(values, own))
    return Bounds(*ends)


def reaches(parts: Sequence[Part], totals: Totals) -> dict[str, Reach | None]:
    """Of each total that has a range. None where the total itself is not known."""
    measured = [part.measurements for part in parts]

    def table(name: str) -> np.ndarray:
        rows = [part.values(name, totals.interval_basis) for part in parts]
        return np.array(np.broadcast_arrays(*rows)) if rows else np.zeros((0, 1))

    volumes, centres = table("volume_ml"), _centres(measured)
    distances = [_dmax_mm(centres[is_there]) for is_there in np.unique(volumes > 0, axis=1).T] if parts else []
    found = {
        "lesion_count": _of_sum((volumes > 0).astype(float), np.ones(len(parts))),
        "volume_ml": _of_sum(volumes, _column(measured, "volume_ml")),
        "dmax_mm": _around(totals.dmax_mm, np.array(distances)),
    }
    if totals.has_suv:
        tlgs, volume = table("tlg"), volumes.sum(0)
        found["tlg"] = _of_sum(tlgs, _column(measured, "tlg"))
        found["suv_mean"] = _around(totals.suv_mean, tlgs.sum(0)[volume > 0] / volume[volume > 0])
    return found


def _of_sum(table: np.ndarray, own: np.ndarray) -> Reach | None:
    """`table` is (lesions, alternatives)."""
    total = float(own.sum())
    if math.isnan(total) or np.isnan(table).any():
        return None
    below, above = (float(np.linalg.norm(ends - own)) for ends in (table.min(1), table.max(1)))
    low, high = _spanning(table.sum(0), total)
    return Reach((max(low, total - below), min(high, total + above)), (low, high))


def _around(total: float | None, values: np.ndarray) -> Reach | None:
    return None if total is None or np.isnan(values).any() else Reach((total, total), _spanning(values, total))


def _spanning(values: np.ndarray, own: float) -> Range:
    return float(values.min(initial=own)), float(values.max(initial=own))


def _column(records: Sequence[Measurements], name: str) -> np.ndarray:
    return np.array([getattr(record, name) for record in records], float)


def _centres(lesions: Sequence[Measurements]) -> np.ndarray:
    return np.stack([_column(lesions, f"centre_{axis}_mm") for axis in "ras"], 1)


def _dmax_mm(centres: np.ndarray) -> float:
    """Only those far enough from the middle to beat a first guess are paired."""
    if len(centres) < 2:
        return 0.0
    radii = np.linalg.norm(centres - centres.mean(0), axis=1)
    guess = np.linalg.norm(centres - centres[radii.argmax()], axis=1).max()
    return float(pdist(centres[radii + radii.max() >= guess]).max(initial=guess))
