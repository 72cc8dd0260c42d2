"""What one scan teaches the ranking: each lesion's features, and what labels or a reader made of it. No image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uqseg.findings.intervals import sums_of
from uqseg.findings.kinds import Origin
from uqseg.findings.lesion import Measurements
from uqseg.findings.result import Result
from uqseg.findings.review import Review
from uqseg.lesions.regions import Regions
from uqseg.uncertainty.default_ranking import Conditions


@dataclass(frozen=True)
class Verdict:
    """The truth where a lesion lies: nothing, if it is false. It is not `is_exact` if a reader only accepted it."""

    dice: float = 0.0
    volume_ml: float = 0.0
    tlg: float | None = None
    is_exact: bool = True

    @property
    def is_false(self) -> bool:
        return not self.volume_ml


@dataclass(frozen=True)
class Example:
    """One of the model's lesions. It has no `verdict` if nobody has looked at it."""

    features: Mapping[str, float]
    measurements: Measurements
    verdict: Verdict | None


@dataclass(frozen=True)
class Lesson:
    """`truth` has the true totals by name, and is None unless the whole scan was labelled or reviewed."""

    patient: str
    conditions: Conditions
    has_suv: bool
    examples: tuple[Example, ...]
    truth: Mapping[str, float | None] | None

    @classmethod
    def of_labels(cls, patient: str, result: Result, truth: Regions, measured: Sequence[Measurements]) -> Lesson:
        """`measured` has one entry for each region of `truth`."""
        assert result.totals is not None
        found = Regions.listed(result.grid, [lesion.voxels for lesion in result.lesions])
        examples = tuple(
            Example(lesion.trust.features, lesion.measurements, verdict)
            for lesion, verdict in zip(result.lesions, verdicts_on(found, truth, measured), strict=True)
        )
        totals = sums_of(measured, like=result.totals)
        true_totals = {name: totals[name] for name in result.totals.intervals}
        return cls(patient, Conditions.of(result.provenance), result.study.has_suv, examples, true_totals)

    @classmethod
    def of_review(cls, patient: str, review: Review) -> Lesson | None:
        """None unless it is a single model's, with features, of a scan that passed, and somebody has worked on it."""
        computed, reviewed = review.computed, review.result
        if computed.provenance.model.origin is not Origin.NETWORK:
            return None
        if computed.flagged or not reviewed.readers or not all(lesion.trust.features for lesion in computed.lesions):
            return None
        truth = Regions.listed(computed.grid, [lesion.voxels for lesion in reviewed.counted])
        whole = cls.of_labels(patient, computed, truth, [lesion.measurements for lesion in reviewed.counted])
        now, examples = {lesion.uid: lesion for lesion in reviewed.lesions}, []
        for example, lesion in zip(whole.examples, (now[each.uid] for each in computed.lesions), strict=True):
            verdict = example.verdict
            if lesion.another_look or not (lesion.decision or lesion.edited):
                verdict = None
            elif verdict and lesion.counts and not lesion.edited:
                verdict = replace(verdict, is_exact=False)
            examples.append(replace(example, verdict=verdict))
        is_whole = all(example.verdict for example in examples)
        return replace(whole, examples=tuple(examples), truth=whole.truth if is_whole else None)


def verdicts_on(found: Regions, truth: Regions, measured: Sequence[Measurements]) -> list[Verdict]:
    """Dice is against all the true lesions that one touches. Their volume is shared out by the overlaps."""
    places, true_places = (np.ravel_multi_index(tuple(part.indices.T), part.grid.shape) for part in (found, truth))
    _, rows, true_rows = np.intersect1d(places, true_places, return_indices=True)
    pairs = np.stack([found.owners[rows], truth.owners[true_rows]])
    (owners, true_owners), overlaps = np.unique(pairs, axis=1, return_counts=True)
    shares = overlaps / np.bincount(true_owners, overlaps)[true_owners]

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, len(found))

    dice = 2 * summed(overlaps) / (found.sizes + summed(truth.sizes[true_owners]))
    volumes = summed(shares * truth.volumes_ml[true_owners])
    tlgs = summed(shares * np.array([each.tlg or 0 for each in measured])[true_owners])
    rows = np.stack([dice, volumes, tlgs], 1).tolist()
    return [Verdict(overlap, volume, tlg or None) for overlap, volume, tlg in rows]
