"""Generated shapes. A shape is a field that is positive inside, over points that run from -1 to 1 across it."""

from __future__ import annotations

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

Random = np.random.Generator


def tensor(values: object) -> torch.Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Random, shape: tuple[int, ...], nodes: int) -> torch.Tensor:
    """With about so many independent values along each axis, and a deviation of about 1."""
    values = tensor(rng.standard_normal((nodes,) * 3))
    for axis, size in enumerate(shape):
        weights = (-((torch.linspace(0, nodes - 1, size)[:, None] - torch.arange(nodes)) ** 2) / 0.8).exp()
        values = (values.movedim(axis, -1) @ functional.normalize(weights).T).movedim(-1, axis)
    return values


def warped(rng: Random, points: torch.Tensor, amount: float) -> torch.Tensor:
    shape = points.shape[:3]
    for nodes, share in ((3, 0.2), (5, 0.08 * rng.random()), (10, 0.035 * rng.random() ** 2)):
        points = points + amount * share * torch.stack([smooth_noise(rng, shape, nodes) for _ in range(3)], -1)
    return points


def turn(rng: Random) -> torch.Tensor:
    """Anatomy often lies nearly along the scan's axes."""
    if rng.random() < 0.5:
        return tensor(Rotation.random(rng=rng).as_matrix())
    return tensor(Rotation.from_rotvec(rng.normal(0, 0.25, 3)).as_matrix()[rng.permutation(3)])


def egg(rng: Random, points: torch.Tensor, centre: object = (0, 0, 0), size: float = 1.0) -> torch.Tensor:
    radii = size * rng.permutation([1, rng.uniform(0.5, 1), rng.uniform(0.35, 1)])
    local = (points - tensor(centre)) @ turn(rng)
    taper = 1 + rng.normal(0, 0.25) / size * local[..., :1].clamp(-size, size)
    squares, power = (local / (tensor(radii) * taper.clamp(min=0.3))).square() + 1e-9, log_uniform(rng, 0.8, 1.6)
    return (1 - (squares**power).sum(-1) ** (0.5 / power)) * float(radii.mean())


def tube(rng: Random, points: torch.Tensor, centre: object = (0, 0, 0), radius: float = 0.2) -> torch.Tensor:
    """Straight, winding or bent back on itself; round, or flattened to a ribbon."""
    along = np.linspace(-1, 1, 40)
    bend = rng.choice([rng.uniform(0.05, 0.6), rng.uniform(1, 2.2)])
    curve = np.stack([np.sin(bend * along), np.cos(bend * along), 0 * along], 1) / min(bend, 1)
    curve[:, 1] *= rng.uniform(0.7, 1.6)
    curve[:, 2] += rng.normal(0, 0.2) * np.sin(3 * along) + rng.normal(0, 0.5) * np.abs(along) ** rng.uniform(2, 6)
    curve -= (curve.max(0) + curve.min(0)) / 2
    curve *= (rng.choice([1, 1, 1.8]) if bend < 1 else 1) / np.abs(curve).max()
    swell = np.exp(rng.normal(0, 0.25) * np.sin(rng.uniform(1, 5) * along + rng.uniform(0, 6)))
    squeeze = tensor([1, 1, 1 / log_uniform(rng, 0.7, 3.5)])
    local = ((points - tensor(centre)) @ turn(rng) * squeeze).reshape(-1, 3)
    apart = torch.cdist(local, tensor(curve) * squeeze)
    return (tensor(radius * swell) - apart).amax(1).view(points.shape[:3])


def anywhere(rng: Random, points: torch.Tensor, distance: float) -> torch.Tensor:
    """A neighbour, about so far from the middle."""
    direction = rng.normal(size=3)
    centre = direction / np.linalg.norm(direction) * distance
    if rng.random() < 0.25:
        return tube(rng, points, centre, rng.uniform(0.06, 0.3))
    return egg(rng, points, centre, rng.uniform(0.35, 1.1))


def smooth_union(first: torch.Tensor, second: torch.Tensor, rounding: float) -> torch.Tensor:
    return torch.logaddexp(first / rounding, second / rounding) * rounding - 0.3 * rounding


def structure(rng: Random, points: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """A shape, and the neighbours that press into it."""
    kind = rng.choice(["egg", "lobes", "tube", "plate", "parts"], p=[0.25, 0.37, 0.24, 0.07, 0.07])
    if kind == "tube":
        field = tube(rng, points, radius=log_uniform(rng, 0.09, 0.3))
        if rng.random() < 0.3:
            field = smooth_union(field, tube(rng, points, rng.normal(0, 0.4, 3), rng.uniform(0.06, 0.2)), 0.03)
    elif kind == "plate":
        wall = rng.uniform(0.07, 0.2) - egg(rng, points, rng.normal(0, 0.3, 3), rng.uniform(0.8, 1.5)).abs()
        field = torch.minimum(wall, egg(rng, points, rng.normal(0, 0.2, 3), 1.3))
    elif kind == "parts":
        direction = rng.normal(size=3)
        direction *= rng.uniform(0.45, 0.75) / np.linalg.norm(direction)
        field = torch.maximum(*(egg(rng, points, side * direction, rng.uniform(0.3, 0.6)) for side in (1, -1)))
    else:
        field = egg(rng, points, size=1.1 if kind == "egg" else 0.95)
        for _ in range(rng.integers(1, 4) if kind == "lobes" else 0):
            lobe = egg(rng, points, rng.normal(0, 0.35, 3), rng.uniform(0.3, 0.9))
            field = smooth_union(field, lobe, rng.uniform(0.02, 0.12))
    neighbours = [anywhere(rng, points, rng.uniform(0.7, 1.4)) for _ in range(rng.integers(0, 5))]
    for neighbour in neighbours if kind in ("egg", "lobes") else ():
        field = -smooth_union(-field, neighbour + rng.uniform(0, 0.05), rng.uniform(0.01, 0.08))
    return field, neighbours


def in_voxels(field: torch.Tensor) -> torch.Tensor:
    """Near the outline, the distance to it."""
    return field / (sum(slope.square() for slope in torch.gradient(field)) ** 0.5 + 1e-4)


def share(distance: torch.Tensor) -> torch.Tensor:
    return (distance + 0.5).clamp(0, 1)
