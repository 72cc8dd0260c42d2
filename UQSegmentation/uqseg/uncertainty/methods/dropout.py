"""MC dropout: the standard deviation of the lesion probability over passes with features dropped at random.

A network trained with dropout uses its own layers. Stock nnU-Nets have none, so it is inserted at test time after the
five deepest stages (Schott 2025, section 3.2.3). The folds take the passes in turn. The mask is never touched.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from uqseg.model.moments import RunningMoments
from uqseg.model.network import Network, as_volume
from uqseg.model.passes import mixed_precision
from uqseg.model.tiles import blend, lay_tiles
from uqseg.uncertainty.method import Evidence, Method


@torch.no_grad()
def _std_map(evidence: Evidence) -> np.ndarray:
    model, options, placement = evidence.model, evidence.options, evidence.prepared.placement
    tiles = lay_tiles(placement.grid.shape, model.plans.patch)
    own_layers = [layer for network in model.networks for layer in network.dropout_layers]
    if not own_layers:
        evidence.notes.append(
            f"The model was trained without dropout, so it was inserted at test time (rate {options.dropout_rate})."
        )
    folds = model.networks[: options.dropout_passes // 2]

    def variances() -> Iterator[torch.Tensor]:
        for number, tile in enumerate(tiles):
            patch = folds[0].as_input(tile.cut(evidence.prepared.image)[None])
            variance = torch.zeros(())
            for fold, network in enumerate(folds):
                moments, passes = RunningMoments(), len(range(fold, options.dropout_passes, len(folds)))
                for logits in _samples(network, patch, passes, None if own_layers else options.dropout_rate):
                    evidence.progress("Dropout passes", number / len(tiles))
                    moments.add(model.classes.lesion_log_odds(as_volume(logits).float()).sigmoid_())
                # Within folds, since their differences are the ensemble's.
                variance = variance + moments.variance / len(folds)
            yield variance

    std = np.empty(placement.grid.shape, np.float16)
    with _dropping(own_layers, options.seed, model.device), mixed_precision(model.device):
        for rows, run in blend(tiles, variances(), std.shape):
            std[rows] = run[0].sqrt().half().cpu().numpy()
    return placement.restore(std)


def _samples(network: Network, patch: torch.Tensor, passes: int, rate: float | None) -> Iterator[torch.Tensor]:
    if rate is None:
        yield from (network.logits(patch) for _ in range(passes))
        return
    first = max(1, network.stage_count - 3)

    def drop(depth: int, features: torch.Tensor) -> torch.Tensor:
        return functional.dropout(features, rate) if depth >= first else features

    shallow = network.encode(patch, stop=first + 1)  # the same in every pass, so run once
    for _ in range(passes):
        skips = network.encode(patch, done=[*shallow[:-1], drop(first, shallow[-1])], between=drop)
        yield network.head(network.decode(skips, drop))


@contextmanager
def _dropping(layers: list, seed: int, device: torch.device) -> Iterator[None]:
    """Switch the layers on under one seed, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        try:
            nn.ModuleList(layers).train()
            yield
        finally:
            nn.ModuleList(layers).eval()


METHOD = Method(title="Spread under dropout", scale=(0.0, 0.25), voxel_map=_std_map, free=False)
