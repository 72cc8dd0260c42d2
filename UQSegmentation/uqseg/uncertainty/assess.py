"""Run the methods that apply, and put their scores in the result's terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.model.model import Model
from uqseg.options import Options, check_choice
from uqseg.uncertainty.method import Evidence, get_method
from uqseg.uncertainty.methods import METHOD_NAMES
from uqseg.uncertainty.reasons import reasons


@dataclass(frozen=True, eq=False)
class Assessment:
    columns: dict[str, np.ndarray]
    summary: dict[str, Any]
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
    names = methods_to_run(evidence.model, evidence.options)
    for name in names:
        if name != chosen:
            evidence.scores(name)
    voxel_map = evidence.voxel_map(chosen)  # last, so that only one map is in memory at a time
    levels = ranking.levels(evidence.scores("combined"))
    columns = {
        "uncertainty": evidence.uncertainty(chosen) / ranking.normalisers.get(chosen, 1),
        "level": levels,
        "reason": reasons(evidence, levels),
    }
    measures = {}
    for name in names:
        method, column = get_method(name), name.replace("-", "_")
        columns[column] = evidence.scores(name)
        scale = method.scale
        if method.unbounded and name in ranking.normalisers:
            scale = (0.0, 2 * ranking.normalisers[name])
        measures[name] = {
            "title": method.title,
            "column": column,
            "scale": scale,
            "scan_score": evidence.scan_score(name),
        }
        if method.voxel_map:
            measures[name]["map_top"] = method.map_ceiling if method.lesion_scores else scale[1]
    summary = {
        "method": chosen,
        "scan_uncertainty": measures[chosen]["scan_score"],
        "measures": measures,
        "ranking": {"check_from": ranking.check_from, "doubtful_from": ranking.doubtful_from, "fitted": ranking.fitted},
    }
    return Assessment(columns, summary, voxel_map)
