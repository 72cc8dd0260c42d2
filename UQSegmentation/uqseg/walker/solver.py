"""The random walker's linear system (Grady 2006), with a prior (Grady 2005), by preconditioned conjugate gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch

from uqseg.errors import UQSegError
from uqseg.walker.multigrid import BLACK, Level

UNKNOWN, BACKGROUND, FOREGROUND = 0, 1, 2
TOLERANCE = 1e-3
_MOST_STEPS = 400
_FIRST_MARGIN = 50  # before the first step nothing is known of the eigenvalues
_ROUNDING = 1e-5


class System(Protocol):
    """A symmetric positive definite matrix. `smoother` is about its diagonal's inverse, and `cycle` about its own."""

    smoother: torch.Tensor

    def apply(self, x: torch.Tensor, out: torch.Tensor) -> torch.Tensor: ...

    def cycle(self, residual: torch.Tensor) -> torch.Tensor: ...


@torch.no_grad()
def solve(
    edges: Sequence[torch.Tensor],
    seeds: torch.Tensor,
    *,
    prior: torch.Tensor | None = None,
    prior_weight: torch.Tensor | float = 0.0,
    start: torch.Tensor | None = None,
    tolerance: float = TOLERANCE,
) -> torch.Tensor:
    """P(foreground) that minimises sum(edge (x_i - x_j)²) + sum(prior_weight (x - prior)²), with the seeds held.

    `edges` are as in `Level`. `tolerance` bounds the estimated error in any voxel's probability.
    """
    free, foreground = (seeds == UNKNOWN).float(), (seeds == FOREGROUND).float()
    mass = free * (0.0 if prior is None else prior_weight)
    target = torch.zeros_like(free) if prior is None else mass * prior
    leak, held, inner = torch.zeros_like(free), 1 - free, []
    for axis, weights in enumerate(edges):
        count = seeds.shape[axis] - 1
        between = weights.narrow(axis, 0, count)
        for here, there in ((0, 1), (1, 0)):
            leak.narrow(axis, here, count).addcmul_(between, held.narrow(axis, there, count))
            target.narrow(axis, here, count).addcmul_(between, foreground.narrow(axis, there, count))
        inner.append(weights * free)
        inner[-1].narrow(axis, 0, count).mul_(free.narrow(axis, 1, count))
    system = Level(inner, leak.mul_(free), mass)
    target = system.split(target.mul_(free))
    x = system.split(free * (start if start is not None else prior if prior is not None else 0.5))[BLACK]
    conjugate_gradients(system, system.reduce(target), x, tolerance)
    return foreground.addcmul_(system.join(system.expand(x, target).clamp_(0, 1)), free)


def conjugate_gradients(system: System, target: torch.Tensor, x: torch.Tensor, tolerance: float) -> None:
    """The cycle applied to the residual estimates the error, but underrates it most where the cycle is weakest.

    So it is divided by the smallest eigenvalue of the preconditioned system, which the iteration itself reveals.
    """
    pushed = torch.empty_like(x)
    residual = target - system.apply(x, pushed)
    direction = system.cycle(residual)
    energy, error = float(residual @ direction), _largest(direction) * _FIRST_MARGIN
    lengths: list[float] = []
    ratios: list[float] = []
    while error > tolerance and energy > 0 and len(lengths) < _MOST_STEPS:
        lengths.append(energy / float(direction @ system.apply(direction, pushed)))
        x.add_(direction, alpha=lengths[-1])
        correction = system.cycle(residual.sub_(pushed, alpha=lengths[-1]))
        previous, energy = energy, float(residual @ correction)
        ratios.append(max(0.0, energy / previous))
        error = _largest(correction) / _smallest_eigenvalue(np.array(lengths), np.array(ratios))
        direction = correction.add_(direction, alpha=ratios[-1])
    # The running residual drifts in float32, so the answer is checked against a fresh one.
    unbalanced = _largest(system.apply(x, pushed).sub_(target).mul_(system.smoother))
    if len(lengths) == _MOST_STEPS or not unbalanced <= max(tolerance, _ROUNDING):
        raise UQSegError(f"The walker did not converge (error about {error:.1g}); lower beta or raise the tolerance.")


def _smallest_eigenvalue(lengths: np.ndarray, ratios: np.ndarray) -> float:
    """Of the Lanczos matrix that conjugate gradients builds on the way."""
    diagonal = 1 / lengths + np.r_[0, ratios[:-1] / lengths[:-1]]
    below = np.sqrt(ratios[:-1]) / lengths[:-1]
    return float(np.clip(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(below, -1))[0], 1e-6, 0.5))


def _largest(values: torch.Tensor) -> float:
    low, high = torch.aminmax(values)
    return float(torch.maximum(-low, high))
