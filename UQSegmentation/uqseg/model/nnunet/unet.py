"""nnU-Net's plain and residual-encoder U-Nets as a `Network`. No other file knows how they are built."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from uqseg.model.cpu.layers import Convolution, replace_layers
from uqseg.model.cpu.slabs import through_layers
from uqseg.model.cpu.upsampling import DecoderLevel
from uqseg.model.network import Between, unchanged


class UNet:
    """`module` is the network library's, with its trained weights."""

    def __init__(self, module: Any, rank: int) -> None:
        self._module, self._rank = module, rank
        self._encoder, self._decoder = module.encoder, module.decoder
        strides = np.reshape(self._encoder.strides, (-1, rank))
        if strides.min() < 1:
            raise ValueError(f"strides {strides.tolist()}")
        module.float().eval().requires_grad_(False)
        replace_layers(module)
        self.reduction = np.r_[1, strides.prod(0)][-3:]
        self.stage_count = len(self._encoder.stages)
        self.width = int(self._encoder.output_channels[0])
        self.encoder_convolutions = [layer for layer in self._encoder.modules() if isinstance(layer, Convolution)]
        self.decoder_blocks = [[block.all_modules for block in stage.convs] for stage in self._decoder.stages]
        self.dropout_layers = [
            layer for layer in module.modules() if isinstance(layer, nn.modules.dropout._DropoutNd) and layer.p
        ]
        self._cpu_levels = [
            DecoderLevel(upsample, _layers(stage))
            for upsample, stage in zip(self._decoder.transpconvs, self._decoder.stages, strict=True)
        ]

    @property
    def device(self) -> torch.device:
        return next(self._module.parameters()).device

    def sha256(self) -> str:
        """Of the weights alone, so that a checkpoint stripped of its training state is still the same model."""
        digest = hashlib.sha256()
        for parameter in self._module.parameters():
            digest.update(parameter.contiguous().numpy().data)
        return digest.hexdigest()

    def move_to(self, device: torch.device) -> None:
        self._module.to(device, memory_format=self._memory_format(device))

    def as_input(self, patches: torch.Tensor) -> torch.Tensor:
        patches = patches.squeeze(2) if self._rank == 2 else patches
        return patches.to(self.device, memory_format=self._memory_format(self.device))

    def logits(self, patches: torch.Tensor) -> torch.Tensor:
        suits_cpu_kernels = patches.device.type == "cpu" and self._rank == 3 and len(patches) == 1
        if torch.is_grad_enabled() or not suits_cpu_kernels:
            return self._module(patches)
        first = self._encoder.stages[0]
        is_plain = isinstance(first, nn.Sequential) and len(first) == 1
        skips = self.encode(patches, done=[through_layers(_layers(first[0]), patches.clone())] if is_plain else [])
        features = skips.pop()
        for level in self._cpu_levels:
            features = level(features, skips.pop())
        return self.head(features)

    def encode(
        self,
        patches: torch.Tensor,
        *,
        done: Sequence[torch.Tensor] = (),
        stop: int | None = None,
        between: Between = unchanged,
    ) -> list[torch.Tensor]:
        skips = list(done)
        if skips:
            features = skips[-1]
        else:
            stem = getattr(self._encoder, "stem", None)
            features = patches if stem is None else stem(patches)
        for depth in range(len(skips), self.stage_count if stop is None else stop):
            features = between(depth, self._encoder.stages[depth](features))
            skips.append(features)
        return skips

    def last_level_input(self, skips: Sequence[torch.Tensor], between: Between = unchanged) -> torch.Tensor:
        features = skips[-1]
        for level, depth in enumerate(range(len(skips) - 2, -1, -1)):
            features = torch.cat([self._decoder.transpconvs[level](features), skips[depth]], 1)
            if depth:
                features = between(depth, self._decoder.stages[level](features))
        return features

    def decode(self, skips: Sequence[torch.Tensor], between: Between = unchanged) -> torch.Tensor:
        return self._decoder.stages[-1](self.last_level_input(skips, between))

    def head(self, features: torch.Tensor) -> torch.Tensor:
        return self._decoder.seg_layers[-1](features)

    def _memory_format(self, device: torch.device) -> torch.memory_format:
        """oneDNN convolves channels-last without reordering. A GPU keeps the layout that nnU-Net itself runs there."""
        if device.type != "cpu":
            return torch.contiguous_format
        return torch.channels_last_3d if self._rank == 3 else torch.channels_last


def _layers(stage: Any) -> list[nn.Module]:
    return [layer for block in stage.convs for layer in block.all_modules]
