"""A network's passes over the mirror images of a patch."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch

from uqseg.model.network import Network, as_volume

Mirror = tuple[int, ...]
"""The axes to flip, counted from the end."""


def mirrors_of(axes: Sequence[int]) -> list[Mirror]:
    """Every combination, starting with none."""
    from_end = [axis - 3 for axis in axes]
    return [mirror for count in range(len(axes) + 1) for mirror in itertools.combinations(from_end, count)]


def mixed_precision(device: torch.device) -> torch.autocast:
    """Half precision on CUDA, as in nnU-Net, and float32 elsewhere."""
    is_cuda = device.type == "cuda"
    return torch.autocast("cuda" if is_cuda else "cpu", enabled=is_cuda)


@torch.no_grad()
def run_passes(network: Network, patch: torch.Tensor, mirrors: Sequence[Mirror]) -> list[torch.Tensor]:
    """One batch: the float32 logits (heads, *patch) of each mirror image, mirrored back."""
    batch = network.as_input(torch.stack([patch.flip(mirror) for mirror in mirrors]))
    with mixed_precision(network.device):
        logits = as_volume(network.logits(batch))
    return [one.float().contiguous().flip(mirror) for one, mirror in zip(logits, mirrors, strict=True)]
