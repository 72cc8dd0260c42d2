"""What a ranking has learnt, and from how many cases."""

from __future__ import annotations

from dataclasses import dataclass

from uqseg.export.wording import counted_noun, percent
from uqseg.uncertainty.ranking import Ranking

_PARTS = {
    "normalisation": "the other measures' scales",
    "chance": "the chance that a lesion is real",
    "outlines": "the expected Dice",
    "volumes": "the volumes' errors",
    "thresholds": "the levels",
    "intervals": "the intervals",
}


@dataclass(frozen=True)
class Comparison:
    """A figure with the default ranking, and on left-out patients with the one that was kept."""

    default: float
    kept: float

    def __str__(self) -> str:
        return f"{self.default:.3f} with the default, {self.kept:.3f} now"


@dataclass(frozen=True, kw_only=True)
class FitReport:
    """`lesions` counts those that had a label or a decision."""

    scans: int
    patients: int
    lesions: int
    false: int
    undecided: int
    undecided_confident: int
    brier: Comparison | None = None
    auc: Comparison | None = None
    dice_miss: Comparison | None = None

    def lines(self, ranking: Ranking) -> list[str]:
        lines = [
            f"The ranking rests on {counted_noun(self.scans, 'scan')} of {counted_noun(self.patients, 'patient')}. "
            f"Of {self.lesions} lesions, {self.false} were false."
        ]
        if self.undecided:
            lines.append(
                f"{self.undecided} more were left undecided, {self.undecided_confident} of them confident. "
                "Decided ones like them count for more."
            )
        if self.brier is None:
            lines.append("That is too few true or false lesions, or too few patients, to give a chance of being real.")
        else:
            lines.append(f"On left-out patients, the Brier score of the chance is {self.brier}; the AUC {self.auc}.")
        if self.dice_miss:
            lines.append(f"The expected Dice misses by {self.dice_miss}.")
        return [
            *lines,
            _on_intervals(ranking),
            f"Fitted and kept: {', '.join(map(_PARTS.__getitem__, ranking.fitted)) or 'nothing'}.",
        ]


def _on_intervals(ranking: Ranking) -> str:
    fit = ranking.intervals
    if fit is None:
        return "Too few patients had a true lesion found to calibrate intervals, so the members' range is shown."
    text = f"The intervals are {percent(fit.level)} intervals, from {fit.patients} patients."
    if fit.level < 0.9 - 1e-9:
        text += " There are too few for 90%, which needs 9 at the least."
    return text if "volume_ml" in fit.totals else f"{text} The totals get none, for want of wholly reviewed scans."
