"""Decide whether a scan's prediction may be shown."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from uqseg.findings.scan_check import REFERENCE, Check, ScanCheck
from uqseg.imaging.scan import Scan
from uqseg.model.model import Fold, Model
from uqseg.model.prepare import Prepared
from uqseg.ood.baseline import NOMINAL_FALSE_ALARMS
from uqseg.ood.measure import get_measure
from uqseg.ood.own_checks import own_checks
from uqseg.ood.protocol import check_tracer
from uqseg.ood.reference import Reference
from uqseg.ood.training_record import check_extent
from uqseg.ood.voxels import ood_map
from uqseg.progress import Progress

NO_COMPARISON = Check.not_run(REFERENCE, "No good scans have been learnt for this model; see uqseg commission.")


def checks_of_the_scan(scan: Scan, model: Model, *, registered: bool) -> Iterator[Check]:
    """Those that need neither a reference nor the network."""
    tracer = (
        [check_tracer(scan.pet.acquisition, model.settings.tracers)] if scan.pet and scan.pet in scan.channels else []
    )
    yield from own_checks(
        scan, registered=registered, tracer=tracer, is_fed_as_suv=bool(tracer) and model.pet_units == "suv"
    )
    if not model.settings.crop_to:
        yield check_extent(scan, model)


def compare_with_reference(
    model: Model, reference: Reference, prepared: Prepared, progress: Progress
) -> tuple[ScanCheck, np.ndarray | None]:
    """Through the first fold in use. With the map of where it is unusual, if it is flagged."""
    progress("Checking the scan", 0)
    fold, measure = Fold(model, model.networks[0]), get_measure(reference.measure)
    baseline = reference.baselines[next(iter(model.sha256.values()))].for_size(prepared.image[0].numel())
    score = measure.score(fold, baseline.state, measure.describe(fold, prepared.image))
    patients, below = len(baseline.scores), int((baseline.scores < score).sum())
    figures = f"(score {score:.3g}, limit {baseline.threshold:.3g})"
    is_unusual = not score <= baseline.threshold
    if is_unusual:
        check = Check.failed(
            REFERENCE,
            "Its image quality, anatomy, contrast or tracer is unlike the scans this model knows: it is more unusual "
            f"than all {patients} reference patients {figures}. Use a model that was made for such scans.",
        )
    elif below == patients:
        check = Check.passed(REFERENCE, f"It is borderline: beyond all {patients} reference patients {figures}.")
    else:
        check = Check.passed(REFERENCE, f"It lies within the range of the {patients} reference patients {figures}.")
    compared = ScanCheck.of(
        [check],
        score=score,
        measure=reference.measure,
        threshold=baseline.threshold,
        reference_id=reference.id,
        reference_patients=patients,
        stranger_than=below,
        reference_scores=tuple(baseline.scores.tolist()),
        false_alarm_rate={"nominal": NOMINAL_FALSE_ALARMS, "at_most": 1 / (patients + 1)},
    )
    return compared, ood_map(fold, baseline.classes, prepared, progress) if is_unusual else None
