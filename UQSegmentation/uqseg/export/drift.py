"""A chart of the scan check's scores over time."""

from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from matplotlib.figure import Figure

from uqseg.errors import InputError
from uqseg.export.read_folder import read_summary, result_folders
from uqseg.findings.scan_check import ScanCheck
from uqseg.ood.drift import find_shift
from uqseg.plain import from_plain
from uqseg.storage.json_file import parsing
from uqseg.storage.single_file import check_replaceable, replacing

_MARK = "uqseg drift"


@dataclass(frozen=True)
class Drift:
    """What `chart_drift` found.

    Attributes:
        scans: How many results were compared.
        left_out: How many more have no score from the latest reference.
        began: The folder of the result at which a lasting shift began, or None.

    Example:
        >>> uqseg.Drift(scans=40, left_out=0, began=None).describe()
        'No lasting shift (40 scans).'
    """

    scans: int
    left_out: int
    began: str | None

    def describe(self) -> str:
        """In a sentence."""
        finding = f"The scores have shifted for good, from {self.began} on" if self.began else "No lasting shift"
        others = f"; {self.left_out} more have no score from the latest reference" if self.left_out else ""
        return f"{finding} ({self.scans} scans{others})."


def chart_drift(results: str | os.PathLike[str], out: str | os.PathLike[str]) -> Drift:
    """Chart the scan check's scores in the order of segmenting, and look for a lasting rise, as `uqseg drift` does.

    Args:
        results: A folder with results anywhere below it. Only those checked against the latest reference count.
        out: The chart to write: .png, .svg or .pdf.

    Raises:
        InputError: If no result has a score, or `out` is a file that is not an earlier chart.

    Example:
        >>> uqseg.chart_drift("result", "drift.png")
        Drift(scans=1, left_out=0, began=None)
    """
    top, out = Path(results).expanduser(), Path(out).expanduser()
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"The chart {out.name} must end in .png, .svg or .pdf.")
    check_replaceable(out, "chart", lambda file: _MARK.encode() in file.read_bytes())
    found = []
    for folder in result_folders(top):
        summary = read_summary(folder)
        with parsing(f"The result in {folder}"):
            created = datetime.fromisoformat(summary["provenance"]["created"])
            found.append((created, folder, from_plain(ScanCheck, summary["ood"])))
    checked = sorted((entry for entry in found if entry[2].score is not None), key=lambda entry: entry[:2])
    if not checked:
        raise InputError(f"{top} holds no result with a score; segment with a reference, from uqseg commission.")
    latest = checked[-1][2]
    times, folders, checks = zip(*(e for e in checked if e[2].reference_id == latest.reference_id), strict=True)
    scores = [check.score for check in checks]
    shift = find_shift(scores, latest.reference_scores)

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    usual = latest.reference_scores
    axes.axhspan(min(usual), max(usual), color="#56B4E9", alpha=0.25, linewidth=0, label="reference patients")
    axes.axhline(latest.threshold or 0, color="black", linestyle="--", linewidth=1, label="flagged above")
    axes.plot(scores, "o", color="#0072B2", markersize=4, label="scans")
    if shift:
        axes.axvspan(shift.began - 0.5, len(scores) - 0.5, color="#D55E00", alpha=0.15, label="lasting shift")
    ticks = range(0, len(scores), max(1, len(scores) // 6))
    axes.set_xticks(ticks, [f"{n + 1}\n{times[n]:%Y-%m-%d}" for n in ticks])
    axes.set(xlabel="scan, in the order of segmenting", ylabel="how unusual", yscale="log")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    with replacing(out) as draft:
        figure.savefig(draft, dpi=110, metadata={"Creator": _MARK})
    return Drift(len(scores), len(found) - len(scores), str(folders[shift.began].relative_to(top)) if shift else None)
