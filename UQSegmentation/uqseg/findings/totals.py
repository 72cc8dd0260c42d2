"""The patient's totals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uqseg.findings.kinds import IntervalBasis
from uqseg.findings.lesion import Lesion, Measurements, number_or_none
from uqseg.plain import from_plain

_OF_SUV = ("tlg", "suv_mean", "suv_max")


@dataclass(frozen=True, eq=False, kw_only=True)
class Totals(dict[str, Any]):
    """Over the lesions that are neither rejected nor erased. It is also the `totals` dictionary of `result.json`.

    Attributes:
        lesion_count: How many there are.
        volume_ml: Their summed volume.
        dmax_mm: The largest distance between two centroids. None with fewer than two lesions.
        tlg: In g; with `suv_mean` and `suv_max`, None unless every lesion has an SUV. The keys exist if `has_suv`.
        intervals: For each total by name, its low and high end, or None. `interval_basis` says what they are.
        interval_level: The share of patients whose truth they were measured to hold. None unless they are calibrated.
        interval_widening: The ml that calibration added to the top of the volume's, for what the model misses.
        interval_stretches: What calibration measured for each total, by which its interval follows a review.
        partial: Whether some of the patient was not examined.
        lesions_dropped: How many were left out for being under `min_volume_ml`.

    Example:
        >>> low, high = result.totals.intervals["volume_ml"]
        >>> low <= result.totals.volume_ml == result.totals["volume_ml"] <= high
        True
    """

    partial: bool = False
    lesions_dropped: int = 0
    interval_basis: IntervalBasis = IntervalBasis.ASSUMED
    interval_level: float | None = None
    interval_widening: float = 0.0
    interval_stretches: Mapping[str, float] = field(default_factory=dict)
    lesion_count: int = 0
    volume_ml: float = 0.0
    dmax_mm: float | None = None
    tlg: float | None = None
    suv_mean: float | None = None
    suv_max: float | None = None
    intervals: Mapping[str, tuple[float, float] | None] = field(default_factory=dict)
    has_suv: bool = False

    def __post_init__(self) -> None:
        left_out = ("has_suv",) if self.has_suv else ("has_suv", *_OF_SUV)
        self.update({name: value for name, value in vars(self).items() if name not in left_out})
        self["interval_basis"] = self.interval_basis.value
        self["intervals"] = {name: limits and list(limits) for name, limits in self.intervals.items()}

    @property
    def is_calibrated(self) -> bool:
        return self.interval_basis is IntervalBasis.CALIBRATED

    @classmethod
    def read(cls, plain: Mapping[str, Any]) -> Totals:
        required = {name: plain[name] for name in ("lesion_count", "volume_ml", "intervals")}
        assumed = {} if "interval_basis" in plain else {"interval_level": None, "interval_widening": 0.0}
        return from_plain(cls, {**plain, **required, **assumed, "has_suv": "tlg" in plain})

    def to_json(self) -> dict[str, Any]:
        return dict(self)


@dataclass(frozen=True)
class OrganTotals:
    """Over the counted lesions of one organ.

    Attributes:
        organ: Both sides of a paired one. None for the lesions that lie in no organ.
        tlg: In g; with `suv_max`, None unless each of them has an SUV.

    Example:
        >>> result.organ_totals  # it was made without organs
        []
    """

    organ: str | None
    lesion_count: int
    volume_ml: float
    tlg: float | None
    suv_max: float | None


def totals_by_organ(lesions: Sequence[Lesion]) -> list[OrganTotals]:
    groups: dict[str | None, list[Measurements]] = {}
    for lesion in lesions:
        groups.setdefault(lesion.measurements.organ, []).append(lesion.measurements)
    rows = []
    for organ, group in groups.items():
        volumes, tlgs, maxima = np.array([(each.volume_ml, each.tlg, each.suv_max) for each in group], float).T
        rows.append(
            OrganTotals(organ, len(group), float(volumes.sum()), *map(number_or_none, (tlgs.sum(), maxima.max())))
        )
    return sorted(rows, key=lambda row: (row.organ is None, -row.volume_ml))
