"""The ranking that a run uses: a commissioned one where it holds, and otherwise the default for its passes."""

from __future__ import annotations

from typing import Any

from uqseg.model.model import Model
from uqseg.options import Options
from uqseg.storage.json_file import parsing
from uqseg.uncertainty.method import get_method
from uqseg.uncertainty.ranking import Ranking

# By the first standard deviation that the run can measure. docs/uncertainty.md says how they were made.
_DEFAULTS = {
    "tta": Ranking(
        intercept=-0.1, weights={"tta": 11.6, "elongation": 1.58, "log_odds": -0.18, "size": -0.22, "burden": -0.28}
    ),
    "ensemble": Ranking(
        intercept=0.6, weights={"ensemble": 5.5, "elongation": 1.62, "log_odds": -0.25, "size": -0.19, "burden": -0.3}
    ),
}
_SINGLE_PASS = Ranking(intercept=1.85, weights={"elongation": 1.67, "log_odds": -0.33, "size": -0.24, "burden": -0.3})


def conditions_of(model: Model, options: Options) -> dict[str, Any]:
    """What a fit holds for."""
    return {
        "weights": sorted(model.sha256.values()),
        "mirror": bool(options.mirror and model.mirror_axes),
        "fast": options.fast,
        "lesion_labels": sorted(model.classes.lesion_labels),
        "gradients": [sorted(options.gradient_blocks or ()), options.gradient_target],
    }


def ranking_for(model: Model, options: Options, commissioned: dict[str, Any] | None) -> tuple[Ranking, list[str]]:
    """The ranking, and a note if a fit could not be used."""
    default = next((r for name, r in _DEFAULTS.items() if not get_method(name).obstacle(model, options)), _SINGLE_PASS)
    if commissioned is None:
        return default, []
    with parsing("The reference's ranking"):
        now, fit = conditions_of(model, options), Ranking.from_json(commissioned["fit"])
        differing = {name for name, value in now.items() if commissioned["conditions"][name] != value}
    if differing - {"gradients"}:
        return default, [
            "The reference's ranking was fitted with other folds, passes or labels, so the default is used."
        ]
    if differing:
        fit.normalisers.pop("local-gradients", None)
    return fit, []
