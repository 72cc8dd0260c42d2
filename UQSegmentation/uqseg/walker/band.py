"""The walker within a band of voxels, with a prior that also holds everything outside the band."""

from __future__ import annotations

import numpy as np
import torch

from uqseg.walker.edges import conductance
from uqseg.walker.inputs import as_tensor
from uqseg.walker.solver import conjugate_gradients

_TOLERANCE, _DECIDED, _MOST_VOXELS = 0.1, 0.47, 600_000


class _Band:
    """The system of `Level`, on a list of voxels. `neighbours` and `weights` have a row for each of the six sides."""

    def __init__(self, neighbours: torch.Tensor, weights: torch.Tensor, diagonal: torch.Tensor) -> None:
        self._links, self._diagonal = list(zip(neighbours, weights, strict=True)), diagonal
        self.smoother, self._scratch = 1 / diagonal, torch.empty_like(diagonal)

    def apply(self, x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
        torch.mul(self._diagonal, x, out=out)
        for neighbours, weights in self._links:
            out.addcmul_(weights, torch.index_select(x, 0, neighbours, out=self._scratch), value=-1)
        return out

    def cycle(self, residual: torch.Tensor) -> torch.Tensor:
        return self.smoother * residual


@torch.no_grad()
def walk_in_band(
    probability: np.ndarray,
    band: np.ndarray,
    image: np.ndarray,
    spacing_mm: np.ndarray,
    *,
    beta: float,
    prior_weight: float,
    device: torch.device,
) -> None:
    """Fit `probability`, which is contiguous, in place to the edges of an image of (channels, z, y, x).

    `band` has flat indices. Of very many, only the least decided are walked on.
    """
    lean = np.abs(probability.take(band) - 0.5)
    limit = min(_DECIDED, np.quantile(lean[::16], _MOST_VOXELS / len(band))) if len(band) > _MOST_VOXELS else _DECIDED
    if not len(flat := band[lean < limit]):
        return
    sides, shape = np.empty((7, len(flat)), np.intp), probability.shape
    sides[0] = flat
    for axis, (along, count) in enumerate(zip(np.unravel_index(flat, shape), shape, strict=True)):
        step = int(np.prod(shape[axis + 1 :]))
        sides[1 + 2 * axis], sides[2 + 2 * axis] = flat - step * (along > 0), flat + step * (along < count - 1)
    values = as_tensor(image.reshape(len(image), -1).take(sides, axis=1)).to(device)
    steps = (values[:, 1:] - values[:, :1]).square_()
    steps /= steps.mean((1, 2), keepdim=True).clamp(min=1e-12)
    weights = conductance(steps.mean(0).mul_(-beta))
    weights *= torch.tensor(np.repeat((spacing_mm.min() / spacing_mm) ** 2, 2)[:, None]).to(weights)

    numbers = np.zeros(probability.size, np.int32)
    numbers[flat] = np.arange(1, len(flat) + 1)
    neighbours = torch.from_numpy(numbers.take(sides[1:])).to(device).sub_(1)
    held = torch.from_numpy(probability.take(sides)).to(device)
    diagonal, leaks = weights.sum(0).add_(prior_weight), weights * (neighbours < 0)
    target = (leaks * held[1:]).sum(0).add_(held[0], alpha=prior_weight)
    x = held[0].clone()
    conjugate_gradients(_Band(neighbours.clamp_(min=0), weights.sub_(leaks), diagonal), target, x, _TOLERANCE)
    probability.put(flat, x.clamp_(0, 1).cpu().numpy())
