"""One case's prediction against its true labels, reduced to what the assessments need."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uqseg.calibration.lesson import Lesson, Verdict
from uqseg.findings.lesion import Lesion, Measurements, records_of
from uqseg.findings.result import Result, id_volume
from uqseg.findings.totals import Totals
from uqseg.imaging.grid import Grid
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.neighbourhood import Neighbourhood
from uqseg.lesions.regions import Regions
from uqseg.plain import Row
from uqseg.uncertainty.method import Evidence, get_method


@dataclass(frozen=True, eq=False)
class LabelledCase:
    """`scores` has, for each method and for size, one value a lesion, with higher less certain.

    `missed_scores` has each voxel map's mean over each true lesion that no predicted one touches.
    `weakest_errors` is (lesions, 2): the share of wrong voxels around its weakest point, and around its whole outline.
    `result` has no maps or images.
    """

    name: str
    patient: str
    lesions: Regions
    lesson: Lesson
    scores: dict[str, np.ndarray]
    missed_scores: dict[str, np.ndarray]
    scan_scores: dict[str, float]
    quality: Row
    totals: Totals
    result: Result
    weakest_errors: np.ndarray

    @property
    def verdicts(self) -> list[Verdict]:
        return [example.verdict for example in self.lesson.examples if example.verdict]

    @property
    def is_false(self) -> np.ndarray:
        return np.array([verdict.is_false for verdict in self.verdicts], bool)


def joined(records: Sequence[LabelledCase], part: Callable[[LabelledCase], Sequence | np.ndarray]) -> np.ndarray:
    return np.concatenate([part(record) for record in records])


def lesion_patients(records: Sequence[LabelledCase]) -> np.ndarray:
    return np.repeat([record.patient for record in records], [len(record.lesions) for record in records])


def scores_of(records: Sequence[LabelledCase]) -> dict[str, np.ndarray]:
    """By each measure that all of them have."""
    names = [name for name in records[0].scores if all(name in record.scores for record in records)]
    return {name: np.concatenate([record.scores[name] for record in records]) for name in names}


def lesion_scores(evidence: Evidence) -> dict[str, np.ndarray]:
    scores = {name: evidence.uncertainty(name) for name in evidence.methods}
    return scores | {"size": -evidence.lesions.volumes_ml}


def true_lesions(evidence: Evidence, result: Result, true_labels: np.ndarray) -> tuple[Regions, list[Measurements]]:
    truth = Regions.connected_within(evidence.classes.lesion_masks(true_labels), result.grid)
    return truth, records_of(Measurements, measure_lesions(truth, ct=None, pet=result.study.images.get("pet")))


def missed_among(truth: Regions, result: Result) -> Regions:
    return truth.select(truth.sum(truth.values(result.lesion_ids.array)) == 0)


def compare_with_labels(
    name: str, patient: str, evidence: Evidence, result: Result, true_labels: np.ndarray
) -> LabelledCase:
    """With what only a run has: every method's map, and the exact probabilities."""
    truth, measured = true_lesions(evidence, result, true_labels)
    record = compare_with_truth(name, patient, result, truth, measured, evidence.resolution_mm)
    missed, missed_scores = missed_among(truth, result), {}
    for method in evidence.methods:
        if not get_method(method).lesion_scores and (voxels := evidence.voxel_map(method)) is not None:
            missed_scores[method] = missed.mean(missed.values(voxels))
    surprise = _cross_entropy(evidence.prediction.probability, evidence.classes.is_lesion(true_labels))
    return replace(
        record,
        scores={method: scores[evidence.kept] for method, scores in lesion_scores(evidence).items()},
        missed_scores=missed_scores,
        scan_scores={method: evidence.scan_score(method) or np.nan for method in missed_scores},
        quality=record.quality | {"cross_entropy": surprise / max(1, len(record.lesions.indices))},
    )


