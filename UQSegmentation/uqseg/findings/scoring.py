"""The uncertainty methods that a result was scored by."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from uqseg.findings.kinds import Level
from uqseg.findings.lesion import Lesion, column_of

COMBINED, THRESHOLD_SHIFT, NO_METHOD = "combined", "threshold-shift", "none"


@dataclass(frozen=True)
class MethodRecord:
    """`scale` has the scores shown as most and least certain, and `map_top` the highest value that its map shows.

    `column` is that of its scores in the lesions' table. `scan_score` is its map's sum for each lesion voxel.
    """

    title: str
    column: str
    scale: tuple[float, float]
    scan_score: float | None
    map_top: float | None = None

    @property
    def gives_levels(self) -> bool:
        """Whether lesions are shown by their level, and not by its own score."""
        return self.column in (COMBINED, column_of(THRESHOLD_SHIFT)) or not self.has_scores

    @property
    def has_scores(self) -> bool:
        return self.column != UNSCORED.column

    def position(self, lesion: Lesion) -> float:
        """0 at the most certain end of the scale and 1 at the least; -inf for a lesion without a score."""
        (most_certain, least_certain), score = self.scale, lesion.get(self.column)
        return -math.inf if score is None else (score - most_certain) / (least_certain - most_certain)

    def urgency(self, lesion: Lesion) -> tuple[bool, bool, float]:
        """Higher for what is to be seen first. By the default, a poor outline comes before any confident lesion."""
        is_doubtful, has_concern = lesion.trust.level is Level.DOUBTFUL, lesion.trust.concern is not None
        return self.gives_levels and is_doubtful, self.gives_levels and has_concern, self.position(lesion)


UNSCORED = MethodRecord("No uncertainty", "uncertainty", (0.0, 1.0), None)


@dataclass(frozen=True)
class Thresholds:
    """The combined scores at which the levels begin, and the parts of the ranking that were fitted to the model."""

    check_from: float
    doubtful_from: float
    fitted: tuple[str, ...]


@dataclass(frozen=True)
class Scoring:
    """`method` ranks and colours. `methods` has it and every other that was computed, by name."""

    method: str
    methods: Mapping[str, MethodRecord]
    thresholds: Thresholds | None = None

    @property
    def chosen(self) -> MethodRecord:
        return self.methods[self.method]
