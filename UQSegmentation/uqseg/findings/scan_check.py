"""Whether a scan is like those that the model knows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from uqseg.findings.kinds import CheckStatus


@dataclass(frozen=True)
class ScanCheck:
    """The out-of-distribution (OOD) check: `ood` in `result.json`. All but the first two need a reference.

    Attributes:
        status: The outcome.
        reason: Why, in words.
        score: By `measure`; higher is more unusual. The scan is flagged above `threshold`.
        reference_id: Scores can be compared only where this is the same.
        reference_scores: One for each of the `reference_patients`; `stranger_than` of them lie below `score`.
        false_alarm_rate: The share of good scans that are flagged: "nominal", and "at_most".

    Example:
        >>> result.check.score < result.check.threshold
        True
    """

    status: CheckStatus
    reason: str
    score: float | None = None
    measure: str | None = None
    threshold: float | None = None
    reference_id: str | None = None
    reference_patients: int | None = None
    stranger_than: int | None = None
    reference_scores: tuple[float, ...] = field(default=(), repr=False)
    false_alarm_rate: Mapping[str, float] | None = None

    @property
    def flagged(self) -> bool:
        return self.status is CheckStatus.FLAGGED
