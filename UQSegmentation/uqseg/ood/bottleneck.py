"""The bottleneck features that the thesis's measures compare, and the patches they are taken from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from uqseg.model.model import Fold
from uqseg.model.network import as_volume
from uqseg.model.tiles import lay_tiles
from uqseg.ood.measure import Arrays

_MOST_PATCHES = 4


def central_patches(image: torch.Tensor, patch: Sequence[int]) -> torch.Tensor:
    """As many patches as fit along the first axis, four at most, spaced evenly and centred across the scan.

    A scan cropped to one organ gets the thesis's single central patch. A scan's score is the mean over its patches.
    """
    count = int(np.clip(image.shape[1] // patch[0], 1, _MOST_PATCHES))
    patches = []
    for number in range(count):
        centres = np.array(image.shape[1:]) * ((number + 0.5) / count, 0.5, 0.5)
        starts = np.maximum(0, np.round(centres - np.array(patch) / 2)).astype(int)
        part = image[:, *map(slice, starts, starts + patch)]
        patches.append(lay_tiles(part.shape[1:], patch)[0].cut(part))
    return torch.stack(patches)


@torch.no_grad()
def describe_bottleneck(fold: Fold, image: torch.Tensor) -> Arrays:
    """Features are (patches, channels, z, y, x)."""
    patches = central_patches(image, fold.model.plans.patch)
    features = [as_volume(fold.network.encode(fold.network.as_input(patch[None]))[-1]) for patch in patches]
    return {"features": torch.cat(features).cpu().double().numpy()}


def pooled(scans: Sequence[Arrays], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every patch's features, and its share of its scan's weight."""
    counts = np.array([len(scan["features"]) for scan in scans])
    return np.concatenate([scan["features"] for scan in scans]), np.repeat(weights / counts, counts)


def fit_mean(scans: Sequence[Arrays], weights: np.ndarray) -> Arrays:
    features, shares = pooled(scans, weights)
    return {"mean": np.average(features, 0, shares)}
