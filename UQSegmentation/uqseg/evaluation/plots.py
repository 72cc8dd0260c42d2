"""The assessments' tables as files, with their pictures."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from uqseg.plain import Row
from uqseg.storage.output_folder import Layout, OutputFolder
from uqseg.storage.transaction import drafting, locked
from uqseg.tables import write_table

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888", "#882255")


@dataclass(frozen=True)
class Curves:
    """Which columns of a table to draw: one line for each `line`, and one panel for each `panel`."""

    x: str
    y: str
    line: str
    panel: str | None = None
    log_x: bool = False
    diagonal: bool = False


CURVES = {
    "calibration": Curves("predicted", "observed", "of", diagonal=True),
    "risk_coverage": Curves("share_kept", "risk", "measure"),
    "missed_recall": Curves("factor", "recall", "measure"),
    "degradation": Curves("step", "auc", "measure", "degradation"),
    "artefacts": Curves("strength", "auc", "measure", "artefact"),
    "infoood_steps": Curves("step", "auc", "artefact"),
    "infoood_betas": Curves("beta", "auc", "artefact", log_x=True),
    "dice_by_coverage": Curves("percentile", "dice", "label"),
    "correlations": Curves("against", "spearman", "measure"),
}


@dataclass(frozen=True, eq=False)
class Roc:
    is_false: np.ndarray
    scores: Mapping[str, np.ndarray]


Drawing = Curves | Roc


def tables_folder(folder: str | os.PathLike[str], what: str, every_name: Sequence[str]) -> OutputFolder:
    """`every_name` has all the tables that there can be."""
    names = [f"{name}.{kind}" for name in every_name for kind in ("csv", "png")]
    return OutputFolder(Path(folder).expanduser(), Layout(what, f"{what}.json", "tables", 1, names))


def save_tables(folder: OutputFolder, tables: Mapping[str, list[Row]], drawings: Mapping[str, Drawing]) -> None:
    """Each as a CSV file, with its drawing if it has one. Earlier ones move to `previous/`."""
    folder.check()
    with locked(folder.path), drafting(folder.path) as draft:
        for name, rows in tables.items():
            write_table(draft / f"{name}.csv", list(dict.fromkeys(key for row in rows for key in row)), rows)
            if isinstance(drawing := drawings.get(name), Roc):
                _save_roc(drawing.is_false, drawing.scores, draft / f"{name}.png")
            elif drawing and rows:
                _save_curves(rows, drawing, draft / f"{name}.png")
        folder.write_index(draft, {"tables": list(tables)})
        folder.publish(draft, keep_earlier=True)


def _save_curves(rows: Sequence[Row], curves: Curves, path: Path) -> None:
    """Bands are the 95% intervals."""
    panels = list(dict.fromkeys(row.get(curves.panel or "") for row in rows))
    figure = Figure(figsize=(2.2 + 3.4 * len(panels) + (len(panels) == 1), 3.8), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True):
        here = [row for row in rows if row.get(curves.panel or "") == panel]
        for number, line in enumerate(dict.fromkeys(row[curves.line] for row in here)):
            x, y, low, high = (
                [row.get(column, np.nan) for row in here if row[curves.line] == line]
                for column in (curves.x, curves.y, f"{curves.y}_low", f"{curves.y}_high")
            )
            colour = _COLOURS[number % len(_COLOURS)]
            axes.plot(x, y, ".-", color=colour, label=str(line).replace("$", r"\$"))
            axes.fill_between(x, low, high, color=colour, alpha=0.1, linewidth=0)
        axes.set(xlabel=curves.x.replace("_", " "), title=panel or "")
        if curves.diagonal:
            axes.plot((0, 1), (0, 1), ":", color="grey")
        if curves.log_x:
            axes.set_xscale("log")
    figure.axes[0].set_ylabel({"auc": "AUC"}.get(curves.y, curves.y))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def _save_roc(is_false: np.ndarray, scores: Mapping[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(6.6, 4.4), layout="constrained")
    axes = figure.subplots()
    for number, (name, values) in enumerate(scores.items()):
        style = {"color": _COLOURS[number % len(_COLOURS)], "linewidth": 2.5 if name == "combined" else 1.2}
        axes.plot(*roc_curve(is_false, values)[:2], label=name, **style)  # type: ignore[arg-type]
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.set(xlabel="share of true lesions marked", ylabel="share of false lesions marked", aspect=1)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
