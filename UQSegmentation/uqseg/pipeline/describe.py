"""From a prediction to a result's lesions, totals and maps."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from uqseg.findings.intervals import bounds_of, totals_of
from uqseg.findings.kinds import IntervalBasis, MapName
from uqseg.findings.lesion import Alternatives, Candidate, Lesion, Measurements, records_of, uid_of
from uqseg.findings.result import Result
from uqseg.findings.study import Study
from uqseg.findings.totals import Totals
from uqseg.imaging.outline import Outline
from uqseg.imaging.resample import sample
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions
from uqseg.uncertainty.assess import Assessment, assess
from uqseg.uncertainty.features import features
from uqseg.uncertainty.method import Evidence
from uqseg.uncertainty.near_misses import NearMisses


def with_findings(empty: Result, evidence: Evidence, scan: Scan) -> Result:
    """`empty` has the study, the check and the provenance."""
    evidence.progress("Measuring lesions", 0)
    assessment, settings = assess(evidence), _settings(evidence, scan, empty.study)
    lesions, candidates = _lesions(evidence, assessment, empty.study, settings), _candidates(evidence, empty.study)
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
        totals=totals_of(lesions, like=settings),
        scoring=assessment.scoring,
        maps={**maps, **empty.maps},
        tiles=evidence.prediction.tiles,
        notes=(*empty.notes, *evidence.notes),
    )


def _settings(evidence: Evidence, scan: Scan, study: Study) -> Totals:
    """All of the totals that does not depend on the lesions."""
    basis = IntervalBasis.THRESHOLDS if evidence.prediction.members is None else IntervalBasis.MEMBERS
    dropped = int((~evidence.kept).sum())
    settings = Totals(partial=scan.partial, lesions_dropped=dropped, interval_basis=basis, has_suv=study.has_suv)
    fit = evidence.ranking.intervals
    return fit.applied_to(settings) if fit else settings


def _lesions(evidence: Evidence, assessment: Assessment, study: Study, settings: Totals) -> tuple[Lesion, ...]:
    names, kept = evidence.model.dataset.label_names, evidence.lesions.select(evidence.kept)
    labels = [int(np.bincount(values).argmax()) for values in kept.split(kept.values(evidence.prediction.labels))]
    regions, places = _regions(kept, [f"lesion {label}" for label in labels], study), np.flatnonzero(evidence.kept)
    if fit := evidence.ranking.intervals:
        predicted = evidence.ranking.predict({name: values[places] for name, values in features(evidence).items()})
        alternatives = predicted.alternatives([region["measurements"] for region in regions], fit.lesions)
    else:
        alternatives = _by_members(evidence, study, places)
    lesions = (
        Lesion(**region, label=label, class_name=names[label], trust=assessment.trust[at], alternatives=others)
        for region, label, at, others in zip(regions, labels, places, alternatives, strict=True)
    )
    return tuple(replace(lesion, bounds=bounds_of(lesion, settings)) for lesion in lesions)


def _by_members(evidence: Evidence, study: Study, places: np.ndarray) -> list[Alternatives]:
    outlines, grid = evidence.member_outlines, study.grid
    volumes = (outlines.sums(1.0)[places] * grid.voxel_ml).tolist()
    if not study.has_suv:
        return [Alternatives(tuple(each)) for each in volumes]
    uptake = sample(study.images["pet"], grid.to_lps(outlines.regions.indices)).clip(0)
    tlgs = (outlines.sums(uptake)[places] * grid.voxel_ml).tolist()
    return [Alternatives(tuple(each), tuple(tlg)) for each, tlg in zip(volumes, tlgs, strict=True)]


def _candidates(evidence: Evidence, study: Study) -> tuple[Candidate, ...]:
    near = NearMisses.of(evidence)
    places = near.listed()
    places = places[near.regions.at_least(evidence.options.min_volume_ml)[places]]
    regions = _regions(near.regions.select(places), ["candidate" for _ in places], study)
    supports = near.support[places].tolist()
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
