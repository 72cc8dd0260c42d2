"""What good scans look like to one fold, and how unusual a good scan can be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import stdtrit

from uqseg.model.model import Fold
from uqseg.model.resize import axis_matrix
from uqseg.ood.measure import Arrays, Measure
from uqseg.ood.voxels import fit_classes
from uqseg.progress import Progress, silent

NOMINAL_FALSE_ALARMS = 0.005
_PEERS, _ALIKE_FACTOR = 20, 1.5
_THICK_COPIES = ((1.6, 3), (3.2, 0))  # times the network's slice spacing, and the spline that nnU-Net would use


@dataclass(frozen=True, eq=False)
class Baseline:
    """`scores` has one for each patient, in rising order, each from a fit that left that patient out.

    `sizes` has the size of each one's scan, in the network's voxels. A reference from release 0.1 lacks them.
    """

    state: Arrays
    classes: Arrays
    scores: np.ndarray
    threshold: float
    sizes: np.ndarray | None = None

    def for_size(self, voxels: int) -> Baseline:
        """With the patients whose scans are nearest in size, since a crop's score varies far more than a body's."""
        if self.sizes is None or len(self.scores) <= _PEERS:
            return self
        distances = np.abs(np.log(self.sizes / voxels))
        scores = self.scores[distances <= max(np.sort(distances)[_PEERS - 1], np.log(_ALIKE_FACTOR))]
        return replace(self, scores=scores, threshold=_limit(scores), sizes=None)


@dataclass(frozen=True, eq=False)
class GoodScan:
    """The scan's own description comes first, then those of its thick copies."""

    descriptions: list[Arrays]
    voxels: int

    @classmethod
    def of(cls, fold: Fold, measure: Measure, image: torch.Tensor) -> GoodScan:
        descriptions = [measure.describe(fold, image)]
        if measure.thick_copies and fold.model.plans.rank == 3:
            descriptions += [measure.describe(fold, _thickened(image, *copy)) for copy in _THICK_COPIES]
        return cls(descriptions, image[0].numel())


def fit_state(measure: Measure, scans: Sequence[GoodScan], patients: np.ndarray) -> Arrays:
    counts = np.array([len(scan.descriptions) for scan in scans])
    descriptions = [description for scan in scans for description in scan.descriptions]
    return measure.fit(descriptions, np.repeat(patient_weights(patients) / counts, counts))


def fit_baseline(
    fold: Fold,
    measure: Measure,
    scans: Sequence[GoodScan],
    class_sums: Sequence[np.ndarray],
    patients: np.ndarray,
    progress: Progress = silent,
) -> Baseline:
    """A scan that built the reference looks more familiar than a new one, so the limit comes from left-out scores."""
    scores, sizes, everyone = [], [], np.unique(patients)
    for number, patient in enumerate(everyone):
        progress("Setting the threshold", number / len(everyone))
        others = np.flatnonzero(patients != patient).tolist()
        state = fit_state(measure, [scans[n] for n in others], patients[others])
        own = np.flatnonzero(patients == patient).tolist()
        scores.append(np.mean([measure.score(fold, state, scans[n].descriptions[0]) for n in own]))
        sizes.append(np.mean([scans[n].voxels for n in own]))
    classes, order = fit_classes(class_sums, patient_weights(patients)), np.argsort(scores)
    rising = np.take(scores, order)
    return Baseline(fit_state(measure, scans, patients), classes, rising, _limit(rising), np.take(sizes, order))


def _limit(scores: np.ndarray) -> float:
    """The upper prediction limit of a log-normal fitted to them, and never below the highest of them."""
    logs, count = np.log(np.maximum(scores, 1e-12)), len(scores)
    margin = stdtrit(count - 1, 1 - NOMINAL_FALSE_ALARMS) * logs.std(ddof=1) * np.sqrt(1 + 1 / count)
    return max(float(np.exp(logs.mean() + margin)), float(scores.max()))


def patient_weights(patients: np.ndarray) -> np.ndarray:
    """The scans of one patient count as one."""
    _, inverse, counts = np.unique(patients, return_inverse=True, return_counts=True)
    return 1 / counts[inverse] / len(counts)


def _thickened(image: torch.Tensor, factor: float, order: int) -> torch.Tensor:
    """Slice thickness is in the header and has a check of its own; it should not read as damage to the image."""
    slices, fewer = image.shape[1], max(1, round(image.shape[1] / factor))
    down, up = axis_matrix(slices, fewer, 1), axis_matrix(fewer, slices, order)
    return ((up @ down) @ image.flatten(2)).view(image.shape)
