"""A result in words, the same in the terminal, the panel and the report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uqseg.findings.kinds import CheckStatus, Concern, Decision, IntervalBasis, Level, Origin, Outcome
from uqseg.findings.lesion import Lesion, Region
from uqseg.findings.result import Result
from uqseg.findings.scan_check import ScanCheck
from uqseg.findings.scoring import MethodRecord
from uqseg.findings.totals import Totals
from uqseg.imaging.grid import Grid

_TOTALS = {
    "lesion_count": ("Lesions", "{:.0f}", ""),
    "volume_ml": ("Total volume", "{:.1f}", " ml"),
    "tlg": ("TLG", "{:.1f}", " g"),
    "suv_mean": ("SUVmean", "{:.2f}", ""),
    "dmax_mm": ("Dmax", "{:.0f}", " mm"),
}
OUTCOME_WORDS = {Outcome.FAILED: "Failed", Outcome.PASSED: "Passed", Outcome.NOT_RUN: "Not checked"}
_TITLES_OF_VERSION_1 = {
    CheckStatus.IN_DISTRIBUTION: "Like the reference scans; nothing else checked",
    CheckStatus.NOT_CHECKED: "Scan not checked",
}
_UNMEASURED = "The truth often lies outside, and missed lesions are not in it. A model's own can be calibrated."
_RANGES = {
    IntervalBasis.CALIBRATED: (
        "{} interval",
        "Intervals made in this way hold the truth for {} of patients like those that the model was calibrated on.",
    ),
    IntervalBasis.MEMBERS: (
        "Members' range",
        f"The range is from the least to the most that any pass, map or mask gave. {_UNMEASURED}",
    ),
    IntervalBasis.THRESHOLDS: (
        "Range by threshold",
        f"The range is from the outlines at a higher threshold to those at a lower. {_UNMEASURED}",
    ),
    IntervalBasis.ASSUMED: ("Estimated range", "An earlier release estimated the range, and nobody has checked it."),
    IntervalBasis.NONE: ("", "A single mask says nothing of its certainty, so there is no range."),
}
_SIDES = (("right", "left"), ("anterior", "posterior"), ("superior", "inferior"))


def check_title(check: ScanCheck) -> str:
    """It never says "passed" for a check that did not run."""
    if check.flagged:
        return "Scan flagged"
    if not check.checks:
        return _TITLES_OF_VERSION_1[check.status]
    passed = sum(each.outcome is Outcome.PASSED for each in check.checks)
    if passed == len(check.checks):
        return f"All {passed} scan checks passed"
    if not passed and len(check.checks) == 1:
        return "Scan not checked"
    return f"{counted_noun(passed, 'scan check')} passed, {len(check.checks) - passed} not run"


def check_lines(check: ScanCheck) -> list[tuple[str, str, str]]:
    """Outcome, name and finding of each: the failed ones first, and those not run last."""
    return [
        (words, each.name, each.finding)
        for outcome, words in OUTCOME_WORDS.items()
        for each in check.checks
        if each.outcome is outcome
    ]


def place_of(region: Region, grid: Grid) -> str:
    """From the scanner's origin. A file with its origin in a corner would put every lesion on one side."""
    measured = region.measurements
    centre = [round(mm or 0) for mm in (measured.centre_r_mm, measured.centre_a_mm, measured.centre_s_mm)]
    if np.abs(grid.corners_lps()[:, :2]).max(1).min() <= grid.spacing_mm.max():
        return f"RAS {', '.join(map(str, centre))} mm, from the image's corner"
    return ", ".join(f"{abs(mm)} mm {sides[mm < 0]}" for mm, sides in zip(centre, _SIDES, strict=True))


def class_of(lesion: Lesion, result: Result) -> str:
    """Its class or its segment's name, where that tells something."""
    model = result.provenance.model
    is_usual = len(model.lesion_labels) == 1 and lesion.class_name == model.labels.get(lesion.label or 0)
    return "" if is_usual else lesion.class_name or ""


def site_of(region: Region) -> str:
    """Such as "Kidney, left", "Liver" or "Right side". Empty without organs."""
    measured = region.measurements
    if measured.site is None:
        return {None: "", "midline": "Midline"}.get(measured.side, f"{measured.side} side".capitalize())
    text = f"{measured.site}, {measured.side}" if measured.side else measured.site
    return text[0].upper() + text[1:]


def organ_lines(result: Result) -> list[tuple[str, str, str, str]]:
    """Organ, count, volume and TLG."""
    return [
        (
            each.organ or "in no organ",
            str(each.lesion_count),
            f"{each.volume_ml:.1f} ml",
            "" if each.tlg is None else f"{each.tlg:.1f} g",
        )
        for each in result.organ_totals
    ]


def colour_note(result: Result) -> str:
    """What the colours mean, in a few words."""
    origin = result.provenance.model.origin
    if origin is Origin.MASK:
        return "a mask has no trust level"
    return (
        "how firm the outline is, not malignancy" if origin is Origin.THRESHOLD else "the model's doubt, not malignancy"
    )


