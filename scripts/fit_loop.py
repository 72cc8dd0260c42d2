"""Fit the slice loop's constants to the trained prior, and save them in the package.

    python scripts/fit_loop.py DATA

DATA has the folders named in `SETS` and `READERS`. Run it after `train_prior.py`, or after a change to the loop.
"""

from __future__ import annotations

import functools
import itertools
import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from prior_training.cases import Case
from prior_training.episode import flawed
from scipy import special
from sklearn.linear_model import QuantileRegressor

from uqseg.evaluation.protocol import Structure, run_protocol
from uqseg.evaluation.readers import Readers, read_readers
from uqseg.evaluation.simulate import structures
from uqseg.imaging.resample import bounding_box
from uqseg.walker import fitted
from uqseg.walker.calibrated import LEAST_ERROR, error_terms, surface_per_volume
from uqseg.walker.fitted import FITTED
from uqseg.walker.loop import SliceLoop
from uqseg.walker.session import ActiveSession

# The folder, the labels, the channels, and how many cases. The network was trained on none of these but the sarcomas.
SETS = {
    "mandible": ("headneck_ct/train", [1], [], 12),
    "parotid": ("headneck_ct/train", [2], [], 12),
    "brainstem": ("headneck_ct/train", [4], [], 6),
    "sarcoma": ("sarcoma_petct/train", [], [1], 10),
    "liver": ("liver_ct/train", [], [], 6),
    "nodule": ("nodule_readers_ct/calibration", [], [], 24),
}
READERS = "nodule_readers_ct/calibration"
QUANTILES = (0.08, 0.5, 0.92)  # a little wider than four in five, since new kinds of structure stray more

Sets = dict[str, list[Structure]]


@dataclass(frozen=True)
class Round:
    terms: np.ndarray
    error: float

    @classmethod
    def of(cls, structure: Structure, session: ActiveSession, *, has_prior: bool = False) -> Round:
        return cls(error_terms(session.estimate, session.loop.slice_count, has_prior), 1 - structure.dice(session.mask))


