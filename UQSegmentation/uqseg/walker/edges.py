"""How easily the walker steps between neighbours."""

from __future__ import annotations

from collections.abc import Sequence

import torch

BETA = 0.5
FLOOR = 0.01  # no wall is absolute: an island, or any beta, still has one defined answer


def edge_weights(
    image: torch.Tensor,
    spacing_mm: Sequence[float],
    beta: float = BETA,
    *,
    scales: torch.Tensor | None = None,
    floor: float = FLOOR,
) -> list[torch.Tensor]:
    """(exp(-beta g²) + floor) / spacing², for an image of (channels, z, y, x).

    g² is the mean over channels of the squared step, each in units of `scales`: by default that channel's
    root-mean-square step, so that the weights depend on neither the units nor the type of the image.
    """
    scales = typical_steps(image) if scales is None else scales
    edges = []
    for axis, spacing in enumerate(spacing_mm):
        weights = image.new_zeros(image.shape[1:])
        inner = weights.narrow(axis, 0, weights.shape[axis] - 1)
        for channel, scale in zip(image, scales.tolist(), strict=True):
            step = channel.diff(dim=axis).div_(scale)
            inner.addcmul_(step, step, value=-min(beta, 1e12) / len(image))
        conductance(inner, floor).mul_((min(spacing_mm) / spacing) ** 2)
        edges.append(weights)
    return edges


def conductance(exponent: torch.Tensor, floor: float = FLOOR) -> torch.Tensor:
    """From -beta g², in place."""
    return exponent.clamp_(min=-30).exp_().add_(floor)


def typical_steps(image: torch.Tensor) -> torch.Tensor:
    """Each channel's root-mean-square difference between neighbours; 1 for a constant channel."""
    squares = [image.diff(dim=axis).square_().mean((1, 2, 3)) for axis in (1, 2, 3) if image.shape[axis] > 1]
    steps = torch.stack(squares or [image.new_zeros(len(image))]).mean(0).sqrt()
    return torch.where(steps > 0, steps, 1)
