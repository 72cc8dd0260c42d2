"""Fit the default ranking, and the score that lists possibly missed regions, and save them in the package.

    python scripts/fit_trust.py DATA MODELS

It uses the `train` folders of DATA's liver_ct, sarcoma_petct and nodule_readers_ct, with MODELS' liver_small and
nodule_small and the starter, and phantoms that the starter has not seen.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import uqseg
from uqseg.calibration import statistics
from uqseg.calibration.examples import Examples
from uqseg.calibration.labelled_case import missed_among, true_lesions
from uqseg.calibration.lesson import Lesson
from uqseg.calibration.regression import Problem, existence_problem, problems_of
from uqseg.imaging.scan import Scan
from uqseg.pipeline.cases import find_cases
from uqseg.pipeline.inputs import gather_scan
from uqseg.pipeline.segmenter import Segmenter
from uqseg.plain import to_plain
from uqseg.uncertainty.default_ranking import DEFAULTS, DEFAULTS_FILE, Defaults
from uqseg.uncertainty.near_misses import NearMisses
from uqseg.uncertainty.ranking import POOR_DICE, Linear, Ranking

PHANTOM_SEEDS = range(2000, 2008)
PASSES: dict[str, dict[str, Any]] = {"tta": {}, "ensemble": {"mirror": False}, "single": {"fast": True}}
SET_WEIGHT = 150  # each set counts as so many lesions, times its share
SHARES = {"liver": 1.5, "sarcoma": 0.7, "nodules": 1.0, "phantoms": 0.7}
INPUTS = {
    "chance": ("elongation", "size", "bulk", "contrast", "log_odds"),
    "outlines": ("soft_dice", "agreement", "faintness", "size", "contrast_to_noise", "hollow", "spill"),
    "volumes": ("soft_dice", "faintness"),
}
LISTED_A_LIVER = 3.0


@dataclass(frozen=True)
class Run:
    """`near` are the regions that could be listed as possibly missed, and `is_missed` says which were."""

    lesson: Lesson
    near: NearMisses
    is_missed: np.ndarray


def labelled_scans(segmenter: Segmenter, folder: Path | None) -> Iterator[tuple[Scan, np.ndarray]]:
    if folder is None:
        for phantom in map(uqseg.make_phantom, PHANTOM_SEEDS):
            yield gather_scan(segmenter.model, ct=phantom.ct, pet=phantom.pet), phantom.truth.array
    else:
        for case in find_cases(folder, folder / "labels"):
            scan = segmenter.read(case)
            yield scan, case.true_labels(scan.grid)


def runs_of(model: Path | str, folder: Path | None, passes: str) -> Iterator[Run]:
    segmenter = Segmenter(model, uqseg.Options(reference="none", pet_units="suv", **PASSES[passes]))
    for number, (scan, labels) in enumerate(labelled_scans(segmenter, folder)):
        evidence = segmenter.evidence(scan)
        result = segmenter.result_of(evidence, scan)
        truth, measured = true_lesions(evidence, result, labels)
        lesson, missed = Lesson.of_labels(str(number), result, truth, measured), missed_among(truth, result)
        near = NearMisses.of(evidence)
        yield Run(lesson, near, near.regions.sum(near.regions.values(missed.to_volume().array)) > 0)


def from_nothing(problem: Problem, names: tuple[str, ...], sets: np.ndarray) -> list[Linear]:
    """Each set has its own intercept, and the result their mean. So no weight learns only to tell the sets apart."""
    own = {name: problem.features[name] for name in names if name in problem.features}
    marks = {str(name): (sets == name).astype(float) for name in np.unique(sets)}
    fitted = replace(problem, features=own | marks).fit([Linear(0, dict.fromkeys(own, 0)) for _ in problem.sums], 1)
    return [
        Linear(
            each.intercept + sum(map(each.weights.__getitem__, marks)) / len(marks), {n: each.weights[n] for n in own}
        )
        for each in fitted
    ]


def fit_default(sets: dict[str, list[Run]], passes: str) -> tuple[Ranking, Examples]:
    lessons = [replace(run.lesson, patient=name) for name, runs in sets.items() for run in runs]
    examples = Examples.of(lessons, DEFAULTS.rankings[passes])
    weights = np.array([SET_WEIGHT * SHARES[name] / (examples.patients == name).sum() for name in examples.patients])
    sums: dict[str, Any] = {}
    for part, problem in problems_of(examples).items():
        fitted = from_nothing(
            replace(problem, weights=weights[problem.rows]),
            (passes, *INPUTS[part]) if part == "chance" else INPUTS[part],
            examples.patients,
        )
        sums |= dict(zip(problem.sums, fitted, strict=True))
    ranking = Ranking(**sums)
    doubt = ranking.false(examples.features)
    aucs = {
        name: statistics.auc(examples.is_false[at], doubt[at]) for name in sets for at in [examples.patients == name]
    }
    print(passes, "false-lesion AUC:", {name: round(auc, 3) for name, auc in aucs.items()})
    return ranking, examples


def fit_missed(sets: dict[str, list[Run]]) -> tuple[Linear, float]:
    """With the score from which the liver scans get lists of the wanted length."""
    runs = [*sets["liver"], *sets["phantoms"]]
    features = {name: np.concatenate([run.near.features[name] for run in runs]) for name in runs[0].near.features}
    is_missed = np.concatenate([run.is_missed for run in runs])
    is_liver = np.arange(len(is_missed)) < sum(len(run.is_missed) for run in sets["liver"])
    (score,) = from_nothing(existence_problem(features, is_missed, np.ones(len(is_missed))), tuple(features), is_liver)
    near = [run.near for run in sets["liver"]]
    scores = np.concatenate([np.where(each.is_major, np.inf, score(each.features)) for each in near])
    listed_from = float(np.sort(scores)[-round(LISTED_A_LIVER * len(near))])
    is_listed = (scores >= listed_from)[is_missed[is_liver]]
    print(f"Of {len(is_listed)} liver regions on a missed lesion, {is_listed.sum()} are listed")
    return score, listed_from


def main(data: Path, models: Path) -> None:
    sources: dict[str, tuple[Path | str, Path | None]] = {
        "liver": (models / "liver_small", data / "liver_ct" / "train"),
        "sarcoma": ("starter", data / "sarcoma_petct" / "train"),
        "nodules": (models / "nodule_small", data / "nodule_readers_ct" / "train"),
        "phantoms": ("starter", None),
    }
    runs = {passes: {name: list(runs_of(*source, passes)) for name, source in sources.items()} for passes in PASSES}
    fits = {passes: fit_default(sets, passes) for passes, sets in runs.items()}
    ranking, examples = fits["tta"]
    true, is_good = examples.outlines, examples.outlines.dice >= POOR_DICE
    errors = np.abs(true.log_ratios["volume_ml"]) / ranking.predict(examples.features).scale[true.rows]
    defaults = Defaults(
        {passes: ranking for passes, (ranking, _) in fits.items()},
        *fit_missed(runs["tta"]),
        accepted_dice=float(true.dice[is_good].mean()),
        accepted_errors=tuple(np.quantile(errors[is_good], np.linspace(0.05, 0.95, 10)).tolist()),
    )
    rounded = json.loads(json.dumps(to_plain(defaults)), parse_float=lambda text: round(float(text), 3))
    DEFAULTS_FILE.write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path)
    main(**vars(parser.parse_args()))
