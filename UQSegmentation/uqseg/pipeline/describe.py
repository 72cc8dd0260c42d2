"""From a prediction to a result's lesions, totals and maps."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from uqseg.findings.intervals import totals_of
from uqseg.findings.kinds import MapName
from uqseg.findings.lesion import Bounds, Candidate, Lesion, Measurements, records_of, uid_of
from uqseg.findings.result import Result
from uqseg.findings.study import Study
from uqseg.findings.totals import Totals
from uqseg.imaging.outline import Outline
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.lesions.bounds import lesion_bounds
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions
from uqseg.uncertainty.assess import Assessment, assess
from uqseg.uncertainty.method import Evidence
from uqseg.uncertainty.support import SURE


def with_findings(empty: Result, evidence: Evidence, scan: Scan) -> Result:
    """`empty` has the study, the check and the provenance."""
    evidence.progress("Measuring lesions", 0)
    assessment = assess(evidence)
    lesions, candidates = _lesions(evidence, assessment, empty.study), _candidates(evidence, empty.study)
    settings = Totals(
        partial=scan.partial,
        lesions_dropped=len(evidence.lesions) - len(lesions),
        interval_widening=evidence.ranking.widening,
        has_suv=empty.study.has_suv,
    )
    arrays = {
        MapName.LABELS: evidence.prediction.labels,
        MapName.UNCERTAINTY: assessment.voxel_map,
        MapName.PROBABILITY: _probability_percent(evidence),
        MapName.EXAMINED: None if scan.examined is None else scan.examined.view(np.uint8),
    }
    maps = {name: Volume(array, scan.grid) for name, array in arrays.items() if array is not None}
    return replace(
        empty,
        lesions=lesions,
        candidates=candidates,
        totals=totals_of(lesions, candidates, like=settings),
        scoring=assessment.scoring,
        maps={**maps, **empty.maps},
        tiles=evidence.prediction.tiles,
        notes=(*empty.notes, *evidence.notes),
    )


def _lesions(evidence: Evidence, assessment: Assessment, study: Study) -> tuple[Lesion, ...]:
    support, names = evidence.support, evidence.model.dataset.label_names
    sure = np.minimum(evidence.lesion_probabilities, support.lesion_votes) >= SURE
    bounds = records_of(Bounds, lesion_bounds(evidence.lesions, sure, support.rims, study.images.get("pet")))
    kept = evidence.lesions.select(evidence.kept)
    labels = [int(np.bincount(values).argmax()) for values in kept.split(kept.values(evidence.prediction.labels))]
    kinds = [f"lesion {label}" for label in labels]
    return tuple(
        Lesion(**region, label=label, class_name=names[label], trust=assessment.trust[at], bounds=bounds[at])
        for region, label, at in zip(_regions(kept, kinds, study), labels, np.flatnonzero(evidence.kept), strict=True)
    )


def _candidates(evidence: Evidence, study: Study) -> tuple[Candidate, ...]:
    support = evidence.support
    is_listed = support.near_misses.at_least(evidence.options.min_volume_ml)
    listed = support.near_misses.select(is_listed)
    regions = _regions(listed, ["candidate" for _ in listed], study)
    supports = support.near_miss_support[is_listed].tolist()
    return tuple(Candidate(**region, support=each) for region, each in zip(regions, supports, strict=True))


def _regions(regions: Regions, kinds: list[str], study: Study) -> list[dict[str, Any]]:
    """The fields that lesions and candidates share."""
    columns = measure_lesions(regions, ct=study.images.get("ct"), pet=study.images.get("pet"))
    described = zip(map(Outline.of, regions), records_of(Measurements, columns), kinds, strict=True)
    return [
        {"id": number, "uid": uid_of(study.digest, kind, outline.digest), "outline": outline, "measurements": measured}
        for number, (outline, measured, kind) in enumerate(described, 1)
    ]


def _probability_percent(evidence: Evidence) -> np.ndarray:
    probability = evidence.prediction.probability
    percent = np.empty(probability.shape, np.uint8)
    for out, layer in zip(percent, probability, strict=True):
        out[:] = np.rint(100 * layer)
    return percent
