"""The default: the Mahalanobis distance of what the first two stages' norms erase.

Instance norm removes each channel's mean and variance, which is just where noise, blur, contrast and anatomy show.
A scan is the average of those means and log-variances over patches that cover it. A few scans cannot give a covariance
in so many dimensions, so the covariance between patches of one scan is added: it spans the same anatomical variation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy import linalg
from torch import nn

from uqseg.model.model import Fold
from uqseg.model.network import as_volume
from uqseg.model.tiles import lay_tiles
from uqseg.ood.measure import Arrays, Measure

_STAGES, _LAYERS = 2, 4
_MOST_PATCHES = 64
_EMPTY_BELOW = 0.05  # standard deviation, in normalised units
_WITHIN_WEIGHT, _RIDGE = 0.1, 1e-4


@torch.no_grad()
def _describe(fold: Fold, image: torch.Tensor) -> Arrays:
    tiles = lay_tiles(image.shape[1:], fold.model.plans.patch, step=1)
    tiles = [tile for tile in tiles if image[:, *tile.box][..., ::2, ::2].std((1, 2, 3)).max() > _EMPTY_BELOW] or tiles
    chosen = np.unique(np.linspace(0, len(tiles) - 1, _MOST_PATCHES).round().astype(int))
    found: list[torch.Tensor] = []

    def record(layer: nn.Module, inputs: object, output: torch.Tensor) -> None:
        if len(found) < _LAYERS:
            features = as_volume(output)[0]
            # The outermost voxels see the padding, and at full resolution every second voxel is plenty.
            inner = slice(1, -1, 2 if features[0].numel() > 50_000 else 1)
            values = features[:, *(inner if n > 2 else slice(None) for n in features.shape[1:])]
            values = values.movedim(0, -1).flatten(0, 2)
            mean = values.mean(0)
            found.append(torch.cat([mean, ((values - mean).square().mean(0) + 1e-4).log()]))

    hooks = [layer.register_forward_hook(record) for layer in fold.network.encoder_convolutions]
    patches = []
    try:
        for number in chosen:
            found.clear()
            fold.network.encode(fold.network.as_input(tiles[number].cut(image)[None]), stop=_STAGES)
            patches.append(torch.cat(found).cpu().double().numpy())
    finally:
        for hook in hooks:
            hook.remove()
    return {"patches": np.array(patches)}


def _fit(scans: Sequence[Arrays], weights: np.ndarray) -> Arrays:
    means = np.array([scan["patches"].mean(0) for scan in scans])
    within = np.concatenate(
        [(s["patches"] - m) * np.sqrt(w / len(s["patches"])) for s, m, w in zip(scans, means, weights, strict=True)]
    )
    covariance = np.cov(means.T, aweights=weights, ddof=0) + _WITHIN_WEIGHT * within.T @ within
    covariance += np.diag(_RIDGE * np.diag(covariance) + 1e-9)
    whitening = linalg.solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True)
    return {"mean": weights @ means, "whitening": whitening}


def _score(fold: Fold, state: Arrays, scan: Arrays) -> float:
    return float(np.sqrt(np.mean((state["whitening"] @ (scan["patches"].mean(0) - state["mean"])) ** 2)))


MEASURE = Measure(title="Norm statistics", describe=_describe, fit=_fit, score=_score, thick_copies=True)
