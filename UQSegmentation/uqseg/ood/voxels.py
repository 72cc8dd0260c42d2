"""Where a scan is unusual: each voxel's last features against those of its predicted class (Schott 2025, 5.3.2)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from uqseg.model.model import Fold
from uqseg.model.network import as_volume
from uqseg.model.prepare import Prepared
from uqseg.model.tiles import Tile, blend, lay_tiles
from uqseg.ood.measure import Arrays
from uqseg.progress import Progress, silent

_FEWEST_VOXELS = 100  # a class with fewer is compared with all classes together


@torch.no_grad()
def class_sums(fold: Fold, image: torch.Tensor) -> np.ndarray:
    """(3, labels, channels): each predicted label's voxel count, sum of features and sum of their squares."""
    sums: np.ndarray | float = 0.0
    labels_count = max(fold.model.dataset.head_labels) + 1
    for tile in lay_tiles(image.shape[1:], fold.model.plans.patch, step=1):
        features, labels = (part[tile.inner][:, ::2, ::2].flatten(0, 2).cpu() for part in _look(fold, image, tile))
        zeros = torch.zeros(labels_count, features.shape[1], dtype=torch.float64)
        sums += np.array([zeros.index_add(0, labels, features.double() ** power).numpy() for power in range(3)])
    return np.asarray(sums)


def fit_classes(scans: Sequence[np.ndarray], weights: np.ndarray) -> Arrays:
    sums = np.average(scans, 0, weights / weights.max()) * (weights / weights.max()).sum()
    count, total, squares = np.where(sums[0] >= _FEWEST_VOXELS, sums, sums.sum(1, keepdims=True))
    variance = np.maximum(squares / count - (total / count) ** 2, 0)
    return {"mean": total / count, "deviation": np.sqrt(variance + 0.01 * variance.mean() + 1e-12)}


@torch.no_grad()
def ood_map(fold: Fold, state: Arrays, prepared: Prepared, progress: Progress = silent) -> np.ndarray:
    """The root mean square of the features' z-scores, on the scan's grid. About 1 is usual."""
    shape = prepared.placement.grid.shape
    tiles = lay_tiles(shape, fold.model.plans.patch, step=0.75)

    def distances() -> Iterator[torch.Tensor]:
        for number, tile in enumerate(tiles):
            progress("Finding where the scan is unusual", number / len(tiles))
            features, labels = _look(fold, prepared.image, tile)
            features -= features.new_tensor(state["mean"])[labels]
            features /= features.new_tensor(state["deviation"])[labels]
            yield features.square_().mean(-1).sqrt_()[None]

    result = np.empty(shape, np.float32)
    for rows, run in blend(tiles, distances(), shape):
        result[rows] = run[0].cpu().numpy()
    return prepared.placement.restore(result)


def _look(fold: Fold, image: torch.Tensor, tile: Tile) -> tuple[torch.Tensor, torch.Tensor]:
    """Features as (z, y, x, channels), and the predicted labels."""
    features = fold.network.decode(fold.network.encode(fold.network.as_input(tile.cut(image)[None])))
    labels = fold.model.classes.labels(as_volume(fold.network.head(features))[0])
    return as_volume(features)[0].movedim(0, -1), labels.long()
