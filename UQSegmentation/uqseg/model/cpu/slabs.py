"""Large 3D convolutions a few slices at a time, with the output taking the place of the input."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from uqseg.model.cpu.layers import Convolution

SLAB_BYTES = 16 << 20


def through_layers(layers: Sequence[nn.Module], features: torch.Tensor) -> torch.Tensor:
    """For one channels-last patch, without gradients. It may overwrite `features`."""
    for layer in layers:
        if isinstance(layer, Convolution) and set(layer.stride) == {1} and features.nbytes > 2 * SLAB_BYTES:
            features = _by_slabs(layer, features[0].movedim(0, -1))[None].movedim(-1, 1)
        else:
            features = layer(features)
    return features


def _by_slabs(convolution: Convolution, source: torch.Tensor) -> torch.Tensor:
    """`source` is (z, y, x, channels)."""
    depth, halo, outputs = len(source), convolution.padding[0], len(convolution.weight)
    thickness = max(8, SLAB_BYTES // source[0].nbytes)

    def slab_from(start: int) -> torch.Tensor:
        low, high = start - halo, min(start + thickness, depth) + halo
        return functional.pad(source[max(0, low) : high], (0,) * 6 + (max(0, -low), max(0, high - depth)))

    slab, whole = slab_from(0), source if source.shape[-1] == outputs else source.new_empty(*source.shape[:3], outputs)
    for start in range(0, depth, thickness):
        result = convolution(slab[None].movedim(-1, 1), padding=(0, *convolution.padding[1:]))
        slab = slab_from(start + thickness)  # its halo is read before it is overwritten
        whole[start : start + thickness] = result[0].movedim(0, -1)
    return whole
