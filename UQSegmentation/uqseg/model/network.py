"""What inference, the uncertainty methods and the scan check need of a network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import nn

Between = Callable[[int, torch.Tensor], torch.Tensor]
"""Takes a stage's depth (0 is full resolution) and output, and gives what flows on."""


def unchanged(depth: int, features: torch.Tensor) -> torch.Tensor:
    return features


def as_volume(output: torch.Tensor) -> torch.Tensor:
    """A network's logits or features as (batch, channels, z, y, x), also if it is 2D."""
    return output.unsqueeze(2) if output.ndim == 4 else output


class Network(Protocol):
    """One trained encoder-decoder. Its methods take what `as_input` or another of them gave."""

    @property
    def device(self) -> torch.device: ...

    @property
    def stage_count(self) -> int:
        """Of the encoder."""

    @property
    def width(self) -> int:
        """The channels of its features at full resolution."""

    @property
    def reduction(self) -> np.ndarray:
        """By how much the encoder shrinks each axis of the 3D patch."""

    @property
    def encoder_convolutions(self) -> Sequence[nn.Module]: ...

    @property
    def decoder_blocks(self) -> Sequence[Sequence[nn.Sequential]]:
        """Level by level from the bottleneck. A block begins with its convolution and ends with its activation."""

    @property
    def dropout_layers(self) -> Sequence[nn.Module]:
        """Those that it was trained with."""

    def move_to(self, device: torch.device) -> None: ...

    def as_input(self, patches: torch.Tensor) -> torch.Tensor:
        """(batch, channels, z, y, x) in the rank, layout and place that it wants."""

    def logits(self, patches: torch.Tensor) -> torch.Tensor:
        """The whole pass, as fast as the device allows."""

    def encode(
        self,
        patches: torch.Tensor,
        *,
        done: Sequence[torch.Tensor] = (),
        stop: int | None = None,
        between: Between = unchanged,
    ) -> list[torch.Tensor]:
        """The outputs of the encoder's stages before `stop`, going on from those `done`. The last is the bottleneck."""

    def last_level_input(self, skips: Sequence[torch.Tensor]) -> torch.Tensor:
        """What enters the first of the last level's `decoder_blocks`."""

    def decode(self, skips: Sequence[torch.Tensor], between: Between = unchanged) -> torch.Tensor:
        """The full-resolution features that the logits are made from."""

    def head(self, features: torch.Tensor) -> torch.Tensor:
        """From those features to logits, voxel by voxel."""
