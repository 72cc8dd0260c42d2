"""A decoder's upsampling, fused with the convolution that follows it.

Nothing between the two is nonlinear, so each output voxel is a small convolution of the coarse features, with a
kernel that depends on its place within a coarse voxel. That is 8 taps in place of 27, and nothing is concatenated.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from uqseg.model.cpu import slabs
from uqseg.model.cpu.layers import Convolution

_FUSE_FROM = 100  # voxels a channel; in a deep, small stage the fused kernels would outweigh the features


class DecoderLevel:
    """Upsampling, joining the skip and then `layers`, for one channels-last 3D patch and without gradients."""

    def __init__(self, upsample: Any, layers: Sequence[Any]) -> None:
        self._upsample = upsample
        self._convolution, *self._rest = layers

    def __call__(self, coarse: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        """It may overwrite `skip`."""
        is_large = skip[0, 0].numel() >= _FUSE_FROM * skip.shape[1]
        if is_large and min(skip.shape[2:]) > 2 * max(self._convolution.padding):
            features = slabs.through_layers([self._fused.on_skip], skip)
            thickness = max(4, slabs.SLAB_BYTES // coarse[:, :, 0].nbytes)
            self._fused.add(coarse[0].movedim(0, -1), features[0].movedim(0, -1), thickness)
        else:
            features = self._convolution(torch.cat([self._upsample(coarse), skip], 1))
        return slabs.through_layers(self._rest, features)

    @functools.cached_property
    def _fused(self) -> _FusedUpsampling:
        return _FusedUpsampling(self._upsample, self._convolution)


class _FusedUpsampling:
    """`on_skip` is the half of `convolution` that reads the skip, and `add` gives the other half."""

    def __init__(self, upsample: Any, convolution: Convolution) -> None:
        self.steps, self.halos, channels = upsample.stride, convolution.padding, upsample.out_channels
        self.on_skip = convolution.with_weight(convolution.weight[:, channels:], bias=convolution.bias)
        weight = convolution.weight[:, :channels]
        joint = functional.conv3d(upsample.weight, weight, padding=[2 * halo for halo in self.halos])
        taps = [-(-size // step) for size, step in zip(joint.shape[2:], self.steps, strict=True)]
        spare = [n * step - size for n, step, size in zip(taps, self.steps, joint.shape[2:], strict=True)]
        joint, (down, across, along) = functional.pad(joint, (0, spare[2], 0, spare[1], 0, spare[0])), self.steps
        self.phases = {}
        for z, y in itertools.product(range(down), range(across)):  # the places along x share one, as its channels
            kernels = [joint[:, :, z::down, y::across, x::along].transpose(0, 1) for x in range(along)]
            self.phases[z, y] = convolution.with_weight(torch.cat(kernels).flip(2, 3, 4), bias=None)
        self.padding = tuple(n - 1 for n in taps)
        # What the upsampling's bias gives: a constant, except where the kernel reaches past the border.
        bias = weight.new_zeros(channels) if upsample.bias is None else upsample.bias
        block = bias.view(1, -1, 1, 1, 1).expand(1, -1, *weight.shape[2:])
        self.from_bias = functional.conv3d(block, weight, padding=self.halos)[0].movedim(0, -1)

    def add(self, coarse: torch.Tensor, fine: torch.Tensor, thickness: int) -> None:
        """Both are (z, y, x, channels). `thickness` coarse slices are taken at a time."""
        for first, ((z, y), phase) in itertools.product(range(0, len(coarse), thickness), self.phases.items()):
            part = phase(coarse[None, first : first + thickness].movedim(-1, 1), self.padding)[0].movedim(0, -1)
            part = part.reshape(*part.shape[:2], -1, fine.shape[-1])
            starts = (first * self.steps[0] + z - self.halos[0], y - self.halos[1], -self.halos[2])
            into, taken = zip(*map(_overlap, starts, (*self.steps[:2], 1), part.shape, fine.shape), strict=True)
            fine[into].add_(part[taken])
        slices, rows, columns = map(_border_places, fine.shape, self.halos)
        planes = self.from_bias[:, rows][:, :, columns].contiguous()
        for layer, place in zip(fine, slices, strict=True):
            layer += planes[place]


def _overlap(start: int, step: int, count: int, size: int) -> tuple[slice, slice]:
    """Of `count` places, `step` apart from `start`, those within `size`: where they are, and which they are."""
    first, last = max(0, -(start // step)), min(count, -((start - size) // step))
    return slice(start + first * step, start + last * step, step), slice(first, last)


def _border_places(size: int, halo: int) -> list[int]:
    return [*range(halo), *[halo] * (size - 2 * halo), *range(halo + 1, 2 * halo + 1)]
