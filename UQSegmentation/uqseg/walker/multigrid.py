"""A 6-neighbour graph Laplacian on a box, never built as a matrix, and a multigrid cycle that nearly inverts it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch.nn import functional

_COARSEST = 600
_SCREENING_SHARE = 0.02  # with this much prior in every voxel no error is smooth, and coarser levels do not pay
_DAMPING = 0.9
_STRETCH = 1.6  # 2 would suit a smooth error best, but below 2 the cycle is sure to be positive definite
_STRONG_SHARE = 0.3  # an axis is coarsened if its edges weigh this much of the strongest axis's


class Level:
    """A x = (sum of edges + leak + mass) x - sum(edge x_neighbour).

    `edges[a]` weighs the edge from each voxel to the next along axis `a`, and is 0 on the last layer. `leak` is the
    weight of edges to seeds, and `mass` that of the prior. A voxel with none of these is not part of the system.
    """

    def __init__(self, edges: Sequence[torch.Tensor], leak: torch.Tensor, mass: torch.Tensor) -> None:
        self.shape = tuple(leak.shape)
        self.steps = [math.prod(self.shape[axis + 1 :]) for axis in range(3)]
        # In the flat array a neighbour is a fixed step away, so every operation is one contiguous loop.
        self.links = [(s, e.flatten()[:-s]) for s, e, n in zip(self.steps, edges, self.shape, strict=True) if n > 1]
        self.diagonal = (leak + mass).flatten()
        for step, weights in self.links:
            self.diagonal[:-step] += weights
            self.diagonal[step:] += weights
        self.smoother = (_DAMPING / self.diagonal).nan_to_num_(posinf=0)
        self._scratch = torch.empty_like(self.diagonal)
        self.coarser: Level | None = None
        self._inverse: torch.Tensor | None = None
        if mass.any() and (mass.flatten() >= _SCREENING_SHARE * self.diagonal).all():
            return
        if leak.numel() <= _COARSEST:
            self._inverse = self._dense_inverse()
        else:
            strengths = [float(e.sum()) if n > 1 else -1 for e, n in zip(edges, self.shape, strict=True)]
            self.halved = [axis for axis in range(3) if strengths[axis] >= _STRONG_SHARE * max(strengths)]
            self.coarser = self._coarsen(edges, leak, mass)

    def apply(self, x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
        return self._add_neighbours(torch.mul(self.diagonal, x, out=out), x, -1)

    def cycle(self, residual: torch.Tensor) -> torch.Tensor:
        """One symmetric W-cycle, with a damped Jacobi step on either side."""
        if self._inverse is not None:
            return self._inverse @ residual
        x = self.smoother * residual
        if self.coarser is None:
            return x
        left = self._add_neighbours(torch.mul(residual, 1 - _DAMPING, out=self._scratch), x, 1)
        self._std_map(self.coarser.cycle_twice(self._gather(left.view(self.shape)).flatten()), x.view(self.shape))
        pull = self._add_neighbours(self._scratch.copy_(residual), x, 1)
        return x.mul_(1 - _DAMPING).addcmul_(self.smoother, pull)

    def cycle_twice(self, residual: torch.Tensor) -> torch.Tensor:
        x = self.cycle(residual)
        return x if self.coarser is None else x.add_(self.cycle(residual - self.apply(x, self._scratch)))

    def _add_neighbours(self, out: torch.Tensor, x: torch.Tensor, sign: int) -> torch.Tensor:
        for step, weights in self.links:
            out[:-step].addcmul_(weights, x[step:], value=sign)
            out[step:].addcmul_(weights, x[:-step], value=sign)
        return out

    def _gather(self, values: torch.Tensor, skip: int | None = None) -> torch.Tensor:
        for axis in self.halved:
            if axis != skip:
                first, second = _every_second(values, axis, 0), _every_second(values, axis, 1)
                if first.shape == second.shape:
                    values = first + second
                else:
                    values = first.clone(memory_format=torch.contiguous_format)
                    values.narrow(axis, 0, second.shape[axis]).add_(second)
        return values

    def _std_map(self, coarse: torch.Tensor, x: torch.Tensor) -> None:
        assert self.coarser is not None
        coarse = coarse.view(self.coarser.shape)
        if 2 in self.halved:
            coarse = torch.stack([coarse, coarse], -1).flatten(2)[..., : self.shape[2]]
        parts = [x]
        for axis in set(self.halved) - {2}:
            parts = [_every_second(part, axis, first) for part in parts for first in (0, 1)]
        for part in parts:
            part += coarse[: part.shape[0], : part.shape[1]]

    def _coarsen(self, edges: Sequence[torch.Tensor], leak: torch.Tensor, mass: torch.Tensor) -> Level:
        """Sums over pairs of voxels, with a path that is now longer weighing less."""
        coarse = []
        for axis, weights in enumerate(edges):
            if axis in self.halved:
                weights = _every_second(weights, axis, 1) / _STRETCH
                weights = functional.pad(weights, [0] * (5 - 2 * axis) + [self.shape[axis] % 2])
            coarse.append(self._gather(weights, skip=axis))
        return Level(coarse, self._gather(leak) * 0.8, self._gather(mass))

    def _dense_inverse(self) -> torch.Tensor:
        """In float64, and so on the CPU, since Apple's GPU has none."""
        diagonal = self.diagonal.cpu().double()
        matrix = torch.diag(diagonal * (1 + 1e-6) + (diagonal == 0))
        for step, weights in self.links:
            for side in (step, -step):
                matrix.diagonal(side).sub_(weights.cpu())
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(matrix)) * (diagonal > 0) * (diagonal > 0)[:, None]
        return inverse.to(self.diagonal)


def _every_second(values: torch.Tensor, axis: int, first: int) -> torch.Tensor:
    return values[(slice(None),) * axis + (slice(first, None, 2),)]
