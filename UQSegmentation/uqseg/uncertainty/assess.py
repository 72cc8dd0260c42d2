"""Run the methods that apply, and put their scores in a result's terms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from uqseg.errors import InputError
from uqseg.findings.lesion import Trust, column_of, number_or_none
from uqseg.findings.scoring import MethodRecord, Scoring, Thresholds
from uqseg.model.model import Model
from uqseg.options import Options, check_choice
from uqseg.uncertainty.features import features, weakest_points_lps
from uqseg.uncertainty.method import Evidence, get_method
from uqseg.uncertainty.methods import METHOD_NAMES
from uqseg.uncertainty.reasons import reason


@dataclass(frozen=True, eq=False)
class Assessment:
    """`trust` has one entry for each of the evidence's lesions."""

    trust: list[Trust]
    scoring: Scoring
    voxel_map: np.ndarray | None


def methods_to_run(model: Model, options: Options) -> list[str]:
    """Those asked for and those that come free. A method that would be zero everywhere is refused, not run."""
    for name in (options.method, *options.also):
        check_choice("method", name, METHOD_NAMES)
    names = []
    for name in METHOD_NAMES:
        method, asked = get_method(name), name in (options.method, *options.also)
        obstacle = method.obstacle(model, options)
        if asked and obstacle:
            raise InputError(f"The method {name} cannot be used, because {obstacle}; choose combined or entropy.")
        if (asked or method.free) and not obstacle:
            names.append(name)
    return names


def assess(evidence: Evidence) -> Assessment:
    chosen, ranking = evidence.options.method, evidence.ranking
    names = evidence.methods
    for name in names:
        if name != chosen:
            evidence.scores(name)
    voxel_map = evidence.voxel_map(chosen)  # last, so that only one map is in memory at a time
    uncertainty = evidence.uncertainty(chosen) / ranking.normalisers.get(chosen, 1)
    scores = {name: evidence.scores(name) for name in names}
    found, trust = features(evidence), []
    predicted, weakest_ras = ranking.predict(found), (weakest_points_lps(evidence) * (-1, -1, 1)).tolist()
    for at, (doubt, dice) in enumerate(zip(predicted.doubt.tolist(), predicted.dice.tolist(), strict=True)):
        own, (level, concern) = (
            {name: float(values[at]) for name, values in found.items()},
            ranking.verdict(doubt, dice),
        )
        trust.append(
            Trust(
                level=level,
                reason=reason(ranking, own, doubt, dice),
                uncertainty=number_or_none(uncertainty[at]),
                scores={name: number_or_none(scores[name][at]) for name in names},
                concern=concern,
                expected_dice=dice,
                chance_real=ranking.chance_real(doubt),
                weakest_ras_mm=tuple(weakest_ras[at]),
                features=own,
            )
        )
    thresholds = Thresholds(ranking.check_from, ranking.doubtful_from, ranking.fitted)
    return Assessment(trust, Scoring(chosen, {name: _record(evidence, name) for name in names}, thresholds), voxel_map)


def _record(evidence: Evidence, name: str) -> MethodRecord:
    method, normalisers = get_method(name), evidence.ranking.normalisers
    scale = (0.0, 2 * normalisers[name]) if method.unbounded and name in normalisers else method.scale
    map_top = None
    if method.voxel_map:
        map_top = method.map_ceiling if method.lesion_scores else scale[1]
    return MethodRecord(method.title, column_of(name), scale, evidence.scan_score(name), map_top)
