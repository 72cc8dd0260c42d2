"""Why a lesion got its level, and what to do about it, in a clinician's words."""

from __future__ import annotations

from collections.abc import Mapping

from uqseg.findings.kinds import Concern, Level
from uqseg.uncertainty.ranking import CORRECT_BELOW_DICE, Linear, Ranking

USUAL_CONTRAST = 0.5
# A confident lesion's usual value of each feature, the side of that which is bad, and what it means to be there.
_COMPLAINTS = {
    "tta": (0.08, 1, "it changes when the scan is mirrored"),
    "ensemble": (0.1, 1, "the model's networks disagree on it"),
    "agreement": (2.2, -1, "the model draws it differently each time"),
    "soft_dice": (2.2, -1, "much of it is borderline"),
    "elongation": (0.9, 1, "it is part of something long or flat"),
    "log_odds": (3.0, -1, "the model only just includes it"),
    "size": (3.5, -1, "it is very small"),
    "contrast": (USUAL_CONTRAST, -1, "it hardly stands out"),
    "hollow": (0.2, 1, "part of it looks like its surroundings"),
    "spill": (0.05, 1, "similar tissue lies just outside it"),
}
_WORTH_NAMING = 0.15  # in log-odds


def reason(ranking: Ranking, features: Mapping[str, float], doubt: float, dice: float) -> str:
    level, concern = ranking.verdict(doubt, dice)
    if concern is None:
        return "The model finds it and outlines it firmly."
    if concern is Concern.OUTLINE:
        return f"Its outline may need correcting: {_causes(ranking.dice, -1, features)}."
    opening = "It is probably not a lesion" if level is Level.DOUBTFUL and doubt > 0.5 else "It may not be a lesion"
    outline = " If you keep it, check its outline." if dice < CORRECT_BELOW_DICE else ""
    return f"{opening}: {_causes(ranking.false, 1, features)}.{outline}"


def _causes(score: Linear, bad_side: int, features: Mapping[str, float]) -> str:
    """The one or two things that added most. A weight of the unusual sign has no words here, and is passed over."""
    added = {
        words: max(0, bad_side * side * score.weights[name]) * side * (features[name] - usual)
        for name, (usual, side, words) in _COMPLAINTS.items()
        if name in score.weights
    }
    worst = [words for words in sorted(added, key=added.__getitem__, reverse=True)[:2] if added[words] >= _WORTH_NAMING]
    return ", and ".join(worst) or "no one thing stands out, but several are borderline"
