"""Whether a scan can be right, and is like those that the model knows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from uqseg.findings.kinds import CheckStatus, Outcome

REFERENCE = "Reference scans"


@dataclass(frozen=True)
class Check:
    """One of the things that a scan is checked for.

    Attributes:
        name: Such as "Alignment".
        outcome: A check that could not be made is `NOT_RUN`, never `PASSED`.
        finding: What was found, with the remedy; or why it could not be made.

    Example:
        >>> {check.name: check.outcome.value for check in result.check.checks}["Tracer"]
        'not-run'
    """

    name: str
    outcome: Outcome
    finding: str

    @classmethod
    def passed(cls, name: str, finding: str) -> Check:
        return cls(name, Outcome.PASSED, finding)

    @classmethod
    def failed(cls, name: str, finding: str) -> Check:
        return cls(name, Outcome.FAILED, finding)

    @classmethod
    def not_run(cls, name: str, why: str) -> Check:
        return cls(name, Outcome.NOT_RUN, why)


@dataclass(frozen=True)
class ScanCheck:
    """A scan's checks: `ood`, for out of distribution, in `result.json`. From `score` on, it needs a reference.

    Attributes:
        status: The outcome.
        reason: The causes of a flag; or else what was checked and what was not.
        checks: Each on its own. Empty for a result of format version 1.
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
    checks: tuple[Check, ...] = field(default=(), repr=False)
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

    @classmethod
    def of(cls, checks: Sequence[Check], **comparison: Any) -> ScanCheck:
        by_outcome = {outcome: [check for check in checks if check.outcome is outcome] for outcome in Outcome}
        if failed := by_outcome[Outcome.FAILED]:
            return cls(CheckStatus.FLAGGED, " ".join(check.finding for check in failed), tuple(checks), **comparison)
        is_compared = any(check.name == REFERENCE for check in by_outcome[Outcome.PASSED])
        status = CheckStatus.IN_DISTRIBUTION if is_compared else CheckStatus.NOT_CHECKED
        lists = (_listed("Passed", by_outcome[Outcome.PASSED]), _listed("Not checked", by_outcome[Outcome.NOT_RUN]))
        return cls(status, " ".join(filter(None, lists)), tuple(checks), **comparison)

    def with_checks(self, more: Iterable[Check]) -> ScanCheck:
        """The comparison with the reference goes last, since any other check names a cause more exactly."""
        joint = ScanCheck.of(sorted([*self.checks, *more], key=lambda check: check.name == REFERENCE))
        return replace(self, status=joint.status, reason=joint.reason, checks=joint.checks)


def _listed(title: str, checks: Sequence[Check]) -> str:
    return f"{title}: {', '.join(check.name.lower() for check in checks)}." if checks else ""
