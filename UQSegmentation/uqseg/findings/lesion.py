"""A lesion, and a region that nearly became one."""

from __future__ import annotations

import functools
import math
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uqseg.findings.kinds import Concern, Decision, Level
from uqseg.imaging.outline import Outline
from uqseg.plain import Row

WEAKEST_COLUMNS = ("weakest_r_mm", "weakest_a_mm", "weakest_s_mm")
SITE_COLUMNS = ("organ", "site", "side")
ANSWER_COLUMNS = ("concern", "expected_dice", "chance_real", *WEAKEST_COLUMNS)


@dataclass(frozen=True)
class Measurements:
    """What is measured within an outline. None where it cannot be, such as an SUV of a PET with unknown units.

    Attributes:
        volume_ml: 0 for a lesion that a reader has erased.
        centre_r_mm: With `centre_a_mm` and `centre_s_mm`, the centroid in RAS.
        long_axis_mm: The longest diameter within an axial slice. `diameter_3d_mm` is the longest in any direction.
        hu_mean: On the CT, in Hounsfield units.
        suv_max: With `suv_mean` and `suv_peak`, in SUVbw (g/ml).
        tlg: SUVmean times volume, in g.
        organ: The one that holds half of it or surrounds it, if the result has organs. `site` is the part of that.
        side: The patient's "left" or "right", or "midline".

    Example:
        >>> measured = result.lesions[0].measurements
        >>> round(measured.tlg / measured.volume_ml / measured.suv_mean, 3)
        1.0
    """

    volume_ml: float
    centre_r_mm: float | None = None
    centre_a_mm: float | None = None
    centre_s_mm: float | None = None
    long_axis_mm: float | None = None
    diameter_3d_mm: float | None = None
    hu_mean: float | None = None
    suv_max: float | None = None
    suv_mean: float | None = None
    suv_peak: float | None = None
    tlg: float | None = None
    organ: str | None = None
    site: str | None = None
    side: str | None = None

    @property
    def centre_lps(self) -> np.ndarray:
        return np.array([self.centre_r_mm, self.centre_a_mm, self.centre_s_mm], float) * (-1, -1, 1)


@dataclass(frozen=True)
class Bounds:
    """The least and the most that a lesion could measure, on the totals' `interval_basis`."""

    volume_low_ml: float | None = None
    volume_high_ml: float | None = None
    tlg_low: float | None = None
    tlg_high: float | None = None


