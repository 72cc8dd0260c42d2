"""Does uncertainty rise when the image gets worse? Lesions are followed from the good scan into the poor ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, stats

from uqseg.calibration import statistics
from uqseg.imaging.resample import resample
from uqseg.imaging.scan import Scan
from uqseg.lesions.regions import Regions
from uqseg.plain import Row

KINDS = ("noise", "speckle", "blur")
_DEFAULT_SIGMAS = {"speckle": (0.1, 0.3, 0.6), "blur": (0.5, 1.0, 2.0)}
_NOISE_SIGMAS = {"ct": (20.0, 45.0, 70.0), "pet": (0.5, 1.0, 2.0)}

Scores = dict[str, np.ndarray]


def default_sigmas(kind: str, scan: Scan) -> Sequence[float]:
    """Noise in HU or SUV, speckle as a share of the value, blur in voxels."""
    return _DEFAULT_SIGMAS.get(kind) or _NOISE_SIGMAS["pet" if scan.pet in scan.channels else "ct"]


def degraded(scan: Scan, kind: str, sigma: float, seed: int) -> Scan:
    """The PET if the model takes one, and otherwise the first channel (Schott 2025, eq. 9 and section 4.2.4)."""
    target = scan.pet if scan.pet is not None and scan.pet in scan.channels else scan.channels[0]
    values = target.array.astype(np.float32)
    if kind == "blur":
        values = ndimage.gaussian_filter(values, sigma)
    else:
        noise = sigma * np.random.default_rng(seed).standard_normal(values.shape, np.float32)
        values += noise * values if kind == "speckle" else noise
    return replace(scan, channels=tuple(replace(c, array=values) if c is target else c for c in scan.channels))


def follow(lesions: Regions, others: Regions, other_scores: Scores) -> Scores:
    """For each lesion, the score of the others that overlap it, weighted by volume; NaN if it is gone."""
    ids = lesions.values(resample(others.to_volume(), lesions.grid, order=0, fill=0)).astype(np.intp)
    lesion, other = np.unique(np.stack([lesions.owners, ids - 1])[:, ids > 0], axis=1)
    volume = np.bincount(lesion, others.volumes_ml[other], len(lesions))
    with np.errstate(invalid="ignore"):
        return {
            name: np.bincount(lesion, (others.volumes_ml * scores)[other], len(lesions)) / volume
            for name, scores in other_scores.items()
        }


@dataclass(frozen=True, eq=False)
class Tracks:
    """One scan's lesions: their scores as they were, and under each step of one kind of degradation."""

    patient: str
    good: Scores
    poor: list[Scores]


def response(kind: str, steps: Sequence[float | str], scans: Sequence[Tracks]) -> list[Row]:
    """Table 8 and eq. 22, over the lesions that last through every step."""
    patients = np.repeat([scan.patient for scan in scans], [len(scan.good["size"]) for scan in scans])
    rows = []
    for name in scans[0].good:
        good = np.concatenate([scan.good[name] for scan in scans])
        poor = np.concatenate([[step[name] for step in scan.poor] for scan in scans], 1)
        lasting = np.isfinite(poor).all(0)
        before, who = good[lasting], patients[lasting]
        for step, after in zip(steps, poor[:, lasting], strict=True):
            is_poor, change = np.repeat([False, True], len(before)), 100 * (after - before) / np.abs(before).clip(1e-12)
            rows.append(
                {"degradation": kind, "step": step, "measure": name, "lesions": len(before)}
                | statistics.detection(np.tile(who, 2), is_poor, np.concatenate([before, after]))
                | statistics.with_interval({"percent_change": statistics.median}, who, change)
                | {"p": float(stats.wilcoxon(after, before).pvalue) if (after != before).any() else np.nan}
            )
    return rows
