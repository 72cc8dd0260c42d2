"""Layers that compute what torch's do, faster on the CPU."""

from __future__ import annotations

import copy

import torch
from torch import nn
from torch.nn import functional

_CACHED_VALUES = 1 << 16


class InstanceNorm(nn.Module):
    """Instance norm that works in place on a channels-last tensor.

    torch's own copies to channels-first and back. Its group norm keeps the layout, but takes E[x²] - E[x]² in
    float32, which on a tile of air is wrong by more than the signal.
    """

    def __init__(self, norm: nn.InstanceNorm2d | nn.InstanceNorm3d) -> None:
        super().__init__()
        self.eps = norm.eps
        self.weight = norm.weight if norm.affine else nn.Parameter(torch.ones(norm.num_features), False)
        self.bias = norm.bias if norm.affine else nn.Parameter(torch.zeros(norm.num_features), False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        last = x.movedim(1, -1)
        if torch.is_grad_enabled() or x.device.type != "cpu" or not last.is_contiguous():
            return functional.instance_norm(x, weight=self.weight, bias=self.bias, eps=self.eps)
        batch, channels, width = x.shape[0], x.shape[1], x.shape[-1]
        rows = last.view(batch, -1, width * channels)  # whole lines of voxels, so that every loop is long

        def channel_mean(row_sums: torch.Tensor) -> torch.Tensor:
            return row_sums.view(batch, 1, width, channels).mean(2) / rows.shape[1]

        rows -= channel_mean(rows.sum(1)).repeat(1, 1, width)
        parts = rows.split(max(1, _CACHED_VALUES // (width * channels)), 1)
        variance = channel_mean(torch.stack([part.square().sum(1) for part in parts]).sum(0))
        scale = self.weight * torch.rsqrt(variance + self.eps)
        torch.addcmul(self.bias.repeat(width), rows, scale.repeat(1, 1, width), out=rows)
        return x


class Convolution(nn.Module):
    """Always oneDNN on the CPU. For one small patch torch would choose a generic kernel that takes twice as long."""

    def __init__(self, conv: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self.stride, self.dilation, self.padding = conv.stride, conv.dilation, tuple(map(int, conv.padding))

    def with_weight(self, weight: torch.Tensor, *, bias: torch.Tensor | None) -> Convolution:
        """Another 3D convolution with this one's stride and padding."""
        other = copy.deepcopy(self)
        other.weight, other.bias = nn.Parameter(weight.clone(memory_format=torch.channels_last_3d), False), bias
        return other

    def forward(self, x: torch.Tensor, padding: tuple[int, ...] | None = None) -> torch.Tensor:
        padding = padding or self.padding
        if x.device.type == "cpu" and torch.backends.mkldnn.is_available():
            return torch.mkldnn_convolution(x, self.weight, self.bias, padding, self.stride, self.dilation, 1)
        convolve = torch.conv3d if x.ndim == 5 else torch.conv2d
        return convolve(x, self.weight, self.bias, self.stride, padding, self.dilation)


def replace_layers(module: nn.Module) -> None:
    """Swap the layers in place. They keep their parameters."""
    for name, child in module.named_children():
        if isinstance(child, nn.InstanceNorm2d | nn.InstanceNorm3d) and not child.track_running_stats:
            setattr(module, name, InstanceNorm(child))
        elif isinstance(child, nn.Conv2d | nn.Conv3d):
            setattr(module, name, Convolution(child))
        else:
            replace_layers(child)
