"""A smooth guess at the shape between the drawn slices: a Gaussian process through their signed distances."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from uqseg.walker.linear import interpolated

_POINTS, _NODES, _MOST_SEARCHED = 320, 2200, 6000
_LENGTH = 1.5  # in the structure's radii


@dataclass(frozen=True, eq=False)
class Drawn:
    """Drawn voxels, one a row. Lengths are in mean voxels, and `distance` to the outline is positive inside."""

    voxels: np.ndarray
    distance: np.ndarray
    radius: float

    @classmethod
    def of(cls, known: np.ndarray, share: np.ndarray, step: np.ndarray) -> Drawn | None:
        """`share` is how much of each `known` voxel is inside. None if only one side has been drawn."""
        inside, outside = known & (share > 0.5), known & (share <= 0.5)
        if not inside.any() or not outside.any():
            return None
        near = ndimage.maximum_filter(inside, 5)
        parts = [np.argwhere(part) for part in (inside, outside & near, outside & ~near)]
        rng = np.random.default_rng(0)
        voxels = np.concatenate([rng.permutation(part)[: _MOST_SEARCHED // 3] for part in parts])
        is_inside, distance = inside[*voxels.T], np.zeros(len(voxels))
        for sign, here, there in ((1, is_inside, parts[1] if len(parts[1]) else parts[2]), (-1, ~is_inside, parts[0])):
            tree = KDTree(there * step, balanced_tree=False)
            distance[here] = sign * (tree.query(voxels[here] * step)[0] - step.min() / 2)
        partial = np.abs(share[*voxels.T] - 0.5) < 0.45
        distance[partial] = share[*voxels[partial].T] - 0.5
        return cls(voxels, distance, float(np.sqrt((parts[0] * step).var(0).sum())) + 1)


def interpolate(drawn: Drawn, likeness: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(3, z, y, x): each voxel's likely side, the doubt of that, and how well `likeness` fits the slices near it."""
    depth = 0.5 * drawn.distance.max() + 0.15 * drawn.radius + 0.5
    nearness = 1 / (1 + (drawn.distance / 1.5) ** 2) + 0.02
    chosen = np.argsort(np.random.default_rng(0).exponential(size=len(nearness)) / nearness)[:_POINTS]
    voxels, side = drawn.voxels[chosen], np.tanh(drawn.distance[chosen] / depth)
    scale = step / (_LENGTH * drawn.radius)
    points = torch.tensor(voxels * scale).float()
    between = _matern(points, points).double()
    factor, rough = (
        torch.linalg.cholesky(between + torch.diag(torch.tensor(noise)))
        for noise in ((0.25 / depth) ** 2 + (0.3 * side) ** 2 + 1e-3, np.full(len(side), 2.0))
    )
    shape_weights = torch.cholesky_solve(torch.tensor(side + 1)[:, None], factor)
    fit_weights = torch.cholesky_solve(torch.tensor(np.sign(side) * likeness[*voxels.T])[:, None], rough)

    extent = (np.array(likeness.shape) - 1) * scale
    apart = (np.prod(extent[extent > 0]) / _NODES) ** (1 / (extent > 0).sum())
    counts = np.minimum(np.ceil(extent / apart).astype(int) + 1, likeness.shape).tolist()
    nodes = torch.cartesian_prod(*(torch.linspace(0, end, n) for end, n in zip(extent.tolist(), counts, strict=True)))
    kernel = _matern(points, nodes)
    explained = torch.linalg.solve_triangular(factor.float(), kernel, upper=False).square_().sum(0)
    mean, fit = torch.cat([shape_weights, fit_weights], 1).float().T @ kernel
    fields = torch.stack([(mean - 1) * (depth / 3), (1 - explained).clamp(min=0).sqrt() * 2, fit * 2]).view(3, *counts)
    fields = interpolated(
        fields, [torch.linspace(0, count - 1, n) for count, n in zip(counts, likeness.shape, strict=True)]
    )
    fields[0].asinh_()
    return fields.numpy()


def _matern(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    apart = torch.cdist(first, second).mul_(math.sqrt(3))
    return apart.neg().exp_().mul_(apart.add_(1))