def interval_title(totals: Totals) -> str:
    """A percentage only where one was measured."""
    return _RANGES[totals.interval_basis][0].format(percent(totals.interval_level or 0))


def interval_label(totals: Totals) -> str:
    """The title's first word, for where there is no room."""
    return interval_title(totals).split()[0].rstrip("'").lower()


def interval_note(totals: Totals) -> str:
    return _RANGES[totals.interval_basis][1].format(percent(totals.interval_level or 0))


def lesion_figures(lesion: Lesion, totals: Totals | None) -> str:
    """Of the model's own outline, and so nothing once that is edited or rejected."""
    trust, bounds, parts = lesion.trust, lesion.bounds, []
    if lesion.edited or lesion.decision is Decision.REJECTED or totals is None:
        return ""
    if trust.chance_real is not None and lesion.decision is None:
        parts.append(f"Chance that it is a lesion: {min(max(trust.chance_real, 0.01), 0.99):.0%}.")
    if trust.expected_dice is not None:
        parts.append(f"Expected Dice: {trust.expected_dice:.2f}.")
    if bounds.volume_high_ml is not None:
        parts.append(f"{interval_title(totals)}: {bounds.volume_low_ml:.2f} to {bounds.volume_high_ml:.2f} ml.")
    return " ".join(parts)


def level_of(lesion: Lesion) -> str:
    return "check outline" if lesion.trust.concern is Concern.OUTLINE else lesion.trust.level.value


def total_lines(totals: Totals) -> list[tuple[str, str, str]]:
    """Title, value and interval of each total that the result has."""
    lines = []
    for name, (title, layout, unit) in _TOTALS.items():
        if totals.get(name) is not None:
            limits = totals.intervals[name]
            interval = " to ".join(map(layout.format, limits)) if limits else ""
            lines.append(
                (f"{title} (partial)" if totals.partial else title, layout.format(totals[name]) + unit, interval)
            )
    return lines


def percent(level: float) -> str:
    """Rounded down, so that it never claims more than was measured."""
    return f"{math.floor(100 * level + 1e-6)}%"


def counted_noun(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    layout: str = "{}"
    brief: bool = False  # for a narrow table, in which a score of an earlier outline gives way to "edited"

    def text(self, region: Region) -> str:
        if self.key == "decision" and not region.volume_ml:
            return "erased"
        if self.key == "decision" and region.another_look:
            return "look again"
        value = level_of(region) if self.key == "level" and isinstance(region, Lesion) else region.get(self.key)
        text = "" if value is None else self.layout.format(value)
        is_score = self.key not in (*_MEASUREMENTS, "id", "decision", "organ")
        if text in ("", Level.ADDED) or not (is_score and region.get("edited")):
            return text
        return "edited" if self.brief else f"{text} (before edit)"


_MEASUREMENTS = {
    column.key: column
    for column in (
        Column("volume_ml", "ml", "{:.2f}"),
        Column("long_axis_mm", "mm", "{:.0f}"),
        Column("suv_max", "SUVmax", "{:.1f}"),
        Column("hu_mean", "HU", "{:.0f}"),
    )
}


def lesion_columns(present: Sequence[str], method: MethodRecord, *, brief: bool = False) -> list[Column]:
    """What a reader sees of each lesion."""
    score = [] if method.gives_levels else [Column(method.column, "Score", "{:.3g}", brief)]
    columns = [
        Column("id", "No."),
        *([Column("level", "Trust", brief=brief)] if method.has_scores else []),
        Column("organ", "Organ"),
        *score,
        *_MEASUREMENTS.values(),
        Column("decision", "Decision"),
    ]
    return [column for column in columns if column.key in present]


def missed_columns(present: Sequence[str]) -> list[Column]:
    columns = [
        Column("id", "No."),
        Column("support", "Support", "{:.2g}"),
        Column("organ", "Organ"),
        *_MEASUREMENTS.values(),
    ]
    return [column for column in columns if column.key in present]


def reason_of(lesion: Lesion) -> str:
    trust, sentences = lesion.trust, [lesion.another_look]
    if lesion.another_look and lesion.decision:
        sentences.append(f"It now stands as {lesion.decision}.")
    if lesion.edited and trust.level not in (Level.ADDED, Level.UNSCORED):
        sentences.append(f"Edited since it was scored {trust.level}.")
    return " ".join(filter(None, [*sentences, trust.reason]))


def legend_of(method: MethodRecord) -> list[tuple[float, str]]:
    """Places on the colour scale, and what each means."""
    if not method.has_scores:
        return []
    if method.gives_levels:
        return [(0, "confident"), (0.5, "check"), (1, "doubtful")]
    low, high = method.scale
    return [(0, f"{low:.2g} more certain"), (0.5, f"{(low + high) / 2:.2g}"), (1, f"{high:.2g} less certain")]


def duration(seconds: float) -> str:
    if seconds < 57:
        return f"about {max(5, 5 * round(seconds / 5))} s"
    return f"about {round(seconds / 60)} min" if seconds < 7200 else f"about {seconds / 3600:.0f} hours"
