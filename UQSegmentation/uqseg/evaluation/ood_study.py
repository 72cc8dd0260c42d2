"""How well each OOD measure sees artefacts and failures (Schott 2025, Tables 1 to 3 and section 5.3.2)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from uqseg.calibration import statistics
from uqseg.calibration.labelled_case import LabelledCase
from uqseg.evaluation.artefacts import KINDS, STRENGTHS, Scanner
from uqseg.imaging.scan import Scan
from uqseg.model.model import Fold
from uqseg.model.prepare import Prepared
from uqseg.ood.baseline import GoodScan, fit_state, patient_weights
from uqseg.ood.measure import get_measure
from uqseg.ood.measures import MEASURE_NAMES, infoood
from uqseg.ood.voxels import class_sums, fit_classes, ood_map
from uqseg.plain import Row
from uqseg.progress import Progress

_CLEAN = ("clean", "")
_SETTINGS = list(itertools.product(KINDS, STRENGTHS))
_PERCENTILES = range(100, 0, -10)
_QUALITIES = {"sensitivity": 1, "dice": 1, "volume_error": -1}


@dataclass
class Scores:
    """One image's score by each measure, InfoOOD's after each step, and InfoOOD's under other betas."""

    by_measure: dict[str, float]
    by_step: np.ndarray
    by_beta: dict[float, float]


