"""One case's prediction against its true labels, reduced to what the assessments need."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uqseg.calibration.lesson import Lesson, Verdict
from uqseg.findings.lesion import Lesion, Measurements, records_of
from uqseg.findings.result import Result, id_volume
from uqseg.findings.totals import Totals
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.neighbourhood import Neighbourhood
from uqseg.lesions.regions import Regions
from uqseg.plain import Row
from uqseg.uncertainty.assess import methods_to_run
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
    return {name: np.concatenate([record.scores[name] for record in records]) for name in records[0].scores}


def lesion_scores(evidence: Evidence) -> dict[str, np.ndarray]:
    scores = {name: evidence.uncertainty(name) for name in methods_to_run(evidence.model, evidence.options)}
    return scores | {"size": -evidence.lesions.volumes_ml}


def lesson_of(
    patient: str, evidence: Evidence, result: Result, true_labels: np.ndarray
) -> tuple[Lesson, Regions, Regions]:
    """With the true lesions, and those of them that were missed."""
    truth = Regions.connected_within(evidence.model.classes.lesion_masks(true_labels), result.grid)
    measured = records_of(Measurements, measure_lesions(truth, ct=None, pet=result.study.images.get("pet")))
    missed = truth.select(truth.sum(truth.values(result.lesion_ids.array)) == 0)
    return Lesson.of_labels(patient, result, truth, measured), truth, missed


def compare_with_labels(
    name: str, patient: str, evidence: Evidence, result: Result, true_labels: np.ndarray
) -> LabelledCase:
    """A predicted lesion is false when it touches no true one, and a true one is missed when none touches it."""
    classes, kept, totals = evidence.model.classes, evidence.kept, result.totals
    assert totals is not None
    is_true = classes.is_lesion(true_labels)
    lesson, truth, missed = lesson_of(patient, evidence, result, true_labels)
    lesions, true_totals = evidence.lesions.select(kept), lesson.truth or {}
    missed_scores = {}
    for method in methods_to_run(evidence.model, evidence.options):
        if not get_method(method).lesion_scores and (voxels := evidence.voxel_map(method)) is not None:
            missed_scores[method] = missed.mean(missed.values(voxels))
    candidate_ids = id_volume(result.candidates, result.grid).array
    listed = np.unique(candidate_ids[is_true])
    quality = {
        **overlap_quality(lesions, truth),
        "cross_entropy": _cross_entropy(evidence.prediction.probability, is_true) / max(1, len(lesions.indices)),
        **{f"{key}_error": _error(totals[key], true_totals[key]) for key in ("suv_mean", "tlg") if key in totals},
        "missed_but_listed": int((missed.sum(missed.values(candidate_ids) > 0) > 0).sum()),
        "listed": len(result.candidates),
        "listed_and_real": int((listed > 0).sum()),
    }
    return LabelledCase(
        name,
        patient,
        lesions,
        lesson,
        {method: scores[kept] for method, scores in lesion_scores(evidence).items()},
        missed_scores,
        {method: evidence.scan_score(method) or np.nan for method in missed_scores},
        quality,
        totals,
        replace(result, maps={}, study=result.study.with_images({})),
        np.reshape([_errors_around(lesion, evidence, is_true) for lesion in result.lesions], (-1, 2)),
    )


def _errors_around(lesion: Lesion, evidence: Evidence, is_true: np.ndarray) -> tuple[float, float]:
    around = Neighbourhood.of(lesion.voxels, evidence.lesions.grid, evidence.resolution_mm)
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
