"""For each of many lesions in a tile, the gradient of its weighted log-odds over some decoder blocks.

A lesion's gradient would be local, were it not for instance norm. With z the norm's output, y its standardised input,
V the voxels and s = gamma / sigma, the gradient at the convolution's output is, for each channel,

    s (dz - dbeta / V - y dgamma / V),     dbeta = sum(dz),  dgamma = sum(dz y).

The first term lives around the lesion. The other two fill the tile, but are two fields shared by every lesion, each
times a number. For the block's own weights that is exact. One block further back they mix across channels, so there
the lesions' fields are reduced, channel by channel, to a few principal components, and only those are propagated.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.grad import conv3d_weight

from uqseg.model.classes import Classes
from uqseg.model.cpu.layers import InstanceNorm
from uqseg.model.network import Network, as_volume

_RESIDUAL = 0.02  # of a lesion's shared part, which is itself a small part of one block's gradient
_LESIONS_AT_ONCE = 256
_VOXELS_AT_ONCE = 4096
_SAMPLED_VOXELS = 512


@dataclass(frozen=True, eq=False)
class Seed:
    """A lesion's voxels in the patch, one a row, and the weight of each one's log-odds."""

    indices: np.ndarray
    weights: np.ndarray


def block_names(network: Network) -> dict[str, nn.Sequential]:
    """The decoder's blocks as the thesis names them: "level-block", with level 0 next to the bottleneck."""
    levels = enumerate(network.decoder_blocks)
    return {f"{level}-{n}": block for level, blocks in levels for n, block in enumerate(blocks)}


def tile_gradients(
    network: Network, classes: Classes, patch: torch.Tensor, seeds: Sequence[Seed], names: Sequence[str] | None
) -> Iterator[torch.Tensor]:
    """One flat gradient a seed. Without `names`: the last two blocks of the full-resolution level."""
    last_level = list(network.decoder_blocks[-1])
    blocks = [block_names(network)[name] for name in dict.fromkeys(names)] if names else last_level[-2:]
    usual = all(isinstance(block[-2], InstanceNorm) for block in blocks)
    if not usual or any(block not in last_level[-2:] for block in blocks):
        yield from _by_autograd(network, classes, patch, seeds, blocks)
        return
    with torch.no_grad():
        features, traces = network.last_level_input(network.encode(patch)), []
        for block in last_level[:-2]:
            features = block(features)
        for block in last_level[-2:]:
            traces.append(_Trace(block, features))
            features = traces[-1].output
    for start in range(0, len(seeds), _LESIONS_AT_ONCE):
        yield from _by_shared_sums(network, classes, traces, seeds[start : start + _LESIONS_AT_ONCE], blocks)


def _by_autograd(
    network: Network, classes: Classes, patch: torch.Tensor, seeds: Sequence[Seed], blocks: list[nn.Sequential]
) -> Iterator[torch.Tensor]:
    """For deeper blocks and other norms: one forward pass, and a backward pass a lesion as far as those blocks."""
    parameters = [parameter.requires_grad_() for block in blocks for parameter in block.parameters()]
    try:
        with torch.enable_grad():
            odds = classes.lesion_log_odds(as_volume(network.logits(patch))[0])
            targets = [odds[*seed.indices.T] @ odds.new_tensor(seed.weights) for seed in seeds]
        for target in targets:
            yield torch.cat([part.flatten() for part in torch.autograd.grad(target, parameters, retain_graph=True)])
    finally:
        for parameter in parameters:
            parameter.requires_grad_(False)


