"""Fit a ranking's sums, held near where they start. That is why a few patients cannot lead them far astray."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from uqseg.calibration.examples import Examples
from uqseg.uncertainty.ranking import Features, Linear

_USUAL_DICE_MISS, _ROUNDING = 0.06, 0.03
_INTERCEPT_STIFFNESS = 0.3

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the sums' values (sums, rows) and the targets: each row's negative log-likelihood, and its slopes."""


def _logistic(values: np.ndarray, is_false: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, values[0]) - is_false * values[0], expit(values) - is_false


def _absolute_dice(values: np.ndarray, dice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    expected = expit(values)
    miss = np.hypot(expected - dice, _ROUNDING)
    return miss[0] / _USUAL_DICE_MISS, (expected - dice) / miss * expected * (1 - expected) / _USUAL_DICE_MISS


def _laplace(values: np.ndarray, log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bias, log_scale = values[0], values[1].clip(-20, 20)
    miss, precision = np.hypot(bias - log_ratios, _ROUNDING), np.exp(-log_scale)
    return miss * precision + log_scale, np.stack([(bias - log_ratios) / miss * precision, 1 - miss * precision])


@dataclass(frozen=True, eq=False)
class Problem:
    """`sums` names those of a ranking that are fitted together, with their stiffness. `rows` are among the examples."""

    sums: dict[str, float]
    loss: Loss
    features: Features
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def among(self, is_kept: np.ndarray) -> Problem:
        """`is_kept` has one value for each example."""
        kept = is_kept[self.rows]
        return replace(self, rows=self.rows[kept], targets=self.targets[kept], weights=self.weights[kept])

    def mean_loss(self, values: np.ndarray) -> float:
        """`values` is (sums, examples)."""
        return float(np.average(self.loss(values[:, self.rows], self.targets)[0], weights=self.weights))

    def fit(self, start: Sequence[Linear], stiffness: float) -> list[Linear]:
        """A Gaussian prior holds each weight, in standard deviations of its feature. `stiffness` is its precision."""
        table = np.stack(list(self.features.values()), 1)
        middles, deviations = table[self.rows].mean(0), table.std(0) + 0.01
        inputs = np.c_[np.ones(len(self.rows)), (table[self.rows] - middles) / deviations]
        offsets = np.stack([each(self.features)[self.rows] for each in start])
        precisions = np.outer(list(self.sums.values()), [_INTERCEPT_STIFFNESS] + [stiffness] * len(self.features))

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            steps = flat.reshape(precisions.shape)
            losses, slopes = self.loss(offsets + steps @ inputs.T, self.targets)
            prior = (precisions * steps**2).sum() / 2
            return losses @ self.weights + prior, ((slopes * self.weights) @ inputs + precisions * steps).ravel()

        found = minimize(objective, np.zeros(precisions.size), jac=True, method="L-BFGS-B").x.reshape(precisions.shape)
        fitted = []
        for each, steps in zip(start, found, strict=True):
            changes = steps[1:] / deviations
            weights = {n: each.weights.get(n, 0) + by for n, by in zip(self.features, changes.tolist(), strict=True)}
            fitted.append(Linear(float(each.intercept + steps[0] - changes @ middles), weights))
        return fitted


def existence_problem(features: Features, is_false: np.ndarray, weights: np.ndarray) -> Problem:
    seen = np.flatnonzero(weights)
    return Problem({"false": 1}, _logistic, features, seen, is_false[seen], weights[seen])


def problems_of(examples: Examples) -> dict[str, Problem]:
    features, true = examples.features, examples.outlines
    ratios = true.log_ratios["volume_ml"].clip(-3, 3)
    patients = np.unique(examples.patients, return_inverse=True)[1][true.rows]
    # One tumour in twenty pieces says less about volumes than twenty patients do.
    by_patient = true.weights / np.sqrt(np.bincount(patients, true.weights)[patients].clip(1))
    return {
        "chance": existence_problem(features, examples.is_false, examples.weights),
        "outlines": Problem({"dice": 5}, _absolute_dice, features, true.rows, true.dice, true.weights),
        "volumes": Problem({"bias": 10, "scale": 10}, _laplace, features, true.rows, ratios, by_patient),
    }
