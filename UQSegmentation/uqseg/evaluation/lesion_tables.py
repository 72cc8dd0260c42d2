"""The assessments that need one run a scan (Schott 2025, sections 3.2.4, 3.2.5 and 4.2.4)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uqseg.calibration import statistics
from uqseg.calibration.labelled_case import LabelledCase, joined, lesion_patients, scores_of
from uqseg.errors import InputError
from uqseg.findings.scoring import COMBINED
from uqseg.plain import Row
from uqseg.tables import read_table
from uqseg.uncertainty.ranking import LEVELS

THESIS_SMALLEST_ML = 0.25
_RECALL_FACTORS = np.linspace(1, 0.05, 20)
_ERRORS = ("suv_mean_error", "tlg_error", "one_minus_dice", "cross_entropy")


def scans(records: Sequence[LabelledCase]) -> list[Row]:
    return [{"case": r.name, **r.quality, **{f"scan_{m}": s for m, s in r.scan_scores.items()}} for r in records]


def lesions(records: Sequence[LabelledCase]) -> list[Row]:
    return [
        {"case": record.name, "false": true.is_false, "true_dice": true.dice, "true_volume_ml": true.volume_ml, **row}
        for record in records
        for row, true in zip(record.result.table, record.verdicts, strict=True)
    ]


def segmentation(records: Sequence[LabelledCase]) -> list[Row]:
    patients = [record.patient for record in records]
    return [
        {"metric": name, **statistics.with_interval({"mean": statistics.mean}, patients, _quality(records, name))}
        for name in ("dice", "sensitivity", "false_lesions", "false_positive_ml", "false_negative_ml", "listed")
    ]


def false_lesions(records: Sequence[LabelledCase]) -> list[Row]:
    """Tables 9 and 12. `auc_gap` is the default's lead over the measure, resampled in pairs."""
    is_false, patients, scores = joined(records, lambda r: r.is_false), lesion_patients(records), scores_of(records)
    rows = []
    for smallest, (name, values) in itertools.product((0, THESIS_SMALLEST_ML), scores.items()):
        kept = -scores["size"] >= smallest
        false, values = is_false[kept], values[kept]
        gap = {"auc_gap": lambda false, ours, other: statistics.auc(false, ours) - statistics.auc(false, other)}
        rows.append(
            {"measure": name, "from_ml": smallest, "lesions": int(kept.sum()), "false": int(false.sum())}
            | statistics.detection(patients[kept], false, values)
            | statistics.with_interval(
                gap, patients[kept], false, scores.get(COMBINED, next(iter(scores.values())))[kept], values
            )
            | {
                "p": statistics.rank_sum_p(false, values),
                "youden_threshold": statistics.youden_threshold(false, values),
            }
        )
    return rows


def levels(records: Sequence[LabelledCase]) -> list[Row]:
    """What each plain level turned out to mean."""
    table, patients = lesions(records), lesion_patients(records)
    level, is_false = np.array([row["level"] for row in table]), joined(records, lambda r: r.is_false).astype(float)
    return [
        {"level": name.value, "lesions": int((at := level == name).sum())}
        | statistics.with_interval({"false_share": statistics.mean}, patients[at], is_false[at])
        for name in LEVELS
    ]


def missed_recall(records: Sequence[LabelledCase]) -> list[Row]:
    """The share of missed lesions at least `factor` times as uncertain as the scan's median true lesion."""
    usable = [r for r in records if r.quality["missed_lesions"] and not r.is_false.all()]
    rows = []
    for name, factor in itertools.product(records[0].missed_scores, _RECALL_FACTORS):
        recalls = [np.mean(r.missed_scores[name] >= factor * np.median(r.scores[name][~r.is_false])) for r in usable]
        estimate = statistics.with_interval({"recall": statistics.mean}, [r.patient for r in usable], np.array(recalls))
        rows.append({"measure": name, "factor": round(float(factor), 2), "scans": len(usable), **estimate})
    return rows


def possibly_missed(records: Sequence[LabelledCase]) -> list[Row]:
    """How much of what was missed the list recovers, and how much of the list is real."""
    patients, ratio = [record.patient for record in records], {"share": lambda part, whole: part.sum() / whole.sum()}
    return [
        {"of": whole, "count": int(_quality(records, whole).sum())}
        | statistics.with_interval(ratio, patients, _quality(records, part), _quality(records, whole))
        for part, whole in (("missed_but_listed", "missed_lesions"), ("listed_and_real", "listed"))
    ]


def correlations(records: Sequence[LabelledCase]) -> list[Row]:
    """Table 10."""
    patients = [record.patient for record in records]
    errors = {name: _quality(records, name) for name in _ERRORS if name in records[0].quality}
    errors["one_minus_dice"] = 1 - _quality(records, "dice")
    return [
        {"measure": measure, "against": name}
        | statistics.with_interval(
            {"spearman": statistics.spearman},
            patients,
            np.array([r.scan_scores.get(measure, np.nan) for r in records]),
            values,
        )
        for measure, (name, values) in itertools.product(records[0].scan_scores, errors.items())
    ]


def read_grades(path: Path, cases: Sequence[str]) -> dict[tuple[str, int], float]:
    """A reader's grade for lesions, by case and by the id in `lesions.csv`. A higher grade is a less sure reader."""
    grades: dict[tuple[str, int], float] = {}
    for row in read_table(path, ("case", "id", "grade")):
        key, grade = (row.text("case"), int(row.number("id"))), row.number("grade")
        if key[0] not in cases:
            raise InputError(f"{row.place} names the case {key[0]}, which is not among the scans; correct it.")
        if grades.setdefault(key, grade) != grade:
            raise InputError(f"{row.place} grades lesion {key[1]} of {key[0]} a second time; keep one grade.")
    return grades


def reader_agreement(records: Sequence[LabelledCase], grades: dict[tuple[str, int], float]) -> list[Row]:
    """Spearman over all grades, then AUC, rank-sum p and the medians' difference (eq. 23) for each pair of grades."""
    keys = [(row["case"], row["id"]) for row in lesions(records)]
    if unknown := sorted(set(grades) - set(keys)):
        raise InputError(f"The grades name lesion {unknown[0][1]} of {unknown[0][0]}, which this run did not find.")
    grade, patients = np.array([grades.get(key, np.nan) for key in keys]), lesion_patients(records)
    graded, rows = np.isfinite(grade), []
    for name, scores in scores_of(records).items():
        overall = statistics.with_interval(
            {"spearman": statistics.spearman}, patients[graded], grade[graded], scores[graded]
        )
        rows.append({"measure": name, "grades": "all", **overall})
        for low, high in itertools.combinations(np.unique(grade[graded]), 2):
            pair = np.isin(grade, (low, high))
            medians = [np.median(scores[grade == value]) for value in (low, high)]
            rows.append(
                {"measure": name, "grades": f"{low:g} against {high:g}"}
                | statistics.detection(patients[pair], grade[pair] == high, scores[pair])
                | {"p": statistics.rank_sum_p(grade[pair] == high, scores[pair])}
                | {"percent_change": 100 * (medians[1] - medians[0]) / abs(medians[0]) if medians[0] else np.nan}
            )
    return rows


def _quality(records: Sequence[LabelledCase], name: str) -> np.ndarray:
    return np.array([record.quality.get(name) for record in records], float)