@dataclass(frozen=True)
class Alternatives:
    """What else a lesion could measure: by each member, with 0 if it found none, or at an interval's two ends."""

    volumes_ml: tuple[float, ...] = ()
    tlgs: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Trust:
    """Whether it is a lesion, and how good the model's outline of it is. It says nothing about malignancy.

    Attributes:
        level: The plain verdict on both. `concern` says which of the two is open, if it is not confident.
        reason: Why, in a sentence.
        uncertainty: By the run's `method`; higher is less certain. None for a lesion that a reader added.
        scores: Each computed method's own value, by the method's name. "combined" is the doubt that it is a lesion.
        expected_dice: Of its outline against a reader's, if it is a lesion.
        chance_real: That it is a lesion, from 0 to 1. None unless labels or reviews have measured this for the model.
        weakest_ras_mm: The place on its outline that most needs a look.
        features: What these were computed from, which lets a review teach the ranking.

    Example:
        >>> trust = result.lesions[0].trust
        >>> trust.uncertainty == trust.scores["combined"]
        True
    """

    level: Level
    reason: str
    uncertainty: float | None = None
    scores: Mapping[str, float | None] = field(default_factory=dict)
    concern: Concern | None = None
    expected_dice: float | None = None
    chance_real: float | None = None
    weakest_ras_mm: tuple[float, ...] | None = None
    features: Mapping[str, float] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Region(Mapping[str, Any]):
    """What a `Lesion` and a `Candidate` share. Either also reads as its row of a table: `lesion["volume_ml"]`."""

    id: int
    uid: str = field(repr=False)
    outline: Outline = field(repr=False)
    measurements: Measurements
    decision: Decision | None = None
    another_look: str | None = None

    @property
    def voxels(self) -> np.ndarray:
        """Array indices on the result's grid, one voxel a row."""
        return self.outline.voxels

    @property
    def volume_ml(self) -> float:
        return self.measurements.volume_ml

    def __getitem__(self, column: str) -> Any:
        return self._row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._row)

    def __len__(self) -> int:
        return len(self._row)

    @functools.cached_property
    def _row(self) -> Row:
        shared = {"decision": self.decision and self.decision.value, "uid": self.uid, "another_look": self.another_look}
        return {"id": self.id, **vars(self.measurements), **self._own_cells(), **shared}

    def _own_cells(self) -> Row:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesion(Region):
    """One lesion. It also reads as its row of `lesions.csv`, as in `lesion["volume_ml"]`.

    Attributes:
        id: Its number in the table and in `lesions.nii.gz`; the model's are numbered largest first.
        uid: Its identity in every export, and its DICOM tracking UID. The same outline on the same scan gets the same.
        label: Its class in `labels.nii.gz`, and `class_name` the model's name for that. None if a reader gave none.
        outline: Its voxels. Those that kept lesions share count once, for the model's own outline if there is one.
        measurements: Of `outline`.
        trust: Of the model's outline, also once the lesion is `edited`.
        bounds: Its volume and TLG at the least and the most, from its `alternatives`. Empty once it is edited.
        decision: None until a reader accepts or rejects it. `reader` is who last did something to it.
        edited: Whether a reader drew or changed its outline.
        another_look: Why it needs one: it changed in a new run, or readers disagree. Otherwise None.

    Example:
        >>> lesion = result.lesions[0]
        >>> lesion.id, lesion.label, lesion["volume_ml"] == lesion.measurements.volume_ml
        (1, 1, True)
    """

    label: int | None
    class_name: str | None
    trust: Trust
    bounds: Bounds = field(default=Bounds(), repr=False)
    alternatives: Alternatives | None = field(default=None, repr=False)
    edited: bool = False
    reader: str | None = None

    @property
    def counts(self) -> bool:
        """Whether it is in the totals: neither rejected nor erased."""
        return self.decision is not Decision.REJECTED and self.volume_ml > 0

    @property
    def needs_decision(self) -> bool:
        return self.volume_ml > 0 and (self.decision is None or self.another_look is not None)

    def _own_cells(self) -> Row:
        trust = self.trust
        level = None if trust.level is Level.UNSCORED else trust.level.value
        cells = {"uncertainty": trust.uncertainty, "level": level, "reason": trust.reason}
        answers = (trust.concern and trust.concern.value, trust.expected_dice, trust.chance_real)
        cells |= zip(ANSWER_COLUMNS, (*answers, *(trust.weakest_ras_mm or (None,) * 3)), strict=True)
        scores = {column_of(method): score for method, score in trust.scores.items()}
        own = {"edited": self.edited, "label": self.label, "class": self.class_name, "reader": self.reader}
        return cells | scores | vars(self.bounds) | own


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(Region):
    """A possibly missed region, which is not in the totals. It also reads as its row of `possibly_missed.csv`.

    Attributes:
        id: Its number, apart from the lesions'. `uid`, `outline` and `measurements` are as in a `Lesion`.
        support: The highest probability in it, or share of members that found it, from 0 to 1. None for an outline
            that a reader had kept before the case was computed again; `another_look` then says so.
        decision: `ADDED` once a reader has made it a lesion.

    Example:
        >>> all(0 < candidate.support <= 1 for candidate in result.candidates)
        True
    """

    support: float | None

    def _own_cells(self) -> Row:
        return {"support": self.support}


def column_of(method: str) -> str:
    return method.replace("-", "_")


def uid_of(*parts: object) -> str:
    """A DICOM UID that depends on these alone (DICOM PS3.5, B.2)."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, ' '.join(map(str, parts))).int}"


def records_of[Record](kind: type[Record], columns: Mapping[str, np.ndarray]) -> list[Record]:
    """One for each row of these columns, with None for what is not a number."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [kind(**dict(zip(columns, map(number_or_none, row), strict=True))) for row in rows]


def number_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
