"""Detection statistics and correlations, with intervals from resampling patients."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import roc_curve

RESAMPLES = 1000


def with_interval(
    statistics: dict[str, Callable[..., float]], patients: Sequence[Any] | np.ndarray, *columns: np.ndarray
) -> dict[str, float]:
    """Each statistic of the columns, with `_low` and `_high` of its 95% percentile interval.

    Whole patients are drawn, because one patient's lesions are not independent. NaN where it is undefined.
    """
    everyone, numbers = np.unique(patients, return_inverse=True)
    groups = [np.flatnonzero(numbers == number) for number in range(len(everyone))]

    def of_patients(chosen: np.ndarray) -> list[float]:
        rows = np.concatenate([np.zeros(0, int), *(groups[int(number)] for number in chosen)])
        return [statistic(*(column[rows] for column in columns)) for statistic in statistics.values()]

    numbers, limits = np.arange(len(groups)), np.full((len(statistics), 2), np.nan)
    with warnings.catch_warnings(action="ignore"):  # a resample may hold one class only
        values = of_patients(numbers)
        if len(groups) > 1:
            drawn = stats.bootstrap(
                (numbers,), of_patients, n_resamples=RESAMPLES, vectorized=False, method="percentile", random_state=0
            )
            limits = np.nanpercentile(drawn.bootstrap_distribution, [2.5, 97.5], axis=-1).T
    return {
        f"{name}{ending}": float(number)
        for name, value, limit in zip(statistics, values, limits, strict=True)
        for ending, number in zip(("", "_low", "_high"), (value, *limit), strict=True)
    }


def detection(patients: Sequence[Any] | np.ndarray, positive: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return with_interval({"auc": auc, "fpr95": fpr95}, patients, np.asarray(positive, bool), np.asarray(scores, float))


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """scikit-learn's `roc_auc_score`, by counting, which is fast enough to resample."""
    negatives, positives = np.sort(scores[~positive]), scores[positive]
    if not len(negatives) or not len(positives):
        return np.nan
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def fpr95(positive: np.ndarray, scores: np.ndarray) -> float:
    """The share of negatives that are caught along with 95% of the positives."""
    if positive.all() or not positive.any():
        return np.nan
    return float((scores[~positive] >= threshold_for(positive, scores, 0.95)).mean())


def threshold_for(positive: np.ndarray, scores: np.ndarray, sensitivity: float) -> float:
    """The highest threshold that this share of the positives reach."""
    falling = np.sort(scores[positive])[::-1]
    return float(falling[max(0, int(np.ceil(sensitivity * len(falling) - 1e-9)) - 1)])


def youden_threshold(positive: np.ndarray, scores: np.ndarray) -> float:
    if positive.all() or not positive.any():
        return np.nan
    false_rate, true_rate, thresholds = roc_curve(positive, scores)
    return float(thresholds[1:][np.argmax((true_rate - false_rate)[1:])])


def rank_sum_p(positive: np.ndarray, scores: np.ndarray) -> float:
    both = positive.any() and not positive.all()
    return float(stats.ranksums(scores[positive], scores[~positive]).pvalue) if both else np.nan


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    known = np.isfinite(first) & np.isfinite(second)
    ranks = stats.rankdata([first[known], second[known]], axis=1)
    return float(np.corrcoef(ranks)[0, 1]) if known.sum() > 2 and np.ptp(ranks, axis=1).all() else np.nan


def mean(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if len(values) else np.nan


def median(values: np.ndarray) -> float:
    return float(np.nanmedian(values)) if len(values) else np.nan
