"""Fit the ranking to one model from labelled scans, and keep each part only where it helps on left-out patients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from uqseg.calibration import statistics
from uqseg.calibration.labelled_case import LabelledCase, joined, lesion_patients, scores_of
from uqseg.findings.intervals import totals_of
from uqseg.findings.lesion import Lesion
from uqseg.findings.scoring import COMBINED
from uqseg.findings.totals import INTERVAL_LEVEL, Totals
from uqseg.uncertainty.method import get_method
from uqseg.uncertainty.ranking import Ranking

FEWEST_OF_EACH, FEWEST_PATIENTS_OF_EACH = 10, 3
_LEAST_AUC_GAIN = 0.02
_CHECK_SENSITIVITY = 0.9
_MOST_SPLITS = 30
_WIDENINGS = np.arange(0, 1.55, 0.05).round(2).tolist()


def fit_ranking(
    records: Sequence[LabelledCase], default: Ranking, sensitivity: float | None
) -> tuple[Ranking, dict[str, Any]]:
    """The ranking to use, and the cross-validated figures behind each choice."""
    is_false, patients = joined(records, lambda r: r.is_false), lesion_patients(records)
    ranking, report = default, {"lesions": len(is_false), "false": int(is_false.sum())}
    if (~is_false).any():
        normalisers = {
            name: float(np.percentile(get_method(name).direction * scores[~is_false], 95))
            for name, scores in scores_of(records).items()
            if name != "size" and get_method(name).normalised
        }
        ranking = _with(ranking, "normalisation", normalisers={n: v for n, v in normalisers.items() if v > 0})
    sides = (is_false, ~is_false)
    if all(s.sum() >= FEWEST_OF_EACH and len(set(patients[s])) >= FEWEST_PATIENTS_OF_EACH for s in sides):
        features = {name: np.concatenate([r.features[name] for r in records]) for name in records[0].features}
        ranking, doubt = _fit_score(ranking, features, is_false, patients, report)
        ranking = _fit_thresholds(ranking, doubt, is_false, patients, sensitivity, report)
    return _fit_widening(ranking, records, report), report


def _fit_score(
    ranking: Ranking, features: dict[str, np.ndarray], is_false: np.ndarray, patients: np.ndarray, report: dict
) -> tuple[Ranking, np.ndarray]:
    """New weights if they order lesions better; else a shift and scale if those calibrate better; else nothing."""
    doubt = ranking.doubt(features)
    default_sum = logit(doubt.clip(1e-9, 1 - 1e-9))[:, None]
    table = np.stack(list(features.values()), 1)
    refitted, rescaled = (_left_out(inputs, is_false, patients) for inputs in (table, default_sum))
    report |= {"auc_default": statistics.auc(is_false, doubt), "auc_fitted": statistics.auc(is_false, refitted)}
    if report["auc_fitted"] >= report["auc_default"] + _LEAST_AUC_GAIN:
        intercept, weights = _coefficients(table, is_false)
        return _with(
            ranking, "weights", intercept=intercept, weights=dict(zip(features, weights, strict=True))
        ), refitted
    shift, (scale,) = _coefficients(default_sum, is_false)
    if scale > 0 and log_loss(is_false, rescaled) < log_loss(is_false, doubt):
        weights_now = {name: scale * weight for name, weight in ranking.weights.items()}
        rescaled_ranking = _with(
            ranking, "calibration", intercept=shift + scale * ranking.intercept, weights=weights_now
        )
        # The levels keep their place until the thresholds are fitted.
        limits = expit(shift + scale * logit([ranking.check_from, ranking.doubtful_from])).tolist()
        rescaled_ranking = replace(rescaled_ranking, check_from=limits[0], doubtful_from=limits[1])
        return rescaled_ranking, rescaled_ranking.doubt(features)
    return ranking, doubt


def _fit_thresholds(
    ranking: Ranking, doubt: np.ndarray, is_false: np.ndarray, patients: np.ndarray, wish: float | None, report: dict
) -> Ranking:
    def threshold(among: np.ndarray) -> float:
        false, scores = is_false[among], doubt[among]
        return statistics.threshold_for(false, scores, wish) if wish else statistics.youden_threshold(false, scores)

    def youden(marked: np.ndarray) -> float:
        return float(marked[is_false].mean() - marked[~is_false].mean())

    marked = np.zeros(len(doubt), bool)
    for patient in set(patients):
        marked[patients == patient] = doubt[patients == patient] >= threshold(patients != patient)
    report |= {"youden_default": youden(doubt >= ranking.doubtful_from), "youden_fitted": youden(marked)}
    report["sensitivity_fitted"] = float(marked[is_false].mean())
    if not wish and report["youden_fitted"] <= report["youden_default"]:
        return ranking
    doubtful_from = threshold(np.ones(len(doubt), bool))
    check_from = min(doubtful_from, statistics.threshold_for(is_false, doubt, max(_CHECK_SENSITIVITY, wish or 0)))
    return _with(ranking, "thresholds", check_from=check_from, doubtful_from=doubtful_from)


def _fit_widening(ranking: Ranking, records: Sequence[LabelledCase], report: dict) -> Ranking:
    """Widen the intervals until they hold the true volume as often as they claim. They are never narrowed.

    The scans may be the model's own training scans, on which it errs less than it will.
    """
    rescored = [list(map(_with_doubt, r.result.lesions, ranking.doubt(r.features))) for r in records]

    def coverage(widening: float) -> float:
        inside = []
        for record, lesions in zip(records, rescored, strict=True):
            totals = totals_of(lesions, record.result.candidates, like=Totals(interval_widening=widening))
            limits = totals.intervals["volume_ml"]
            inside.append(limits is not None and limits[0] <= record.true_totals.volume_ml <= limits[1])
        return float(np.mean(inside))

    wanted = min(INTERVAL_LEVEL, coverage(_WIDENINGS[-1]))
    widening = next(w for w in _WIDENINGS if w >= ranking.widening and coverage(w) >= wanted)
    report |= {"coverage_default": coverage(ranking.widening), "coverage_fitted": coverage(widening)}
    return _with(ranking, "intervals", widening=widening) if widening > ranking.widening else ranking


def _with_doubt(lesion: Lesion, doubt: float) -> Lesion:
    return replace(lesion, trust=replace(lesion.trust, scores={COMBINED: doubt}))


def _learner() -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression())


def _left_out(inputs: np.ndarray, is_false: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each patient's doubt from a fit without them; with very many patients, without their group."""
    splits = GroupKFold(min(_MOST_SPLITS, len(set(patients))))
    return cross_val_predict(_learner(), inputs, is_false, groups=patients, cv=splits, method="predict_proba")[:, 1]


def _coefficients(inputs: np.ndarray, is_false: np.ndarray) -> tuple[float, list[float]]:
    scaler, regression = _learner().fit(inputs, is_false)
    weights = regression.coef_[0] / scaler.scale_
    return float(regression.intercept_[0] - weights @ scaler.mean_), weights.tolist()


def _with(ranking: Ranking, part: str, **changes: Any) -> Ranking:
    return replace(ranking, fitted=(*ranking.fitted, part), **changes)
