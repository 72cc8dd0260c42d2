"""Adam (Kingma and Ba 2015), since `torch.optim` loads a compiler that takes seconds and can crash Slicer."""

from __future__ import annotations

from collections.abc import Sequence

import torch

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, parameters: Sequence[torch.Tensor], rate: float) -> None:
        self._parameters, self._rate, self._steps = parameters, rate, 0
        self._moments = [(torch.zeros_like(each), torch.zeros_like(each)) for each in parameters]

    def descend(self, loss: torch.Tensor) -> None:
        """Move the parameters one step, in place."""
        gradients = torch.autograd.grad(loss, self._parameters)
        self._steps += 1
        with torch.no_grad():
            for parameter, gradient, (mean, square) in zip(self._parameters, gradients, self._moments, strict=True):
                mean.lerp_(gradient, 1 - _MEAN_DECAY)
                square.lerp_(gradient.square(), 1 - _SQUARE_DECAY)
                deviation = (square / (1 - _SQUARE_DECAY**self._steps)).sqrt()
                parameter -= self._rate * mean / (1 - _MEAN_DECAY**self._steps) / (deviation + _EPSILON)
