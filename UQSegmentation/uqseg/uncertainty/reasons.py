"""Why a lesion got its level, in a clinician's words."""

from __future__ import annotations

import numpy as np

from uqseg.findings.kinds import Level
from uqseg.uncertainty.features import features
from uqseg.uncertainty.method import Evidence

# A confident lesion's usual value of each feature, and what it means to be on the doubtful side of that.
_COMPLAINTS = {
    "tta": (0.08, "it changes when the scan is mirrored"),
    "ensemble": (0.1, "the model's networks disagree on it"),
    "elongation": (0.9, "it is part of something long or flat"),
    "log_odds": (3.0, "the model only just includes it"),
    "size": (3.5, "it is very small"),
}
_WORTH_NAMING = 0.25  # in log-odds of doubt


def reasons(evidence: Evidence, levels: list[Level]) -> list[str]:
    """The one or two things that added most to each lesion's doubt."""
    found, weights = features(evidence), evidence.ranking.weights
    names = [name for name in _COMPLAINTS if name in weights]
    # A fitted weight of the unusual sign has no words here, and is passed over.
    signs = {name: -1 if name in ("log_odds", "size") else 1 for name in names}
    added = np.array([max(0, signs[n] * weights[n]) * signs[n] * (found[n] - _COMPLAINTS[n][0]) for n in names]).T
    texts = []
    for level, amounts in zip(levels, added, strict=True):
        worst = [_COMPLAINTS[names[n]][1] for n in np.argsort(-amounts)[:2] if amounts[n] >= _WORTH_NAMING]
        if level is Level.CONFIDENT:
            texts.append("The model outlines it firmly.")
        else:
            sentence = ", and ".join(worst) or "no one thing stands out, but several are borderline"
            texts.append(f"{sentence[0].upper()}{sentence[1:]}.")
    return texts
