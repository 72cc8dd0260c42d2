"""The patient's totals and their intervals.

Voxels do not err independently, so whole lesions are sampled: each is there or not, by its doubt, and its outline moves
between its sure core and its rim, mostly in step with the other lesions. A decision removes the doubt that it settles.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from uqseg.findings.lesion import Bounds, Candidate, Lesion, Measurements, number_or_none
from uqseg.findings.scoring import COMBINED
from uqseg.findings.totals import REAL_PER_SUPPORT, Totals

_SAMPLES = 1000
_SHARED_EXISTENCE, _SHARED_OUTLINE = 0.5, 0.8  # the correlation of each lesion with the scan as a whole
_BOUND_IN_SIGMAS = 1.645


def sums_of(lesions: Sequence[Measurements], *, like: Totals) -> Totals:
    """The totals without intervals. `like` gives all that does not depend on the lesions."""
    volume = float(_column(lesions, "volume_ml").sum())
    dmax = _dmax_mm(_centres(lesions), np.ones((1, len(lesions)), bool))[0] if len(lesions) > 1 else np.nan
    totals = replace(like, lesion_count=len(lesions), volume_ml=volume, dmax_mm=number_or_none(dmax), intervals={})
    if not like.has_suv:
        return totals
    tlg = _column(lesions, "tlg").sum()
    suv_mean = tlg / volume if volume else np.nan
    suv_max = _column(lesions, "suv_max").max() if lesions else np.nan
    return replace(totals, tlg=number_or_none(tlg), suv_mean=number_or_none(suv_mean), suv_max=number_or_none(suv_max))


def totals_of(lesions: Sequence[Lesion], candidates: Sequence[Candidate], *, like: Totals) -> Totals:
    """With central intervals, stretched if need be to hold the total itself."""
    counted = [lesion for lesion in lesions if lesion.counts]
    totals = sums_of([lesion.measurements for lesion in counted], like=like)
    samples = _samples(counted, [region for region in candidates if region.decision is None], like)
    intervals = {name: _interval(values, totals[name], like.interval_level) for name, values in samples.items()}
    return replace(totals, intervals=intervals)


def chance_of(region: Lesion | Candidate) -> float:
    """That it is a lesion."""
    if isinstance(region, Candidate):
        return REAL_PER_SUPPORT * (1.0 if region.support is None else region.support)
    if region.decision or region.edited:
        return 1.0
    return 1 - (region.trust.scores[COMBINED] or 0)


def _samples(lesions: Sequence[Lesion], candidates: Sequence[Candidate], like: Totals) -> dict[str, np.ndarray]:
    regions: list[Lesion | Candidate] = [*lesions, *candidates]
    measured = [region.measurements for region in regions]
    bounds = [lesion.bounds for lesion in lesions] + [Bounds() for _ in candidates]
    is_the_models = np.array([not lesion.edited for lesion in lesions] + [True for _ in candidates], np.float32)
    rng = np.random.default_rng(0)
    present = _correlated(rng, len(regions), _SHARED_EXISTENCE) < ndtri(np.array(list(map(chance_of, regions))))
    outline = _correlated(rng, len(regions), _SHARED_OUTLINE) / _BOUND_IN_SIGMAS
    scale = np.exp(like.interval_widening * rng.standard_normal((_SAMPLES, 1), np.float32) * is_the_models)

    def sampled(name: str, low: str, high: str, scale: np.ndarray) -> np.ndarray:
        value = _column(measured, name)
        below, above = (np.nan_to_num(np.abs(_column(bounds, end) - value)) * is_the_models for end in (low, high))
        moved = value + outline * np.where(outline < 0, below, above)
        return (moved.clip(0.1 * value) * scale * present).sum(1)

    samples = {
        "lesion_count": present.sum(1),
        "volume_ml": sampled("volume_ml", "volume_low_ml", "volume_high_ml", scale),
        "dmax_mm": _dmax_mm(_centres(measured), present),
    }
    if like.has_suv:  # what an outline gains or loses is about half as active as the lesion
        samples["tlg"] = sampled("tlg", "tlg_low", "tlg_high", np.sqrt(scale))
        some = samples["volume_ml"] > 0
        samples["suv_mean"] = samples["tlg"][some] / samples["volume_ml"][some]
    return samples


def _interval(samples: np.ndarray, total: float | None, level: float) -> tuple[float, float] | None:
    if not len(samples) or np.isnan(samples).any():
        return None
    low, high = np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], method="nearest").tolist()
    return (low, high) if total is None else (min(low, total), max(high, total))


def _correlated(rng: np.random.Generator, count: int, shared: float) -> np.ndarray:
    normal = rng.standard_normal((count + 1, _SAMPLES), np.float32).T
    return shared * normal[:, :1] + (1 - shared**2) ** 0.5 * normal[:, 1:]


def _column(records: Sequence[Measurements | Bounds], name: str) -> np.ndarray:
    return np.array([getattr(record, name) for record in records], float)


def _centres(lesions: Sequence[Measurements]) -> np.ndarray:
    return np.stack([_column(lesions, f"centre_{axis}_mm") for axis in "ras"], 1)


def _dmax_mm(centres: np.ndarray, present: np.ndarray) -> np.ndarray:
    """For each sample, the largest distance between two present centroids, or 0."""
    best = np.zeros(len(present))
    if not len(centres):
        return best
    # From the outside in, stopping once no lesion that is left could beat any sample's best.
    radii = np.linalg.norm(centres - (centres.min(0) + centres.max(0)) / 2, axis=1)
    for number in np.argsort(-radii):
        if 2 * radii[number] <= best.min():
            break
        distances = cdist(centres[number, None], centres)[0]
        open_samples = present[:, number] & (best < distances.max())
        if open_samples.any():
            far = distances > best[open_samples].min()
            reached = (present[open_samples][:, far] * distances[far]).max(1)
            best[open_samples] = np.maximum(best[open_samples], reached)
    return best
