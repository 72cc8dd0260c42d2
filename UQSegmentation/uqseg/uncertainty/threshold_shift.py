"""How far to trust an outline at a threshold: by how it moves when the threshold does."""

from __future__ import annotations

import numpy as np

from uqseg.findings.kinds import Concern, Level
from uqseg.findings.lesion import Trust, column_of
from uqseg.findings.scoring import THRESHOLD_SHIFT, MethodRecord, Scoring
from uqseg.lesions.threshold import SHIFT, Thresholded
from uqseg.uncertainty.ranking import POOR_DICE

SCORING = Scoring(
    THRESHOLD_SHIFT,
    {THRESHOLD_SHIFT: MethodRecord("Shift with the threshold", column_of(THRESHOLD_SHIFT), (0.0, 1.0), None, 0.5)},
)


def trust_in(found: Thresholded) -> list[Trust]:
    """The score is 1 less the Dice between the outlines at the lower and the higher threshold."""
    trust = []
    for own, wide, narrow, leaks in zip(
        found.outlines.sizes.tolist(),
        found.wider.sizes.tolist(),
        found.narrower.sizes.tolist(),
        found.leaks,
        strict=True,
    ):
        score = (wide - narrow) / (wide + narrow)
        level, concern = Level.CHECK, Concern.OUTLINE if leaks or score > 1 - POOR_DICE else None
        if not narrow:
            level, concern, reason = Level.DOUBTFUL, Concern.LESION, f"It vanishes at a threshold {SHIFT:.0%} higher."
        elif concern:
            shares = f"{narrow / own:.0%} or {wide / own:.0%}"
            reason = f"At a threshold {SHIFT:.0%} higher or lower, it has {shares} of this volume."
        else:
            level, reason = (
                Level.CONFIDENT,
                "Its outline moves little with the threshold, which cannot tell a lesion from normal uptake.",
            )
        if leaks:
            reason = f"At its share of SUVmax it runs into its surroundings, so it stays as found. {reason}"
        trust.append(Trust(level, reason, score, {THRESHOLD_SHIFT: score}, concern))
    return trust


def shift_map(found: Thresholded) -> np.ndarray:
    """The standard deviation over the three outlines, which is the same wherever they differ."""
    spread = np.zeros(found.outlines.grid.shape, np.float32)
    spread[*found.wider.indices.T] = np.std([1, 0, 0])
    spread[*found.narrower.indices.T] = 0
    return spread
