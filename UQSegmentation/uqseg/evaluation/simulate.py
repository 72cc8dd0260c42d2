"""Run the slice loop on labelled scans, and chart Dice against the slices drawn."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence

import numpy as np

from uqseg.calibration import statistics
from uqseg.errors import InputError
from uqseg.evaluation.error_fields import field_rows
from uqseg.evaluation.plots import Curves, save_tables, tables_folder
from uqseg.evaluation.protocol import METHODS, Structure, run_protocol
from uqseg.imaging.files import read_volume
from uqseg.pipeline.cases import find_cases
from uqseg.plain import Row
from uqseg.progress import Progress, silent
from uqseg.walker.session import ActiveSession

Folder = str | os.PathLike[str]
DEFAULT_METHODS = ("default", "paper", "ensemble", "random")
_GOALS = (0.9, 0.95)
_TABLES = ("dice_by_slices", "slices_needed", "error_estimate", "fields", "runs")


def structures(
    scans: Folder, labels: Folder, label: Sequence[int] = (), channels: Sequence[int] = ()
) -> Iterator[tuple[str, Structure]]:
    """The union of `label` (or of every label) in each case that has it, on its first chosen channel's grid."""
    for case in find_cases(scans, labels):
        with case.named_in_errors():
            if not set(channels) <= set(range(len(case.images))):
                raise InputError(f"It has the channels 0 to {len(case.images) - 1}, not {list(channels)}.")
            volumes = [read_volume(case.images[n]) for n in channels or range(len(case.images))]
            truth = case.true_labels(volumes[0].grid)
        if (truth := np.isin(truth, label) if label else truth > 0).any():
            yield case.name, Structure.of(volumes, truth, volumes[0].grid)


def simulate(
    *,
    scans: Folder,
    labels: Folder,
    label: Sequence[int] = (),
    channels: Sequence[int] = (),
    methods: Sequence[str] = DEFAULT_METHODS,
    slices: int = 10,
    sloppiness_mm: float = 0,
    fields: bool = False,
    seed: int = 0,
    device: str = "auto",
    out: Folder | None = None,
    progress: Progress = silent,
) -> dict[str, list[Row]]:
    """Run the slice loop against known labels, as `uqseg simulate` does.

    Args:
        scans: A folder of files named `CASE_0000.nii.gz`. `labels` has their true labels, named `CASE.nii.gz`.
        label: The labels that make up the structure, and `channels` those of the scan to use. By default all.
        methods: From "default", "oblique", "clicks", "paper", "paper-oblique", "ensemble" and "random".
        slices: How many to draw, or how many clicks to give.
        sloppiness_mm: Move each contour in and out by so much, under `seed`.
        fields: Also assess the published uncertainty fields against the error.
        device: As in `Options`. `progress` is as for `segment`.
        out: A folder for the tables and the plot.

    Returns:
        The tables by name, each as plain rows.

    Raises:
        InputError: If no case has the label, a case cannot be used, or a file of the user's would be replaced.

    Example:
        >>> tables = uqseg.simulate(scans="good_scans", labels="labels", methods=["default"], slices=2)
        >>> [row["slices"] for row in tables["dice_by_slices"]]
        [1, 2]
    """
    if unknown := set(methods) - set(METHODS):
        raise InputError(f"There is no method {min(unknown)!r}; choose from {', '.join(METHODS)}.")
    if slices < 1 or not sloppiness_mm >= 0 or not methods:
        raise InputError(
            f"Give a method, 1 slice or more and a sloppiness of 0 or more, not {slices} and {sloppiness_mm}."
        )
    if out is not None:
        tables_folder(out, "simulation", _TABLES).check()
    runs, by_field, count = [], [], len(find_cases(scans, labels))
    for number, (name, structure) in enumerate(structures(scans, labels, label, channels)):
        for method in methods:
            steps = run_protocol(
                structure, method, slices, sloppiness_mm=sloppiness_mm, seed=seed + number, device=device
            )
            for drawn, session in enumerate(steps, 1):
                progress("Simulating", number / count)
                runs.append({"case": name, "method": method, "slices": drawn, **run_figures(structure, session)})
        by_field += [{"case": name, **row} for row in field_rows(structure, seed=seed + number)] if fields else []
    if not runs:
        raise InputError(f"No case has the label {', '.join(map(str, label)) or '1 or higher'}; check --label.")
    tables = summarise_runs(runs) | ({"fields": _mean_fields(by_field)} if fields else {})
    if out is not None:
        curves = {"dice_by_slices": Curves("slices", "dice", "method")}
        save_tables(tables_folder(out, "simulation", _TABLES), tables, curves)
    return tables


def run_figures(structure: Structure, session: ActiveSession) -> Row:
    """`empty_slices` counts those so far that showed nothing of the structure."""
    return {
        "dice": structure.dice(session.mask),
        "estimated_error": session.error.expected,
        "error_low": session.error.low,
        "error_high": session.error.high,
        "empty_slices": sum(not drawn.labels.any() for drawn in session.loop.drawn),
    }


def summarise_runs(runs: Sequence[Row]) -> dict[str, list[Row]]:
    curves, needed, estimates = [], [], []
    for method in dict.fromkeys(row["method"] for row in runs):
        own = [row for row in runs if row["method"] == method]
        cases = list(dict.fromkeys(row["case"] for row in own))
        dice = np.array([row["dice"] for row in own]).reshape(len(cases), -1)
        for drawn, column in enumerate(dice.T, 1):
            curves.append(
                {"method": method, "slices": drawn} | statistics.with_interval({"dice": statistics.mean}, cases, column)
            )
        for goal in _GOALS:
            first = np.where((dice >= goal).any(1), (dice >= goal).argmax(1) + 1, np.inf)
            reached = {"reached": int(np.isfinite(first).sum()), "cases": len(cases)}
            needed.append({"method": method, "dice": goal, "median_slices": float(np.median(first)), **reached})
        said, low, high = (
            np.array([row[key] for row in own]) for key in ("estimated_error", "error_low", "error_high")
        )
        real = 1 - dice.ravel()
        figures = {"mean_estimate": said.mean(), "mean_error": real.mean(), "mean_miss": np.abs(said - real).mean()}
        figures |= {"spearman": statistics.spearman(said, real), "in_range": np.mean((low <= real) & (real <= high))}
        estimates.append({"method": method, **figures})
    return {"dice_by_slices": curves, "slices_needed": needed, "error_estimate": estimates, "runs": list(runs)}


def _mean_fields(rows: Sequence[Row]) -> list[Row]:
    means = []
    for group, name in itertools.product(("high", "low"), dict.fromkeys(row["field"] for row in rows)):
        if part := [row for row in rows if (row["dice"], row["field"]) == (group, name)]:
            figures = {key: float(np.mean([row[key] for row in part])) for key in ("tpr", "fpr", "mutual_information")}
            means.append({"dice": group, "field": name, "starts": len(part), **figures})
    return means
