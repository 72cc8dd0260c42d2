"""Decide whether a scan's prediction may be shown."""

from __future__ import annotations

import numpy as np

from uqseg.findings.kinds import CheckStatus
from uqseg.findings.scan_check import ScanCheck
from uqseg.model.model import Fold, Model
from uqseg.model.prepare import Prepared
from uqseg.ood.baseline import NOMINAL_FALSE_ALARMS
from uqseg.ood.measure import get_measure
from uqseg.ood.reference import Reference
from uqseg.ood.voxels import ood_map
from uqseg.progress import Progress


def without_reference(spacing_problem: str | None) -> ScanCheck:
    if spacing_problem:
        return ScanCheck(CheckStatus.FLAGGED, spacing_problem)
    reason = "This model has no reference of good scans, so the scan was not compared with any; see uqseg commission."
    return ScanCheck(CheckStatus.NOT_CHECKED, reason)


def check_scan(
    model: Model, reference: Reference, prepared: Prepared, spacing_problem: str | None, progress: Progress
) -> tuple[ScanCheck, np.ndarray | None]:
    """Through the first fold in use. With the map of where it is unusual, if it is flagged."""
    progress("Checking the scan", 0)
    fold, measure = Fold(model, model.networks[0]), get_measure(reference.measure)
    baseline = reference.baselines[next(iter(model.sha256.values()))]
    score = measure.score(fold, baseline.state, measure.describe(fold, prepared.image))
    patients, below = len(baseline.scores), int((baseline.scores < score).sum())
    place = f"all {patients}" if below == patients else f"{below} of the {patients}"
    is_unusual = not score <= baseline.threshold
    comparison = (
        f"it is more unusual than {place} reference patients (score {score:.3g}, limit {baseline.threshold:.3g})."
    )
    if is_unusual:
        reason = f"Its image quality, anatomy, contrast or tracer is unlike the scans this model knows: {comparison}"
    else:
        reason = f"The scan is like those this model knows: {comparison}"
    flagged = is_unusual or spacing_problem is not None
    check = ScanCheck(
        status=CheckStatus.FLAGGED if flagged else CheckStatus.IN_DISTRIBUTION,
        reason=" ".join(filter(None, [spacing_problem, reason if is_unusual or not flagged else None])),
        score=score,
        measure=reference.measure,
        threshold=baseline.threshold,
        reference_id=reference.id,
        reference_patients=patients,
        stranger_than=below,
        reference_scores=tuple(baseline.scores.tolist()),
        false_alarm_rate={"nominal": NOMINAL_FALSE_ALARMS, "at_most": 1 / (patients + 1)},
    )
    return check, ood_map(fold, baseline.classes, prepared, progress) if flagged else None
