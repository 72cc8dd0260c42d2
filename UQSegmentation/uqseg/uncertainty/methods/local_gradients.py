"""Local Gradients: the L1 norm of the gradient of a lesion's target T over decoder blocks (Schott 2025, eq. 14-16).

The thesis is silent on tiles. Here T and its slope come from the probability that the user sees, blended over tiles,
mirrors and folds; each voxel's slope then flows back through the tile that weighs most there. Folds are averaged.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
import torch

from uqseg.model.model import Model
from uqseg.model.tiles import Tile, lay_tiles
from uqseg.options import Options
from uqseg.uncertainty.gradients import Seed, block_names, tile_gradients
from uqseg.uncertainty.method import Evidence, Method


def _obstacle(model: Model, options: Options) -> str | None:
    known = block_names(model.networks[0])
    unknown = set(options.gradient_blocks or ()) - set(known)
    return f"the decoder has no block {', '.join(sorted(unknown))} (it has {', '.join(known)})" if unknown else None


def slopes(evidence: Evidence) -> np.ndarray:
    """dT/d(log-odds) for each voxel of the lesions."""
    lesions, probability = evidence.lesions, evidence.lesion_probabilities.clip(1e-6, 1 - 1e-7)
    slope = probability * (1 - probability) / lesions.sizes[lesions.owners]
    if evidence.options.gradient_target == "kl":
        slope *= np.log(probability * evidence.model.classes.count) + 1
    return slope


def _seeds_by_tile(evidence: Evidence) -> dict[Tile, dict[int, Seed]]:
    lesions, grid = evidence.lesions, evidence.prepared.placement.grid
    nearest = grid.to_index(lesions.grid.to_lps(lesions.indices)).round(4).round().clip(0, np.array(grid.shape) - 1)
    keys = lesions.owners * grid.size + np.ravel_multi_index(nearest.astype(np.intp).T, grid.shape)
    keys, inverse = np.unique(keys, return_inverse=True)
    weights, owners = np.bincount(inverse, slopes(evidence)), keys // grid.size
    indices = np.stack(np.unravel_index(keys % grid.size, grid.shape), 1)
    seeds: dict[Tile, dict[int, Seed]] = {}
    for tile in lay_tiles(grid.shape, evidence.model.plans.patch):
        if len(rows := np.flatnonzero(tile.owns(indices))):
            parts = np.split(rows, np.flatnonzero(np.diff(owners[rows])) + 1)
            seeds[tile] = {int(owners[p[0]]): Seed(tile.to_patch(indices[p]), weights[p]) for p in parts}
    return seeds


def _scores(evidence: Evidence) -> np.ndarray:
    model, by_tile = evidence.model, _seeds_by_tile(evidence)
    scores = np.zeros(len(evidence.lesions))
    for fold, network in enumerate(model.networks):
        tiles_left = Counter(lesion for seeds in by_tile.values() for lesion in seeds)
        unfinished: dict[int, torch.Tensor] = {}
        for number, (tile, seeds) in enumerate(by_tile.items()):
            evidence.progress("Local Gradients", (fold + number / len(by_tile)) / len(model.networks))
            patch = network.as_input(tile.cut(evidence.prepared.image)[None])
            blocks = evidence.options.gradient_blocks
            gradients = tile_gradients(network, model.classes, patch, list(seeds.values()), blocks)
            for lesion, gradient in zip(seeds, gradients, strict=True):
                unfinished[lesion] = gradient + unfinished.get(lesion, 0)
                tiles_left[lesion] -= 1
                if not tiles_left[lesion]:
                    scores[lesion] += unfinished.pop(lesion).abs().sum().item() / len(model.networks)
    return scores


METHOD = Method(
    title="Local Gradients",
    scale=(0.0, 400.0),
    lesion_scores=_scores,
    obstacle=_obstacle,
    free=False,
    normalised=True,
    unbounded=True,
)
