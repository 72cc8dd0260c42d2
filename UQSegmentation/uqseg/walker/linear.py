"""Linear interpolation as a matrix product along each axis, which is many times faster than torch's trilinear one."""

from __future__ import annotations

from collections.abc import Sequence

import torch


def interpolated(values: torch.Tensor, positions: Sequence[torch.Tensor]) -> torch.Tensor:
    """The last three axes of `values`, at the given indices along each. Beyond its ends, it stays as it is there."""
    z, y, x = (
        (1 - (at.clamp(0, count - 1)[:, None] - torch.arange(count)).abs()).clamp(min=0).to(values)
        for at, count in zip(positions, values.shape[-3:], strict=True)
    )
    planes = y @ (values @ x.T)
    return (z @ planes.flatten(-2)).unflatten(-1, planes.shape[-2:])
