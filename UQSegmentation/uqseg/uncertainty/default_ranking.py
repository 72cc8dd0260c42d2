"""The ranking that a run uses: a commissioned one where it holds, and otherwise the default for its passes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uqseg.findings.provenance import Provenance
from uqseg.plain import from_plain, to_plain
from uqseg.storage.json_file import parsing, read_json
from uqseg.uncertainty.ranking import Linear, Ranking

DEFAULTS_FILE = Path(__file__).with_name("defaults.json")
_MIDDLE_BURDEN = 7.25


@dataclass(frozen=True)
class Defaults:
    """What `scripts/fit_trust.py` writes.

    `rankings` are by the first standard deviation that a run can measure. `missed` scores a near miss, which is
    listed from `listed_from`. An outline that a reader would leave alone has, on average, `accepted_dice`, and is as
    likely to be off by one of `accepted_errors` as by another, in units of its default scale.
    """

    rankings: Mapping[str, Ranking]
    missed: Linear
    listed_from: float
    accepted_dice: float
    accepted_errors: tuple[float, ...]

    def ranking(self, features: Collection[str]) -> Ranking:
        return self.rankings[next((name for name in ("tta", "ensemble") if name in features), "single")]


DEFAULTS = from_plain(Defaults, read_json(DEFAULTS_FILE))


@dataclass(frozen=True)
class Conditions:
    """What a fit holds for. `gradients` matters only to the normaliser of Local Gradients."""

    weights: tuple[str, ...]
    mirror: bool
    fast: bool
    lesion_labels: tuple[int, ...]
    gradients: Any

    @classmethod
    def of(cls, made: Provenance) -> Conditions:
        model, options = made.model, made.options
        return cls(
            weights=tuple(sorted(model.weights_sha256.values())),
            mirror=bool(options["mirror"] and model.mirror_axes),
            fast=options["fast"],
            lesion_labels=tuple(sorted(model.lesion_labels)),
            gradients=[sorted(options["gradient_blocks"] or ()), options["gradient_target"]],
        )

    @property
    def passes(self) -> Conditions:
        return replace(self, gradients=None)

    @property
    def default(self) -> Ranking:
        usable = {"tta": self.mirror, "ensemble": len(set(self.weights)) > 1}
        return DEFAULTS.ranking([name for name, is_usable in usable.items() if is_usable])


def ranking_for(now: Conditions, commissioned: Mapping[str, Any] | None) -> tuple[Ranking, list[str]]:
    """The ranking, and a note if a fit could not be used."""
    if commissioned is None:
        return now.default, []
    with parsing("The reference's ranking"):
        then, plain = from_plain(Conditions, commissioned["conditions"]), commissioned["fit"]
        fit = from_plain(Ranking, plain if "false" in plain else _from_version_1(plain, then.default))
    if then.passes != now.passes:
        note = "The reference's ranking was fitted with other folds, passes or labels, so the default is used."
        return now.default, [note]
    if then.gradients != now.gradients:
        fit = replace(fit, normalisers={n: value for n, value in fit.normalisers.items() if n != "local-gradients"})
    return fit, []


def _from_version_1(plain: Mapping[str, Any], default: Ranking) -> dict[str, Any]:
    """Its doubt leant on the scan's other lesions, which are now taken as average. Its intervals were not conformal."""
    weights = dict(plain["weights"])
    intercept = plain["intercept"] + _MIDDLE_BURDEN * weights.pop("burden", 0)
    fitted = [part for part in plain["fitted"] if part != "intervals"]
    return {**to_plain(default), **plain, "false": {"intercept": intercept, "weights": weights}, "fitted": fitted}
