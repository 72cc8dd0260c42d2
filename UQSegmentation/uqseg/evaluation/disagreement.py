"""Whether the voxel maps are high where several readers disagree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.calibration import statistics
from uqseg.errors import InputError
from uqseg.imaging.resample import bounding_box
from uqseg.plain import Row
from uqseg.uncertainty.method import Evidence, get_method

_MARGIN_MM = 2.0
_BASELINE = "nearness to the model's outline"


@dataclass(frozen=True)
class Disagreement:
    """For one scan: the `share` of the drawn voxels that not all readers drew, and by map its `aucs` and `amounts`."""

    patient: str
    share: float
    aucs: dict[str, float]
    amounts: dict[str, float]

    @classmethod
    def of(cls, patient: str, evidence: Evidence, readers: np.ndarray) -> Disagreement | None:
        """Bit k of `readers` is reader k. Only voxels within 2 mm of a drawing count, as the rest are easy."""
        if readers.min() < 0 or (readers % 1).any():
            raise InputError("Its readers' file must hold whole numbers, with one bit for each reader.")
        drawn, spacing_mm = bounding_box(readers), evidence.lesions.grid.spacing_mm
        if drawn is None:
            return None
        margins = np.ceil(_MARGIN_MM / spacing_mm).astype(int)
        box = tuple(slice(max(0, side.start - by), side.stop + by) for side, by in zip(drawn, margins, strict=True))
        bits = readers[box].astype(np.int64)
        is_near = ndimage.distance_transform_edt(bits == 0, spacing_mm) <= _MARGIN_MM
        is_disputed = ((bits > 0) & (bits != np.bitwise_or.reduce(bits, None)))[is_near]
        mask = evidence.classes.is_lesion(evidence.prediction.labels[box])
        maps = {
            name: voxels[box][is_near]
            for name in evidence.methods
            if not get_method(name).lesion_scores and (voxels := evidence.voxel_map(name)) is not None
        }
        apart_mm = np.sum([ndimage.distance_transform_edt(side, spacing_mm) for side in (mask, ~mask)], 0)
        maps[_BASELINE] = np.exp(-apart_mm[is_near]) * mask.any()
        aucs = {name: statistics.auc(is_disputed, values) for name, values in maps.items()}
        amounts = {name: values.sum() / mask.sum() if mask.any() else np.nan for name, values in maps.items()}
        return cls(patient, is_disputed.sum() / (bits > 0).sum(), aucs, amounts)


def reader_disagreement(scans: Sequence[Disagreement]) -> list[Row]:
    """`auc` is the scans' mean, of disputed voxels against agreed ones. `spearman` is over scans, of the amounts."""
    patients, shares = [scan.patient for scan in scans], np.array([scan.share for scan in scans])
    return [
        {"measure": name, "scans": len(scans)}
        | statistics.with_interval({"auc": statistics.mean}, patients, np.array([scan.aucs[name] for scan in scans]))
        | statistics.with_interval(
            {"spearman": statistics.spearman}, patients, np.array([scan.amounts[name] for scan in scans]), shares
        )
        for name in scans[0].aucs
    ]
