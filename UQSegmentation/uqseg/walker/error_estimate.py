"""How much is likely still wrong, as a user is told it."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import astuple, dataclass

_TOO_WIDE = 0.5


@dataclass(frozen=True)
class ErrorEstimate:
    """An estimate of 1 - Dice against what the person drawing would draw in full.

    Attributes:
        expected: The estimate. It is 1 while nothing of the structure is known.
        low: With `high`, a range that is meant to hold the error four times in five. From 0 to 1 with no evidence.
        between_readers: How far two radiologists differ, in 1 - Dice, on a lung nodule with as much surface for its
            volume. It is 0 for a structure larger than the nodules that this was measured on.

    Example:
        >>> uqseg.ErrorEstimate(0.12, 0.08, 0.2).describe()
        'About 12% is still wrong, by estimate (likely 8 to 20%).'
    """

    expected: float
    low: float = 0.0
    high: float = 1.0
    between_readers: float = 0.0

    @classmethod
    def mean(cls, errors: Sequence[ErrorEstimate]) -> ErrorEstimate:
        """Of several structures. It has evidence only if each of them has."""
        mean = cls(*map(statistics.fmean, zip(*map(astuple, errors), strict=True)))
        return mean if all(error.has_evidence for error in errors) else cls(mean.expected)

    @property
    def has_evidence(self) -> bool:
        """False until something of the structure has been drawn or clicked, or a slice of a prior checked."""
        return (self.low, self.high) != (0, 1)

    @property
    def is_within_readers_disagreement(self) -> bool:
        """Whether more slices would only follow this reader more closely, and not come closer to other readers."""
        return self.has_evidence and self.high < self.between_readers

    def describe(self) -> str:
        """As the panel says it."""
        if not self.has_evidence:
            return "The error cannot be estimated yet."
        expected, low, high = (max(1, round(100 * value)) for value in (self.expected, self.low, self.high))
        if self.high - self.low > _TOO_WIDE:
            return f"Anything from {low} to {high}% may be wrong; check a slice to know more."
        text = f"About {expected}% is still wrong, by estimate (likely {min(low, high - 1)} to {high}%)."
        if self.is_within_readers_disagreement:
            text += " Radiologists differ by more on lung nodules of this size, so more slices will hardly help."
        return text