def compare_with_truth(
    name: str, patient: str, result: Result, truth: Regions, measured: Sequence[Measurements], resolution_mm: float = 0
) -> LabelledCase:
    """A predicted lesion is false when it touches no true one, and a true one is missed when none touches it."""
    totals, scoring = result.totals, result.scoring
    assert totals is not None and scoring is not None
    lesions = Regions.listed(result.grid, [lesion.voxels for lesion in result.lesions])
    lesson, missed = Lesson.of_labels(patient, result, truth, measured), missed_among(truth, result)
    is_true, true_totals = truth.to_volume().array > 0, lesson.truth or {}
    candidate_ids = id_volume(result.candidates, result.grid).array
    quality = {
        **overlap_quality(lesions, truth),
        **{f"{key}_error": _error(totals[key], true_totals[key]) for key in ("suv_mean", "tlg") if key in totals},
        "missed_but_listed": int((missed.sum(missed.values(candidate_ids) > 0) > 0).sum()),
        "listed": len(result.candidates),
        "listed_and_real": int((np.unique(truth.values(candidate_ids)) > 0).sum()),
    }
    scores = {
        method: np.sign(np.diff(record.scale)) * np.array([lesion[record.column] for lesion in result.lesions], float)
        for method, record in scoring.methods.items()
        if record.has_scores
    }
    return LabelledCase(
        name,
        patient,
        lesions,
        lesson,
        scores | {"size": -lesions.volumes_ml},
        {},
        {method: record.scan_score or np.nan for method, record in scoring.methods.items() if record.map_top},
        quality,
        totals,
        replace(result, maps={}, study=result.study.with_images({})),
        np.reshape([_errors_around(lesion, result.grid, resolution_mm, is_true) for lesion in result.lesions], (-1, 2)),
    )


def _errors_around(lesion: Lesion, grid: Grid, resolution_mm: float, is_true: np.ndarray) -> tuple[float, float]:
    if lesion.trust.weakest_ras_mm is None:
        return np.nan, np.nan
    around = Neighbourhood.of(lesion.voxels, grid, resolution_mm)
    positions, errors = around.along_outline((is_true[around.box] != around.inside).astype(np.float32))
    weakest = np.linalg.norm(positions * (-1, -1, 1) - lesion.trust.weakest_ras_mm, axis=1).argmin()
    return errors[weakest], errors.mean()


def overlap_quality(lesions: Regions, truth: Regions) -> Row:
    """Dice, sensitivity, and autoPET's volumes of the lesions on either side that touch none on the other."""
    shared = np.isin(*(np.ravel_multi_index(part.indices.T, part.grid.shape) for part in (lesions, truth)))
    found = np.isin(*(np.ravel_multi_index(part.indices.T, part.grid.shape) for part in (truth, lesions)))
    is_false, is_missed, voxels = lesions.sum(shared) == 0, truth.sum(found) == 0, len(shared) + len(found)
    return {
        "dice": 2 * shared.sum() / voxels if voxels else np.nan,
        "sensitivity": 1 - is_missed.mean() if len(truth) else np.nan,
        "false_positive_ml": float(lesions.volumes_ml[is_false].sum()),
        "false_negative_ml": float(truth.volumes_ml[is_missed].sum()),
        "volume_error": _error(len(shared), len(found)),
        "true_lesions": len(truth),
        "false_lesions": int(is_false.sum()),
        "missed_lesions": int(is_missed.sum()),
    }


def _error(predicted: float | None, true: float | None) -> float:
    """Schott 2025, eq. 11."""
    if predicted is None or true is None or not predicted + true:
        return np.nan
    return abs(predicted - true) / ((predicted + true) / 2)


def _cross_entropy(probability: np.ndarray, is_true: np.ndarray) -> float:
    layers = (np.where(true, layer, 1 - layer).clip(1e-7) for layer, true in zip(probability, is_true, strict=True))
    return float(-sum(np.log(layer).sum(dtype=np.float64) for layer in layers))
