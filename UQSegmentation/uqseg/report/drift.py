"""A chart of the scan check's scores over time."""

from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from matplotlib.figure import Figure

from uqseg.errors import InputError
from uqseg.jsonfile import parsing, replacing
from uqseg.ood.drift import find_shift
from uqseg.report.files import load_result
from uqseg.report.folder import result_folders


@dataclass(frozen=True)
class Drift:
    """`began` names the result at which a lasting shift began. `left_out` counts those without a comparable score."""

    scans: int
    left_out: int
    began: str | None

    def describe(self) -> str:
        finding = f"The scores have shifted for good, from {self.began} on" if self.began else "No lasting shift"
        others = f"; {self.left_out} more have no score from the latest reference" if self.left_out else ""
        return f"{finding} ({self.scans} scans{others})."


def chart_drift(results: str | os.PathLike[str], out: str | os.PathLike[str]) -> Drift:
    """Results are ordered by when they were made. Only those checked against the latest reference are compared."""
    top, out = Path(results), Path(out)
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"The chart {out.name} must end in .png, .svg or .pdf.")
    found = []
    for folder in result_folders(top):
        summary = load_result(folder, volumes=False).summary
        with parsing(f"The result in {folder}"):
            found.append((datetime.fromisoformat(summary["provenance"]["created"]), folder, summary["ood"]))
    checked = sorted((entry for entry in found if entry[2]["score"] is not None), key=lambda entry: entry[:2])
    if not checked:
        raise InputError(f"{top} holds no result with a score; segment with a reference, from uqseg commission.")
    latest = checked[-1][2]
    times, folders, checks = zip(*(e for e in checked if e[2]["reference_id"] == latest["reference_id"]), strict=True)
    scores = [check["score"] for check in checks]
    shift = find_shift(scores, latest["reference_scores"])

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    usual = latest["reference_scores"]
    axes.axhspan(min(usual), max(usual), color="#56B4E9", alpha=0.25, linewidth=0, label="reference patients")
    axes.axhline(latest["threshold"], color="black", linestyle="--", linewidth=1, label="flagged above")
    axes.plot(scores, "o", color="#0072B2", markersize=4, label="scans")
    if shift:
        axes.axvspan(shift.began - 0.5, len(scores) - 0.5, color="#D55E00", alpha=0.15, label="lasting shift")
    ticks = range(0, len(scores), max(1, len(scores) // 6))
    axes.set_xticks(ticks, [f"{n + 1}\n{times[n]:%Y-%m-%d}" for n in ticks])
    axes.set(xlabel="scan, in the order of segmenting", ylabel="how unusual", yscale="log")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        figure.savefig(draft, dpi=110)
    return Drift(len(scores), len(found) - len(scores), str(folders[shift.began].relative_to(top)) if shift else None)
