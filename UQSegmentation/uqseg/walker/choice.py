"""Which slice to ask for."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from uqseg.model.adam import Adam
from uqseg.model.cpu.threads import one_thread
from uqseg.walker.plane import Plane
from uqseg.walker.workspace import Estimate

_SAMPLES, _RANDOM_STARTS, _STEPS = 4000, 13, 60
_SAME_COSINE = 0.985


def slice_gains(estimate: Estimate, spacing_mm: np.ndarray, shape: Sequence[int]) -> list[np.ndarray]:
    """For each axis, what each slice of the image stands to settle, as a share of the structure."""
    factors, profiles = estimate.blocks.factors, []
    for axis, (side, factor) in enumerate(zip(estimate.box, factors, strict=True)):
        across, at = tuple({0, 1, 2} - {axis}), (np.arange(side.stop - side.start) + 0.5) / factor - 0.5
        blocks = np.arange(estimate.doubt.shape[axis])
        sums = np.interp(at, blocks, estimate.doubt.sum(across) * (math.prod(factors) / factor))
        if estimate.reach_mm:
            sums = ndimage.gaussian_filter1d(sums, estimate.reach_mm / spacing_mm[axis], mode="constant")
        if estimate.coarse is not None:  # a slice that may turn out empty tells little of the outline
            sums *= np.interp(at, blocks, estimate.coarse.max(across))
        profiles.append(np.zeros(shape[axis]))
        profiles[-1][side] = sums / max(1, estimate.voxel_count)
    return profiles


def ranked_slices(profiles: Sequence[list[np.ndarray]], spacing_mm: np.ndarray) -> list[tuple[float, Plane]]:
    """By falling sum of the profiles. It is per millimetre, so that the thickest slices are not favoured."""
    scored = [
        (gain / spacing_mm[axis], Plane(axis, index))
        for axis, along in enumerate(zip(*profiles, strict=True))
        for index, gain in enumerate(np.sum(along, 0).tolist())
    ]
    return sorted(scored, key=lambda pair: -pair[0])


@one_thread()
def best_plane(estimate: Estimate, spacing_mm: np.ndarray, starts: list[Plane], taken: Collection[Plane]) -> Plane:
    """Top's search: the plane at any angle with the most gain, by gradient ascent from `starts` and random ones."""
    rng, gain = np.random.default_rng(len(taken)), estimate.doubt
    running = np.cumsum(gain, dtype=np.float64)
    if not running[-1] > 0:
        return starts[0]
    drawn = np.searchsorted(running, (np.arange(_SAMPLES) + rng.random(_SAMPLES)) / _SAMPLES * running[-1])
    points = ((np.stack(np.unravel_index(drawn, gain.shape), 1) + 0.5) * estimate.blocks.factors - 0.5) * spacing_mm
    centre, radius = points.mean(0), np.sqrt(points.var(0).sum()) + spacing_mm.max()
    normals = np.array([*(plane.normal(spacing_mm) for plane in starts), *rng.normal(size=(_RANDOM_STARTS, 3))])
    offsets = np.zeros(len(normals))
    offsets[: len(starts)] = [p.normal(spacing_mm) @ (p.point_mm(np.zeros(3), spacing_mm) - centre) for p in starts]
    cloud, width = torch.tensor((points - centre) / radius), max(estimate.reach_mm, spacing_mm.max() / 2) / radius
    normal, offset = torch.tensor(normals, requires_grad=True), torch.tensor(offsets / radius, requires_grad=True)
    optimiser = Adam([normal, offset], rate=0.04)
    with torch.enable_grad():
        for _ in range(_STEPS):
            gains = (-(((cloud @ functional.normalize(normal).T - offset) / width) ** 2) / 2).exp().mean(0)
            optimiser.descend(-gains.sum())
    for best in gains.argsort(descending=True).tolist():
        unit = functional.normalize(normal.detach())[best].numpy()
        point = centre + unit * offset[best].item() * radius
        if not any(_is_same(plane, point, unit, spacing_mm) for plane in taken):
            return Plane.through(point, unit, spacing_mm)
    return starts[0]


def _is_same(plane: Plane, point_mm: np.ndarray, normal: np.ndarray, spacing_mm: np.ndarray) -> bool:
    apart_mm = np.linalg.norm(plane.point_mm(point_mm / spacing_mm, spacing_mm) - point_mm)
    return bool(abs(plane.normal(spacing_mm) @ normal) > _SAME_COSINE and apart_mm < spacing_mm[plane.axis])
