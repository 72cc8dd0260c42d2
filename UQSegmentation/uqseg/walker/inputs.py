"""Check the arrays that callers give the walker."""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.typing import ArrayLike

from uqseg.errors import InputError

MAX_BOX_VOXELS = 150_000_000


def as_channels(image: np.ndarray) -> np.ndarray:
    image = np.asarray(image)
    if image.ndim not in (3, 4) or not image.size or image.dtype.kind not in "biuf":
        raise InputError(
            f"The image must be numbers in 3D, or (channels, z, y, x), not {image.dtype} of {image.shape}."
        )
    return image.reshape(-1, *image.shape[-3:])


def as_spacing(spacing: ArrayLike) -> np.ndarray:
    spacing_mm = np.array(spacing, float)
    if spacing_mm.shape != (3,) or not (np.isfinite(spacing_mm) & (spacing_mm > 0)).all():
        raise InputError(
            f"The spacing must be three positive lengths in mm, in the array's axis order, not {spacing!r}."
        )
    return spacing_mm


def as_probability(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != shape or not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"The {name} must have the image's shape {shape}, and values from 0 to 1.")
    return values


def as_priors(prior: np.ndarray | None, structures: int, shape: tuple[int, ...]) -> list[np.ndarray | None]:
    """One probability, or None, for each structure."""
    if prior is None:
        return [None] * structures
    prior = np.asarray(prior)
    if prior.shape == (structures, *shape):
        return [as_probability("prior", part, shape) for part in prior]
    if structures == 1:
        return [as_probability("prior", prior, shape)]
    if prior.shape != shape or prior.dtype.kind not in "iu" or prior.min() < 0 or prior.max() > structures:
        raise InputError(
            f"The prior of {structures} structures must be their numbers in an array of the image's shape {shape}, "
            f"or a probability for each, not {prior.dtype} of {prior.shape}."
        )
    return [prior == structure for structure in range(1, structures + 1)]


def check_size(shape: tuple[int, ...]) -> None:
    if (voxels := math.prod(shape)) > MAX_BOX_VOXELS:
        raise InputError(f"The walker's box has {voxels:,} voxels, and the limit is {MAX_BOX_VOXELS:,}; crop it.")


def as_tensor(channels: np.ndarray) -> torch.Tensor:
    """Each channel scaled to 0..1 in float32, with its lowest value where it has no number."""
    check_size(channels.shape[1:])
    result = np.zeros(channels.shape, np.float32)
    for out, channel in zip(result, channels, strict=True):
        finite = np.isfinite(channel) if channel.dtype.kind == "f" else np.True_
        values = channel if finite.all() else channel[finite]
        if values.size and (span := float(values.max()) - (low := float(values.min()))):
            wide = np.float64 if channel.dtype.itemsize > 4 else np.float32
            np.multiply(np.subtract(channel, low, dtype=wide), 1 / span, out=out, where=finite, casting="same_kind")
    return torch.from_numpy(result)
