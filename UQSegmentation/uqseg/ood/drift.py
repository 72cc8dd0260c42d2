"""A lasting shift in the scores of a site's scans over time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_CAP, _SLACK, _ALARM = 2.5, 0.75, 7.0


@dataclass(frozen=True)
class Shift:
    """Positions in the series: where it began, and where it became sure."""

    began: int
    noticed: int


def find_shift(scores: Sequence[float], reference_scores: Sequence[float]) -> Shift | None:
    """The first lasting rise above the reference patients' own scores, by a one-sided CUSUM of log scores.

    Each scan adds its z-score less a slack. The z-score is capped, so it takes five odd scans, and one never does.
    """
    logs = np.log(np.maximum(reference_scores, 1e-12))
    z_scores = (np.log(np.maximum(scores, 1e-12)) - logs.mean()) / max(logs.std(ddof=1), 1e-6)
    total, began = 0.0, 0
    for number, z_score in enumerate(z_scores.clip(-_CAP, _CAP)):
        total = max(0.0, total + z_score - _SLACK)
        if total == 0:
            began = number + 1
        elif total > _ALARM:
            level = max(float(np.median(z_scores[number : number + 5])), 2 * _SLACK)
            return Shift(began + _onset(z_scores[began : number + 1], level), number)
    return None


def _onset(z_scores: np.ndarray, level: float) -> int:
    """The run may open with usual scans that lie a little high. The shift starts where scans are nearer its level."""
    return int(np.cumsum((z_scores.clip(0, level) - level / 2)[::-1])[::-1].argmax())
