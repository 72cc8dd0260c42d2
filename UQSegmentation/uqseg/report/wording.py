"""A result in words, the same in the terminal, the panel and the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_TOTALS = {
    "lesion_count": ("Lesions", "{:.0f}", ""),
    "volume_ml": ("Total volume", "{:.1f}", " ml"),
    "tlg": ("TLG", "{:.1f}", " g"),
    "suv_mean": ("SUVmean", "{:.2f}", ""),
    "dmax_mm": ("Dmax", "{:.0f}", " mm"),
}
CHECK_TITLES = {"in-distribution": "Scan check passed", "flagged": "Scan flagged", "not-checked": "Scan not checked"}


def total_lines(totals: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """Title, value and interval of each total that the result has."""
    lines = []
    for name, (title, layout, unit) in _TOTALS.items():
        if totals.get(name) is not None:
            limits = totals["intervals"][name]
            interval = " to ".join(map(layout.format, limits)) if limits else ""
            lines.append((title + " (partial)" * totals["partial"], layout.format(totals[name]) + unit, interval))
    return lines


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    layout: str = "{}"
    brief: bool = False  # for a narrow table, in which a score of an earlier outline gives way to "edited"

    def text(self, row: Mapping[str, Any]) -> str:
        if self.key == "decision" and row.get("edited") and not row["volume_ml"]:
            return "erased"
        text = "" if row.get(self.key) is None else self.layout.format(row[self.key])
        outdated = text and row.get("edited") and self.key not in _MEASURES and self.key not in ("id", "decision")
        if not outdated or text == "added":
            return text
        return "edited" if self.brief else f"{text} (before edit)"


_MEASURES = {
    column.key: column
    for column in (
        Column("volume_ml", "ml", "{:.2f}"),
        Column("long_axis_mm", "mm", "{:.0f}"),
        Column("suv_max", "SUVmax", "{:.1f}"),
        Column("hu_mean", "HU", "{:.0f}"),
    )
}


def lesion_columns(present: Sequence[str], measure: Mapping[str, Any], *, brief: bool = False) -> list[Column]:
    """What a reader sees of each lesion."""
    score = [] if measure["column"] == "combined" else [Column(measure["column"], "Score", "{:.3g}", brief)]
    columns = [
        Column("id", "No."),
        Column("level", "Trust", brief=brief),
        *score,
        *_MEASURES.values(),
        Column("decision", "Decision"),
    ]
    return [column for column in columns if column.key in present]


def missed_columns(present: Sequence[str]) -> list[Column]:
    columns = [Column("id", "No."), Column("support", "Support", "{:.0%}"), *_MEASURES.values()]
    return [column for column in columns if column.key in present]


def reason_of(row: Mapping[str, Any]) -> str:
    outdated = row.get("edited") and row["combined"] is not None
    return f"Edited since it was scored {row['level']}. {row['reason']}" if outdated else row["reason"]


def legend_of(measure: Mapping[str, Any]) -> list[tuple[float, str]]:
    """Places on the colour scale, and what each means."""
    if measure["column"] == "combined":
        return [(0, "confident"), (0.5, "check"), (1, "doubtful")]
    low, high = measure["scale"]
    return [(0, f"{low:.2g} more certain"), (0.5, f"{(low + high) / 2:.2g}"), (1, f"{high:.2g} less certain")]


def duration(seconds: float) -> str:
    if seconds < 57:
        return f"about {max(5, 5 * round(seconds / 5))} s"
    return f"about {round(seconds / 60)} min" if seconds < 7200 else f"about {seconds / 3600:.0f} hours"
