"""What the structure looks like, learnt from the voxels that are labelled so far."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

_LEVELS, _BINS, _SAMPLES = 256, 32, 8000
_EMPTY_BIN = 0.02
CHANNELS_SEEN = 2


class Appearance:
    """Of an image of (channels, z, y, x). Nothing that it gives depends on the image's units or type."""

    def __init__(self, image: np.ndarray, spacing_mm: np.ndarray) -> None:
        voxel = spacing_mm.prod() ** (1 / 3) / spacing_mm
        self._image = image
        self._levels = [
            [
                _levels(ndimage.gaussian_filter(channel, width * voxel, mode="nearest", truncate=2.5))
                for width in (0, 0.8, 2)
            ]
            for channel in image
        ]

    def contrast(self, inside: np.ndarray) -> list[np.ndarray]:
        """How much brighter than the structure each voxel is, by value and by rank, in the first two channels.

        `inside` weighs the voxels that are examples of the structure.
        """
        maps, total = [], inside.sum()
        for channel, (level, *_) in zip(self._image[:CHANNELS_SEEN], self._levels, strict=False):
            above = channel - (channel * inside).sum() / total
            maps.append(np.arcsinh(above * (2 / (np.abs(above).mean() + np.float32(1e-9)))) / 2)
            maps.append((level - (level * inside).sum() / total) * np.float32(3 / _LEVELS))
        return maps + [np.zeros_like(inside)] * (2 * CHANNELS_SEEN - len(maps))

    def likeness(self, inside: np.ndarray, outside: np.ndarray) -> list[np.ndarray]:
        """From -1 to 1, by fine texture and by coarse. The two arguments weigh the examples of either side."""
        examples = [(where := np.flatnonzero(side), side.ravel()[where]) for side in (inside, outside)]
        sharp, soft = [], []
        for levels in self._levels:
            raw, near, wide = (_balanced_bins(level, examples) for level in levels)
            sharp.append(_log_ratio(raw * _BINS + near, examples))
            soft.append(_log_ratio(near * _BINS + wide, examples))
        # Channels are not independent, so their evidence adds up as its square root.
        return [np.tanh(sum(ratios) / np.float32(2 * len(ratios) ** 0.5)) for ratios in (sharp, soft)]


def _levels(values: np.ndarray) -> np.ndarray:
    """Each voxel's rank. Equal values share the middle of their ranks."""
    some = np.sort(values.ravel()[:: 1 + 2 * (values.size // (2 * _SAMPLES))])
    knots, counts = np.unique(some[np.linspace(0, len(some) - 1, _LEVELS).astype(int)], return_counts=True)
    middles = (counts.cumsum() - (counts + 1) // 2).astype(np.uint8)
    return middles[np.searchsorted((knots[1:] + knots[:-1]) / 2, values)]


def _balanced_bins(level: np.ndarray, examples: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Bins that are equally full when structure and background count the same."""
    shares = sum(np.bincount(level.ravel()[where], weights, _LEVELS) / weights.sum() for where, weights in examples)
    return ((np.cumsum(shares) - shares / 2) * ((_BINS - 1) / 2)).round().astype(np.int16)[level]


def _log_ratio(bins: np.ndarray, examples: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The log of the ratio of two smoothed histograms."""
    logs = []
    for where, weights in examples:
        density = ndimage.gaussian_filter(np.bincount(bins.ravel()[where], weights, _BINS**2).reshape(_BINS, -1), 2)
        logs.append(np.log(density / density.mean() + _EMPTY_BIN))
    return (logs[0] - logs[1]).astype(np.float32).ravel()[bins]
