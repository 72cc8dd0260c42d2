"""Whether the numbers around a lesion mean what they say: its chance, its expected Dice and the intervals."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from uqseg.calibration import statistics
from uqseg.calibration.conformal import parts_of
from uqseg.calibration.examples import Examples
from uqseg.calibration.fit_ranking import fit_ranking
from uqseg.calibration.labelled_case import LabelledCase, joined, lesion_patients, scores_of
from uqseg.findings.intervals import totals_of_parts
from uqseg.findings.totals import Totals
from uqseg.plain import Row
from uqseg.uncertainty.ranking import POOR_DICE

_BINS, _MOST_SPLITS = 5, 30
_SHARES_KEPT = np.linspace(0.1, 1, 10).round(1).tolist()


def outlines(records: Sequence[LabelledCase]) -> list[Row]:
    """How well each measure finds the true lesions whose outline is poor."""
    is_real = ~joined(records, lambda r: r.is_false)
    patients, dice = lesion_patients(records)[is_real], _truth(records, "dice")[is_real]
    scores = {"expected_dice": -_cells(records, "expected_dice"), **scores_of(records)}
    return [
        {"measure": name, "lesions": len(dice), "poor": int((dice < POOR_DICE).sum())}
        | statistics.detection(patients, dice < POOR_DICE, values[is_real])
        for name, values in scores.items()
    ]


def trust(records: Sequence[LabelledCase]) -> list[Row]:
    """`weakest_gain` is the error around the weakest points, over that around the outlines as a whole."""
    is_false, patients = joined(records, lambda r: r.is_false), lesion_patients(records)
    miss = np.abs(_cells(records, "expected_dice") - _truth(records, "dice"))[~is_false]
    weakest = joined(records, lambda r: r.weakest_errors)[~is_false].T
    mean, ratio = {"value": statistics.mean}, {"value": lambda part, whole: part.sum() / whole.sum()}
    return [
        {"figure": "brier"} | statistics.with_interval(mean, patients, (_chance(records) - ~is_false) ** 2),
        {"figure": "dice_miss"} | statistics.with_interval(mean, patients[~is_false], miss),
        {"figure": "weakest_gain"} | statistics.with_interval(ratio, patients[~is_false], *weakest),
    ]


def calibration(records: Sequence[LabelledCase]) -> list[Row]:
    """What was said against what was so, in groups of equal size."""
    is_real, patients, rows = ~joined(records, lambda r: r.is_false), lesion_patients(records), []
    pairs = {
        "chance of being real": (_chance(records), is_real.astype(float), np.ones_like(is_real)),
        "Dice": (_cells(records, "expected_dice"), _truth(records, "dice"), is_real),
    }
    for name, (said, observed, counts) in pairs.items():
        order = np.flatnonzero(counts)[np.argsort(said[counts], kind="stable")]
        rows += [
            {"of": name, "lesions": len(group), "predicted": float(said[group].mean())}
            | statistics.with_interval({"observed": statistics.mean}, patients[group], observed[group])
            for group in np.array_split(order, _BINS)
            if len(group)
        ]
    return rows


def risk_coverage(records: Sequence[LabelledCase]) -> list[Row]:
    """The mean of 1 - Dice, which is 1 for a false lesion, over the share of lesions that a measure trusts most."""
    risks, both = 1 - _truth(records, "dice"), _chance(records) * _cells(records, "expected_dice")
    scores = {"chance times Dice": -both, **scores_of(records), "best possible": risks}
    return [
        {"measure": name, "share_kept": share, "risk": statistics.mean(risks[kept])}
        for (name, values), share in itertools.product(scores.items(), _SHARES_KEPT)
        for kept in [np.argsort(values, kind="stable")[: round(share * len(risks))]]
    ]


def lesion_coverage(records: Sequence[LabelledCase]) -> list[Row]:
    """Of true lesions' volumes. Small and large are the halves by the model's own volume."""
    true, own = _truth(records, "volume_ml"), _cells(records, "volume_ml")
    low, high = _cells(records, "volume_low_ml"), _cells(records, "volume_high_ml")
    is_real, patients = true > 0, lesion_patients(records)
    is_small = own <= statistics.median(own[is_real])
    return [
        {"lesions": name, **_basis(records[0].totals)} | _held(patients[at], low[at], high[at], true[at])
        for name, at in {"all": is_real, "small": is_real & is_small, "large": is_real & ~is_small}.items()
    ]


def coverage(records: Sequence[LabelledCase]) -> list[Row]:
    """How often the true total lay in its range, and how wide the range was against it."""
    return _totals_held([(record, record.totals) for record in records])


def coverage_left_out(records: Sequence[LabelledCase]) -> list[Row]:
    """The same, had each patient's intervals been commissioned on the others. With very many, on the other groups."""
    default, patients = records[0].lesson.conditions.default, list(dict.fromkeys(r.patient for r in records))
    calibrated = []
    for split in range(min(len(patients), _MOST_SPLITS)):
        left_out = patients[split::_MOST_SPLITS]
        ranking, _ = fit_ranking([r.lesson for r in records if r.patient not in left_out], default)
        for record in (r for r in records if r.patient in left_out):
            if fit := ranking.intervals:
                predicted = ranking.predict(Examples.of([record.lesson], ranking).features)
                parts = parts_of(record.lesson, predicted, ranking, fit.lesions)
                calibrated.append((record, totals_of_parts(parts, like=fit.applied_to(record.totals))))
    return _totals_held(calibrated)


def _totals_held(pairs: Sequence[tuple[LabelledCase, Totals]]) -> list[Row]:
    rows = []
    for name in pairs[0][1].intervals if pairs else ():
        every = [(record.patient, totals, (record.lesson.truth or {})[name]) for record, totals in pairs]
        known = [(who, totals, true) for who, totals, true in every if totals.intervals[name] and true is not None]
        if known:
            patients, totals, true = zip(*known, strict=True)
            low, high = np.array([each.intervals[name] for each in totals]).T
            basis = _basis(min(totals, key=lambda each: each.interval_level or 0))
            rows.append({"total": name, "scans": len(known), **basis} | _held(patients, low, high, np.array(true)))
    return rows


def _basis(totals: Totals) -> Row:
    return {"basis": totals.interval_basis.value, "stated": totals.interval_level}


def _held(patients: Sequence[str] | np.ndarray, low: np.ndarray, high: np.ndarray, true: np.ndarray) -> Row:
    inside = ((low - 1e-6 <= true) & (true <= high + 1e-6)).astype(float)
    width = statistics.median((high - low)[true > 0] / true[true > 0])
    return statistics.with_interval({"coverage": statistics.mean}, patients, inside) | {"median_relative_width": width}


def _chance(records: Sequence[LabelledCase]) -> np.ndarray:
    """Where none was measured, what the doubt would say."""
    measured = _cells(records, "chance_real")
    return np.where(np.isnan(measured), 1 - _cells(records, "combined"), measured)


def _cells(records: Sequence[LabelledCase], column: str) -> np.ndarray:
    return np.array([lesion[column] for record in records for lesion in record.result.lesions], float)


def _truth(records: Sequence[LabelledCase], name: str) -> np.ndarray:
    return np.array([getattr(verdict, name) for record in records for verdict in record.verdicts], float)