def each(work: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """On every core, with the constants as they stand."""
    jobs = (joblib.delayed(_with)(asdict(FITTED), work, *given) for given in zip(*arguments, strict=True))
    return joblib.Parallel(-1)(jobs)


def _with(constants: dict[str, Any], work: Callable[..., Any], *given: Any) -> Any:
    vars(fitted.FITTED).update(constants)
    return work(*given)


def five_slices(structure: Structure) -> tuple[float, SliceLoop]:
    *_, session = run_protocol(structure, "default", 5)
    return 1 - structure.dice(session.mask), session.loop


def replayed(structure: Structure, loop: SliceLoop) -> float:
    session = ActiveSession(structure.image, structure.spacing_mm)
    session.take_up(loop)
    return 1 - structure.dice(session.mask)


def fit_choice_and_walker(sets: Sets) -> None:
    trials = {}
    for FITTED.reach in (0.15, 0.25):
        trials[FITTED.reach] = runs = {name: each(five_slices, cases) for name, cases in sets.items()}
        print(
            "reach", FITTED.reach, {name: round(float(np.mean([e for e, _ in run])), 4) for name, run in runs.items()}
        )
    FITTED.reach = min(trials, key=lambda reach: sum(np.mean([e for e, _ in run]) for run in trials[reach].values()))
    errors = {}
    for pair in itertools.product((0.5, 1.5), (1.2, 2.5, 5.0)):
        FITTED.beta, FITTED.prior_weight = pair
        errors[pair] = [
            np.mean(each(replayed, sets[name], [loop for _, loop in run])) for name, run in trials[FITTED.reach].items()
        ]
        print("beta and prior weight", pair, np.round(errors[pair], 4), flush=True)
    FITTED.beta, FITTED.prior_weight = min(errors, key=lambda pair: sum(errors[pair]))


def rounds(structure: Structure, seed: int, *, is_plain: bool) -> list[Round]:
    """From slices, from clicks, and from a flawed outline."""
    if is_plain and structure.truth.size > 3_000_000:
        structure = Structure(
            structure.image[:, ::2, ::3, ::3], structure.truth[::2, ::3, ::3], structure.spacing_mm * (2, 3, 3)
        )
    strategy = "paper" if is_plain else "default"
    found = [Round.of(structure, session) for session in run_protocol(structure, strategy, 6 if is_plain else 8)]
    clicked = ActiveSession(structure.image, structure.spacing_mm, strategy=strategy)
    for number in range(1 if is_plain else 3):
        if click := structure.next_click(clicked.mask if number else np.zeros_like(structure.truth)):
            clicked.add_click(*click)
            found.append(Round.of(structure, clicked))
    box = tuple(slice(max(0, side.start - 8), side.stop + 8) for side in bounding_box(structure.truth) or ())
    prior = np.zeros(structure.truth.shape, np.float32)
    part = Case(structure.image[:, *box], structure.truth[box].astype(np.float32), structure.spacing_mm)
    prior[box] = flawed(part, np.random.default_rng(seed))
    session = ActiveSession(structure.image, structure.spacing_mm, prior=prior, strategy=strategy)
    for _ in range(2 if is_plain else 3):
        if query := session.next_slice():
            session.add(query.plane, query.plane.take(structure.truth))
            found.append(Round.of(structure, session, has_prior=True))
    return found


def regression(
    terms: np.ndarray, errors: np.ndarray, quantile: float, weights: np.ndarray | None = None
) -> list[float]:
    log_odds = special.logit(errors.clip(LEAST_ERROR, 1 - LEAST_ERROR))
    model = QuantileRegressor(quantile=quantile, alpha=1e-4, fit_intercept=False).fit(terms, log_odds, weights)
    return model.coef_.round(3).tolist()


def fit_error(sets: Sets, *, is_plain: bool) -> list[list[float]]:
    """Each kind of structure counts the same, and is also scored by a fit that has not seen it."""
    work = functools.partial(rounds, is_plain=is_plain)
    found = [
        (name, one)
        for name, cases in sets.items()
        for run in each(work, cases[:: 1 + is_plain], range(0, len(cases), 1 + is_plain))
        for one in run
    ]
    names, terms, errors = map(np.array, zip(*((name, one.terms, one.error) for name, one in found), strict=True))
    weights = np.array([len(names) / len(sets) / np.sum(names == name) for name in names])
    for name in sets:
        out = names == name
        fits = [regression(terms[~out], errors[~out], quantile, weights[~out]) for quantile in QUANTILES]
        low, said, high = special.expit(np.array(fits) @ terms[out].T)
        held = np.mean((low <= errors[out]) & (errors[out] <= high))
        print(f"left out {name}: the estimate misses by {np.abs(said - errors[out]).mean():.3f}, and holds {held:.0%}")
    return [regression(terms, errors, quantile, weights) for quantile in QUANTILES]


def fit_readers(cases: list[Readers]) -> None:
    drawn = [case.drawing for case in cases]
    terms = np.array([[1, np.log(surface_per_volume(one.truth, one.spacing_mm))] for one in drawn])
    FITTED.readers = regression(terms, np.array([1 - case.dice(case.drawing.truth) for case in cases]), 0.5)
    FITTED.readers_largest_ml = round(max(one.truth.sum() * one.spacing_mm.prod() / 1000 for one in drawn), 1)


def main(data: Path) -> None:
    sets = {}
    for name, (folder, label, channels, count) in SETS.items():
        cases = [structure for _, structure in structures(data / folder, data / folder / "labels", label, channels)]
        sets[name] = cases[:: len(cases) // count][:count]
    fit_choice_and_walker(sets)
    FITTED.error, FITTED.plain_error = fit_error(sets, is_plain=False), fit_error(sets, is_plain=True)
    fit_readers(list(read_readers(data / READERS)))
    fitted.FILE.write_text(json.dumps(asdict(FITTED), indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
