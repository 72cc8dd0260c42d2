"""A residual U-Net with no normalisation over space, so that it takes windows of any size."""

from __future__ import annotations

import functools
import itertools
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from uqseg.model.cpu.layers import replace_layers
from uqseg.walker.prior.features import COUNT

WEIGHTS = Path(__file__).with_name("weights.pt")
_WIDTHS = (16, 32, 64, 96)
_MULTIPLE = 2 ** (len(_WIDTHS) - 1)


class _Block(nn.Module):
    """Each voxel's channels are normalised, without which most units of the deep levels die in training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv3d(width, width, 3, padding=1) for _ in range(2))
        self._is_deep = width > _WIDTHS[0]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        change = x
        for layer in self.layers:
            if self._is_deep:
                change = functional.layer_norm(change.movedim(1, -1), change.shape[1:2]).movedim(-1, 1)
            change = layer(functional.silu(change))
        return x + change


class PriorNetwork(nn.Module):
    """From (batch, `COUNT`, z, y, x) of any size to the log-odds of the structure, as (batch, z, y, x)."""

    def __init__(self) -> None:
        super().__init__()
        pairs = list(itertools.pairwise(_WIDTHS))
        self.stem = nn.Conv3d(COUNT, _WIDTHS[0], 3, padding=1)
        self.downs = nn.ModuleList(
            nn.Sequential(nn.Conv3d(fine, coarse, 2, 2), _Block(coarse)) for fine, coarse in pairs
        )
        self.bottom = _Block(_WIDTHS[-1])
        self.ups = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, 2) for fine, coarse in pairs)
        self.decoders = nn.ModuleList(_Block(fine) for fine, _ in pairs)
        self.head = nn.Linear(_WIDTHS[0], 1)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        shape = maps.shape[2:]
        padded = functional.pad(maps, [amount for n in shape[::-1] for amount in (0, -n % _MULTIPLE)])
        levels = [self.stem(padded.contiguous(memory_format=torch.channels_last_3d))]
        for down in self.downs:
            levels.append(down(functional.silu(levels[-1])))
        x = self.bottom(levels.pop())
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            x = decoder(levels.pop() + up(x))
        return 4 * self.head(x.movedim(1, -1))[:, *map(slice, shape), 0].float()


@functools.cache
def trained_network(device: torch.device) -> PriorNetwork:
    network = PriorNetwork()
    network.load_state_dict(torch.load(WEIGHTS, weights_only=True))
    replace_layers(network)
    return network.requires_grad_(False).to(device)
