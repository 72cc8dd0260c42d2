"""A 6-neighbour graph Laplacian on a box, never built as a matrix, and a multigrid cycle that nearly inverts it.

The voxels are coloured like a chessboard. A red one has only black neighbours, so the red ones are eliminated exactly,
and all the iterating is done on the black half.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch.nn import functional

RED, BLACK = 0, 1
_COARSEST = 800
_SCREENING_SHARE = 0.02  # with this much prior in every voxel no error is smooth, and coarser levels do not pay
_STRETCH = 1.6  # 2 would suit a smooth error best, but below 2 the cycle is sure to be positive definite
_STRONG_SHARE = 0.3  # an axis is coarsened if its edges weigh this much of the strongest axis's
_CACHED_VALUES = 1 << 18


class Level:
    """A x = (sum of edges + leak + mass) x - sum(edge x_neighbour). `apply` and `cycle` are for the black voxels.

    `edges[a]` weighs the edge from each voxel to the next along axis `a`, and is 0 on the last layer. `leak` is the
    weight of edges to seeds, and `mass` that of the prior. A voxel with none of these is not part of the system.
    """

    def __init__(self, edges: Sequence[torch.Tensor], leak: torch.Tensor, mass: torch.Tensor) -> None:
        self.shape = tuple(leak.shape)
        # With odd sides, a voxel's colour is the parity of its flat index, and a neighbour is a fixed step away.
        self._padded = (self.shape[0] + self.shape[0] % 2, self.shape[1] | 1, self.shape[2] | 1)
        self._count = count = math.prod(self._padded) // 2
        self._links = []  # where each begins among the red and among the black, and its weights
        for axis, weights in enumerate(map(self.split, edges)):
            half = math.prod(self._padded[axis + 1 :]) // 2
            if self.shape[axis] > 1:
                self._links += [
                    (0, half, weights[RED, : count - half]),
                    (half + 1, 0, weights[BLACK, : count - half - 1]),
                ]
        self._sweeps = [self._plan_sweep(colour) for colour in (RED, BLACK)]
        self._diagonal, ones = self.split(leak + mass), leak.new_ones(count)
        for colour in (RED, BLACK):
            self._add_neighbours(colour, self._diagonal[colour], ones)
        self._red_inverse, self.smoother = self._diagonal.reciprocal().nan_to_num_(posinf=0)
        self._red = ones
        self._coarser: Level | None = None
        self._inverse: torch.Tensor | None = None
        if mass.any() and (self.split(mass) >= _SCREENING_SHARE * self._diagonal).all():
            return
        if leak.numel() <= _COARSEST:
            self._inverse = self._dense_inverse()
        else:
            strengths = [float(e.sum()) if n > 1 else -1 for e, n in zip(edges, self.shape, strict=True)]
            self._halved = [axis for axis in range(3) if strengths[axis] >= _STRONG_SHARE * max(strengths)]
            self._coarser = self._coarsen(edges, leak, mass)
            self._parents = self._find_parents(self._coarser)

    def split(self, values: torch.Tensor) -> torch.Tensor:
        """From (z, y, x) to (colour, voxel)."""
        padding = [by for n, padded in zip(self.shape[::-1], self._padded[::-1], strict=True) for by in (0, padded - n)]
        flat = functional.pad(values, padding).flatten()
        return torch.stack([flat[RED::2], flat[BLACK::2]])

    def join(self, colours: torch.Tensor) -> torch.Tensor:
        return torch.stack(tuple(colours), 1).view(self._padded)[*map(slice, self.shape)]

    def reduce(self, target: torch.Tensor) -> torch.Tensor:
        """The black voxels' right-hand side."""
        return self._add_neighbours(BLACK, target[BLACK].clone(), target[RED] * self._red_inverse)

    def expand(self, black: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Both colours, given the black."""
        return torch.stack([self._add_neighbours(RED, target[RED].clone(), black).mul_(self._red_inverse), black])

    def apply(self, x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
        red = self._add_neighbours(RED, self._red.zero_(), x).mul_(self._red_inverse)
        return self._add_neighbours(BLACK, torch.mul(self._diagonal[BLACK], x, out=out), red, -1)

    def cycle(self, residual: torch.Tensor) -> torch.Tensor:
        """One symmetric W-cycle, with a Gauss-Seidel sweep on either side."""
        if self._inverse is not None:
            return self._inverse @ residual
        x = self.smoother * residual
        if self._coarser is None:
            return x
        left = self._add_neighbours(RED, self._red.zero_(), x)
        coarse = left.new_zeros(2 * self._coarser._count).scatter_add_(0, self._parents, left)
        red = torch.index_select(
            self._coarser._nearly_solve(coarse.view(2, -1)).flatten(), 0, self._parents, out=self._red
        )
        return self._add_neighbours(BLACK, x.copy_(residual), red).mul_(self.smoother)

    def _nearly_solve(self, target: torch.Tensor) -> torch.Tensor:
        x = self.cycle(reduced := self.reduce(target))
        if self._coarser is not None:
            x += self.cycle(reduced.sub_(self.apply(x, torch.empty_like(x))))
        return self.expand(x, target)

    def _add_neighbours(self, colour: int, out: torch.Tensor, other: torch.Tensor, sign: int = 1) -> torch.Tensor:
        for here, there, weights in self._sweeps[colour]:
            out[here].addcmul_(weights, other[there], value=sign)
        return out

    def _plan_sweep(self, colour: int) -> list[tuple[slice, slice, torch.Tensor]]:
        """On the CPU, in pieces that stay in the cache while all six neighbours are added."""
        parts, size = [], _CACHED_VALUES if self._links and self._links[0][2].is_cpu else self._count
        for start in range(0, self._count, size):
            for *offsets, weights in self._links:
                here, there = offsets[colour], offsets[1 - colour]
                first, last = max(start - here, 0), min(start + size - here, len(weights))
                if first < last:
                    parts.append(
                        (slice(here + first, here + last), slice(there + first, there + last), weights[first:last])
                    )
        return parts

    def _find_parents(self, coarser: Level) -> torch.Tensor:
        """For each red voxel, where its block is among the coarser level's red voxels and then its black ones."""
        z, y, x = (
            (torch.arange(padded, dtype=torch.int32).clamp(max=n - 1) >> (axis in self._halved))
            * math.prod(coarser._padded[axis + 1 :])
            for axis, (n, padded) in enumerate(zip(self.shape, self._padded, strict=True))
        )
        flat = ((z[:, None] + y)[..., None] + x).flatten()[RED::2].contiguous()
        return ((flat >> 1) + (flat & 1) * coarser._count).to(self.smoother.device, torch.long)

    def _gather(self, values: torch.Tensor, skip: int | None = None) -> torch.Tensor:
        for axis in self._halved:
            if axis != skip:
                first, second = _every_second(values, axis, 0), _every_second(values, axis, 1)
                if first.shape == second.shape:
                    values = first + second
                else:
                    values = first.clone(memory_format=torch.contiguous_format)
                    values.narrow(axis, 0, second.shape[axis]).add_(second)
        return values

    def _coarsen(self, edges: Sequence[torch.Tensor], leak: torch.Tensor, mass: torch.Tensor) -> Level:
        """Sums over pairs of voxels, with a path that is now longer weighing less."""
        coarse = []
        for axis, weights in enumerate(edges):
            if axis in self._halved:
                weights = _every_second(weights, axis, 1) / _STRETCH
                weights = functional.pad(weights, [0] * (5 - 2 * axis) + [self.shape[axis] % 2])
            coarse.append(self._gather(weights, skip=axis))
        return Level(coarse, self._gather(leak) * 0.8, self._gather(mass))

    def _dense_inverse(self) -> torch.Tensor:
        """In float64, and so on the CPU, since Apple's GPU has none."""
        between = torch.zeros(self._count, self._count, dtype=torch.float64)
        for red, black, weights in self._links:
            between.diagonal(black - red).add_(weights.cpu())
        diagonal = self._diagonal[BLACK].cpu().double()
        used = diagonal.nonzero()[:, 0]
        between = between[:, used]
        matrix = torch.diag(diagonal[used] * (1 + 1e-6)) - between.T * self._red_inverse.cpu() @ between
        inverse = torch.zeros(self._count, self._count)
        inverse[used[:, None], used] = torch.cholesky_inverse(torch.linalg.cholesky(matrix)).float()
        return inverse.to(self.smoother)


def _every_second(values: torch.Tensor, axis: int, first: int) -> torch.Tensor:
    return values[(slice(None),) * axis + (slice(first, None, 2),)]
