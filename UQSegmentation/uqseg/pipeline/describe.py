"""From a prediction to a result's lesions, totals and maps."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from uqseg.findings.kinds import IntervalBasis, MapName
from uqseg.findings.lesion import Alternatives, Candidate, Lesion
from uqseg.findings.result import Result
from uqseg.findings.study import Study
from uqseg.findings.totals import Totals
from uqseg.imaging.resample import sample
from uqseg.imaging.scan import Scan
from uqseg.pipeline.assemble import candidates_of, completed, described
from uqseg.uncertainty.assess import Assessment, assess
from uqseg.uncertainty.features import features
from uqseg.uncertainty.method import Evidence
from uqseg.uncertainty.near_misses import NearMisses


def with_findings(empty: Result, evidence: Evidence, scan: Scan) -> Result:
    """`empty` has the study, the check and the provenance."""
    evidence.progress("Measuring lesions", 0)
    assessment, study = assess(evidence), empty.study
    arrays = {
        MapName.LABELS: evidence.prediction.labels,
        MapName.UNCERTAINTY: assessment.voxel_map,
        MapName.PROBABILITY: _probability_percent(evidence),
    }
    result = completed(
        empty, scan, _lesions(evidence, assessment, study), _settings(evidence), assessment.scoring, arrays
    )
    candidates, notes = _candidates(evidence, study), (*empty.notes, *evidence.notes)
    return replace(result, candidates=candidates, tiles=evidence.prediction.tiles, notes=notes)


def _settings(evidence: Evidence) -> Totals:
    basis = IntervalBasis.THRESHOLDS if evidence.prediction.members is None else IntervalBasis.MEMBERS
    settings, fit = (
        Totals(lesions_dropped=int((~evidence.kept).sum()), interval_basis=basis),
        evidence.ranking.intervals,
    )
    return fit.applied_to(settings) if fit else settings


def _lesions(evidence: Evidence, assessment: Assessment, study: Study) -> list[Lesion]:
    names, kept = evidence.label_names, evidence.lesions.select(evidence.kept)
    labels = [int(np.bincount(values).argmax()) for values in kept.split(kept.values(evidence.prediction.labels))]
    regions, places = described(kept, [f"lesion {label}" for label in labels], study), np.flatnonzero(evidence.kept)
    if fit := evidence.ranking.intervals:
        predicted = evidence.ranking.predict({name: values[places] for name, values in features(evidence).items()})
        alternatives = predicted.alternatives([region["measurements"] for region in regions], fit.lesions)
    else:
        alternatives = _by_members(evidence, study, places)
    return [
        Lesion(**region, label=label, class_name=names[label], trust=assessment.trust[at], alternatives=others)
        for region, label, at, others in zip(regions, labels, places, alternatives, strict=True)
    ]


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
    places = near.listed(all_backed=evidence.lists_all)
    places = places[near.regions.at_least(evidence.options.min_volume_ml)[places]]
    return candidates_of(near.regions.select(places), near.support[places], study)


def _probability_percent(evidence: Evidence) -> np.ndarray:
    probability = evidence.prediction.probability
    percent = np.empty(probability.shape, np.uint8)
    for out, layer in zip(percent, probability, strict=True):
        out[:] = np.rint(100 * layer)
    return percent