@dataclass
class OodStudy:
    """Call `learn` for each good scan, then `fit`, then `examine` for each test scan."""

    fold: Fold
    betas: Sequence[float]
    _good: dict[str, list[GoodScan]] = field(default_factory=lambda: {name: [] for name in MEASURE_NAMES})
    _class_sums: list[np.ndarray] = field(default_factory=list)
    _patients: list[str] = field(default_factory=list)
    _as_scanned: list[Scores] = field(default_factory=list)
    _simulated: list[dict[tuple[str, str], Scores]] = field(default_factory=list)
    _coverage: list[Row] = field(default_factory=list)

    def learn(self, image: torch.Tensor) -> None:
        for name, scans in self._good.items():
            scans.append(GoodScan.of(self.fold, get_measure(name), image))
        self._class_sums.append(class_sums(self.fold, image))

    def fit(self, patients: np.ndarray) -> None:
        self._states = {name: fit_state(get_measure(name), scans, patients) for name, scans in self._good.items()}
        self._classes = fit_classes(self._class_sums, patient_weights(patients))
        self._good.clear()

    def examine(self, patient: str, scan: Scan, prepare: Callable[[Scan], Prepared], progress: Progress) -> None:
        self._patients.append(patient)
        self._as_scanned.append(self._scores(prepare(scan).image, ()))
        if scan.ct is None or scan.ct not in scan.channels:
            return
        scanner, found = Scanner(scan.ct), {}
        for number, (kind, strength) in enumerate([_CLEAN, *_SETTINGS]):
            progress("Simulating artefacts", number / (len(_SETTINGS) + 1))
            ct = scanner.scan(kind, strength, seed=len(self._patients)) if strength else scanner.scan()
            changed = replace(scan, channels=tuple(ct if c is scan.ct else c for c in scan.channels))
            betas = self.betas if strength in ("", "medium") else ()
            found[kind, strength] = self._scores(prepare(changed).image, betas)
        self._simulated.append(found)

    def add_coverage(self, patient: str, prepared: Prepared, predicted: np.ndarray, truth: np.ndarray) -> None:
        """Dice when each predicted class keeps only its voxels up to a percentile of the OOD map."""
        distances = ood_map(self.fold, self._classes, prepared)
        limits = np.zeros((len(_PERCENTILES), int(predicted.max()) + 1), np.float32)
        for label in np.unique(predicted):
            limits[:, label] = np.percentile(distances[predicted == label], _PERCENTILES)
        for label, name in self.fold.model.dataset.label_names.items():
            either = (predicted == label) | (truth == label)
            said, true, distance = predicted[either], truth[either], distances[either]
            for percentile, limit in zip(_PERCENTILES, limits, strict=True):
                kept = distance <= limit[said]
                both = (kept & (said == true)).sum()
                dice = 2 * both / (both + kept.sum()) if kept.any() else np.nan
                self._coverage.append({"label": name, "percentile": percentile, "patient": patient, "dice": dice})

    def tables(self, records: Sequence[LabelledCase]) -> dict[str, list[Row]]:
        tables: dict[str, list[Row]] = {}
        if self._simulated:
            tables |= {"artefacts": self._artefacts(), "infoood_steps": self._steps(), "infoood_betas": self._betas()}
        if records:
            tables |= {"strangeness_correlations": self._correlations(records), "dice_by_coverage": self._curve()}
        return {name: rows for name, rows in tables.items() if rows}

    def _scores(self, image: torch.Tensor, betas: Sequence[float]) -> Scores:
        fold, by_measure = self.fold, {}
        for name in MEASURE_NAMES:
            measure, state = get_measure(name), self._states[name]
            description = measure.describe(fold, image)
            if measure is infoood.MEASURE:
                steps = infoood.losses(fold, state, description)
                by_beta = {
                    beta: (steps if beta == infoood.BETA else infoood.losses(fold, state, description, beta=beta))[-1]
                    for beta in betas
                }
            by_measure[name] = steps[-1] if measure is infoood.MEASURE else measure.score(fold, state, description)
        return Scores(by_measure, steps, by_beta)

    def _auc(self, values: list[list[float]]) -> dict[str, float]:
        """`values` has, for each scan, the clean score and then one or more with artefacts; their AUCs are averaged."""

        def mean_auc(clean: np.ndarray, *poor: np.ndarray) -> float:
            is_poor = np.repeat([False, True], len(clean))
            return float(np.mean([statistics.auc(is_poor, np.concatenate([clean, scores])) for scores in poor]))

        return statistics.with_interval({"auc": mean_auc}, self._patients, *np.array(values).T)

    def _artefacts(self) -> list[Row]:
        groups = {setting: [setting] for setting in _SETTINGS} | {("mean of all", ""): _SETTINGS}
        return [
            {"artefact": kind, "strength": strength, "measure": name}
            | self._auc([[found[key].by_measure[name] for key in (_CLEAN, *settings)] for found in self._simulated])
            for ((kind, strength), settings), name in itertools.product(groups.items(), MEASURE_NAMES)
        ]

    def _steps(self) -> list[Row]:
        return [
            {"artefact": kind, "step": step}
            | self._auc(
                [[f[key].by_step[step] for key in (_CLEAN, *((kind, s) for s in STRENGTHS))] for f in self._simulated]
            )
            for kind, step in itertools.product(KINDS, range(infoood.STEPS + 1))
        ]

    def _betas(self) -> list[Row]:
        return [
            {"artefact": kind, "beta": beta}
            | self._auc([[found[key].by_beta[beta] for key in (_CLEAN, (kind, "medium"))] for found in self._simulated])
            for kind, beta in itertools.product(KINDS, self.betas)
        ]

    def _correlations(self, records: Sequence[LabelledCase]) -> list[Row]:
        """Each quality is turned so that higher is better: a useful measure has a negative coefficient."""
        return [
            {"measure": name, "against": quality.replace("error", "accuracy")}
            | statistics.with_interval(
                {"spearman": statistics.spearman},
                self._patients,
                np.array([scores.by_measure[name] for scores in self._as_scanned]),
                sign * np.array([record.quality[quality] for record in records]),
            )
            for name, (quality, sign) in itertools.product(MEASURE_NAMES, _QUALITIES.items())
        ]

    def _curve(self) -> list[Row]:
        rows = []
        for label, percentile in dict.fromkeys((row["label"], row["percentile"]) for row in self._coverage):
            part = [row for row in self._coverage if (row["label"], row["percentile"]) == (label, percentile)]
            patients, dice = [row["patient"] for row in part], np.array([row["dice"] for row in part])
            estimate = statistics.with_interval({"dice": statistics.mean}, patients, dice)
            rows.append({"label": label, "percentile": percentile, **estimate})
        return rows
