"""Decide whether a scan's prediction may be shown."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from uqseg.model.model import Fold, Model
from uqseg.model.prepare import Prepared
from uqseg.ood.baseline import NOMINAL_FALSE_ALARMS
from uqseg.ood.measure import get_measure
from uqseg.ood.reference import Reference
from uqseg.ood.voxels import ood_map
from uqseg.progress import Progress


@dataclass(frozen=True, eq=False)
class Verdict:
    """`summary` is the `ood` entry of `result.json`."""

    summary: dict[str, Any]
    strangeness: np.ndarray | None = None

    @property
    def flagged(self) -> bool:
        return self.summary["status"] == "flagged"


def without_reference(spacing_problem: str | None) -> Verdict:
    if spacing_problem:
        return Verdict({"status": "flagged", "score": None, "reason": spacing_problem})
    reason = "This model has no reference of good scans, so the scan was not compared with any; see uqseg commission."
    return Verdict({"status": "not-checked", "score": None, "reason": reason})


def check_scan(
    model: Model, reference: Reference, prepared: Prepared, spacing_problem: str | None, progress: Progress
) -> Verdict:
    """Through the first fold in use. The map is made only for a scan that is flagged."""
    progress("Checking the scan", 0)
    fold, measure = Fold(model, model.networks[0]), get_measure(reference.measure)
    baseline = reference.baselines[next(iter(model.sha256.values()))]
    score = measure.score(fold, baseline.state, measure.describe(fold, prepared.image))
    patients, below = len(baseline.scores), int((baseline.scores < score).sum())
    place = f"all {patients}" if below == patients else f"{below} of the {patients}"
    strange = not score <= baseline.threshold
    comparison = (
        f"it is more unusual than {place} reference patients (score {score:.3g}, limit {baseline.threshold:.3g})."
    )
    if strange:
        reason = f"Its image quality, anatomy, contrast or tracer is unlike the scans this model knows: {comparison}"
    else:
        reason = f"The scan is like those this model knows: {comparison}"
    flagged = strange or spacing_problem is not None
    summary = {
        "status": "flagged" if flagged else "in-distribution",
        "score": score,
        "reason": " ".join(filter(None, [spacing_problem, reason if strange or not flagged else None])),
        "measure": reference.measure,
        "threshold": baseline.threshold,
        "reference_id": reference.id,
        "reference_patients": patients,
        "stranger_than": below,
        "reference_scores": baseline.scores.tolist(),
        "false_alarm_rate": {"nominal": NOMINAL_FALSE_ALARMS, "at_most": 1 / (patients + 1)},
    }
    return Verdict(summary, ood_map(fold, baseline.classes, prepared, progress) if flagged else None)