class _Trace:
    """One block's forward pass. Tensors are (1, channels, z, y, x); `rows` makes them (padded voxels, channels)."""

    def __init__(self, block: Any, features: torch.Tensor) -> None:
        self.block = block
        convolution, *_, norm, activation = block
        self.input, self.weight = as_volume(features), as_volume(convolution.weight)
        self.padding = [size // 2 for size in self.weight.shape[2:]]
        raw = as_volume(convolution(features))
        raw -= raw.mean((2, 3, 4), keepdim=True)
        inverse_sigma = torch.rsqrt(raw.square().mean((2, 3, 4), keepdim=True) + norm.eps)
        self.standard, self.scale = raw.mul_(inverse_sigma), norm.weight * inverse_sigma.flatten()
        with torch.enable_grad():
            normed = torch.addcmul(_per_channel(norm.bias), self.standard, _per_channel(norm.weight)).requires_grad_()
            output = activation(normed.clone())
            (self.slope,) = torch.autograd.grad(output, normed, torch.ones_like(output))
        self.output = output.detach().squeeze(2) if features.ndim == 4 else output.detach()
        self.shape, self.voxels = raw.shape[2:], raw[0, 0].numel()
        self.rim = max(self.padding)
        self.strides = np.cumprod([1, *(n + 2 * self.rim for n in self.shape[:0:-1])])[::-1]
        taps = np.argwhere(np.ones(self.weight.shape[2:])) - self.padding
        self.taps = torch.as_tensor(taps @ self.strides, device=raw.device)
        self.input_rows, self.standard_rows, self.slope_rows = map(self.rows, (self.input, self.standard, self.slope))
        self.shared = [self.weight_gradient(field) for field in (torch.ones_like(self.standard), self.standard)]

    def rows(self, tensor: torch.Tensor) -> torch.Tensor:
        return functional.pad(tensor[0].movedim(0, -1), [0, 0, *[self.rim] * 6]).flatten(0, 2)

    def weight_gradient(self, field: torch.Tensor) -> torch.Tensor:
        """(channels out, taps x channels in), for a gradient at the convolution's output that fills the tile."""
        gradient = conv3d_weight(self.input, self.weight.shape, field, padding=self.padding)
        return gradient.movedim(1, -1).flatten(1)

    def sums_of_field(self, after: torch.Tensor) -> torch.Tensor:
        """Per channel: the weights' sums, then dbeta and dgamma. `after` is the gradient at the block's output."""
        dz = after.mul_(self.slope)
        ends = torch.stack([dz.sum((0, 2, 3, 4)), (dz * self.standard).sum((0, 2, 3, 4))], 1)
        return torch.cat([self.weight_gradient(dz), ends], 1)

    def sums_of_lesion(self, at: torch.Tensor, after: torch.Tensor) -> torch.Tensor:
        """The same, for a gradient that is zero except in the rows `at`."""
        dz = after * self.slope_rows[at]
        parts = zip(at.split(_VOXELS_AT_ONCE), dz.split(_VOXELS_AT_ONCE), strict=True)
        weights = torch.stack([part.T @ self._neighbours(rows) for rows, part in parts]).sum(0)
        return torch.column_stack([weights, dz.sum(0), (dz * self.standard_rows[at]).sum(0)])

    def _neighbours(self, rows: torch.Tensor) -> torch.Tensor:
        around = (rows[:, None] + self.taps).clamp_(0, len(self.input_rows) - 1)  # off the patch, the slope is 0 anyway
        return self.input_rows.index_select(0, around.flatten()).view(len(rows), -1)

    def gradient(self, sums: torch.Tensor) -> torch.Tensor:
        """From sums to the flat gradient of the weights, beta and gamma. The bias has none: the norm removes it."""
        local, beta, gamma = sums[..., :-2], sums[..., -2:-1], sums[..., -1:]
        weights = self.scale[:, None] * (local - (beta * self.shared[0] + gamma * self.shared[1]) / self.voxels)
        return torch.cat([weights, beta, gamma], -1).flatten(-2)

    def lesion_back(self, at: torch.Tensor, after: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """A lesion's local gradient, taken from the block's output to its input."""
        dy = after * self.slope_rows[at] * self.scale
        reached, places = (at[:, None] + self.taps).unique(return_inverse=True)
        before, kernel = dy.new_zeros(len(reached), self.weight.shape[1]), self.weight.movedim(1, -1).flatten(1)
        for where, part in zip(places.split(_VOXELS_AT_ONCE), dy.split(_VOXELS_AT_ONCE), strict=True):
            before.index_add_(0, where.flatten(), (part @ kernel).view(-1, before.shape[1]))
        return reached, before

    def shared_back(self, beta_and_gamma: torch.Tensor) -> torch.Tensor:
        """The part that fills the tile, taken from the convolution's output to the block's input.

        `beta_and_gamma` is (channels in, channels out, 2): each input channel may stand for another mix of lesions.
        """
        beta, gamma = (-beta_and_gamma.permute(2, 1, 0) * self.scale[:, None] / self.voxels)[..., None, None, None]
        for_ones, for_standard = (beta * self.weight).sum(0, keepdim=True), gamma * self.weight
        field = functional.conv_transpose3d(self.standard, for_standard, padding=self.padding)
        # The ones give a constant, except on the patch's faces: compute a tiny patch, and stretch its middle.
        tiny = [min(n, 2 * pad + 1) for n, pad in zip(self.shape, self.padding, strict=True)]
        constant = functional.conv_transpose3d(field.new_ones(1, 1, *tiny), for_ones, padding=self.padding)
        constant = constant.movedim(1, -1)
        for axis in (3, 2, 1):
            repeats = torch.ones(tiny[axis - 1], dtype=torch.long, device=field.device)
            repeats[len(repeats) // 2] += self.shape[axis - 1] - len(repeats)
            constant = constant.repeat_interleave(repeats, axis)
        return field.add_(constant.movedim(-1, 1))

    def shared_samples(self) -> torch.Tensor:
        """(channels in, channels out x 2, voxels): `shared_back` of each single dbeta and dgamma, at some voxels."""
        places = np.random.default_rng(0).integers(0, self.shape, (_SAMPLED_VOXELS, 3))
        around = torch.as_tensor((places + self.rim) @ self.strides, device=self.taps.device)[:, None] - self.taps
        standard = self.standard_rows[around]
        fields = torch.stack([(standard != 0).float(), standard], -1)
        return torch.einsum("vtcf,cdt,c->dcfv", fields, self.weight.flatten(2), self.scale).flatten(1, 2)


@torch.no_grad()
def _by_shared_sums(
    network: Network, classes: Classes, traces: list[_Trace], seeds: Sequence[Seed], blocks: list[nn.Sequential]
) -> torch.Tensor:
    last, first = traces[-1], traces[0]
    starts = [_at_output(network, classes, last, seed) for seed in seeds]
    sums = {last: torch.stack([last.sums_of_lesion(*start) for start in starts])}
    if first is not last and first.block in blocks:
        sums[first] = torch.stack([first.sums_of_lesion(*last.lesion_back(*start)) for start in starts])
        shared = sums[last][..., -2:].flatten(1)
        for shares, mix in _principal_mixes(shared, last.shared_samples()):
            sums[first] += shares[..., None] * first.sums_of_field(last.shared_back(mix.unflatten(1, (-1, 2))))
    return torch.cat([trace.gradient(sums[trace]) for trace in traces if trace.block in blocks], 1)


def _at_output(network: Network, classes: Classes, last: _Trace, seed: Seed) -> tuple[torch.Tensor, torch.Tensor]:
    """A lesion's rows, and the gradient there at the last block's output."""
    features = as_volume(last.output)[0][:, *seed.indices.T]
    with torch.enable_grad():
        features.requires_grad_()
        line = features.view(1, len(features), *[1] * (last.output.ndim - 3), -1)
        odds = classes.lesion_log_odds(as_volume(network.head(line))).flatten()
        (after,) = torch.autograd.grad(odds, features, odds.new_tensor(seed.weights))
    return torch.as_tensor((seed.indices + last.rim) @ last.strides, device=after.device), after.T


def _principal_mixes(shared: torch.Tensor, samples: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """The fewest mixes of lesions whose fields, summed, leave no lesion's more than `_RESIDUAL` off.

    Each comes as every lesion's share of it (lesions, channels), and its (dbeta, dgamma) for every channel.
    """
    fields = (shared @ samples).cpu().double()
    lengths = fields.square().sum((0, 2)).sqrt().clamp(min=1e-30)[:, None]
    fields /= lengths
    energies, mixes = (part.flip(-1) for part in torch.linalg.eigh(fields @ fields.mT))
    left = 1 - (mixes.square() * energies[:, None]).sum(0).cumsum(1)
    count = int((left[fields.any(2).any(0)] > _RESIDUAL**2).any(0).sum()) + 1
    for mix in mixes[..., :count].unbind(-1):
        yield (mix.T * lengths).to(shared), (mix @ (shared.cpu() / lengths)).to(shared)


def _per_channel(values: torch.Tensor) -> torch.Tensor:
    return values.view(1, -1, 1, 1, 1)
