"""The random walker on plain arrays."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike

from uqseg.errors import InputError
from uqseg.model.cpu.threads import one_thread
from uqseg.model.device import choose_device
from uqseg.walker.edges import BETA, edge_weights
from uqseg.walker.inputs import as_channels, as_probability, as_spacing, as_tensor
from uqseg.walker.solver import BACKGROUND, FOREGROUND, TOLERANCE, UNKNOWN, solve


@one_thread()
def random_walker(
    image: np.ndarray,
    seeds: np.ndarray,
    spacing: ArrayLike = (1, 1, 1),
    *,
    beta: float = BETA,
    prior: np.ndarray | None = None,
    prior_weight: float = 0.05,
    start: np.ndarray | None = None,
    tolerance: float = TOLERANCE,
    device: str = "auto",
) -> np.ndarray:
    """The probability that a walk from each voxel meets a foreground seed first, as float32.

    Args:
        image: 3D, or (channels, z, y, x) for PET and CT together.
        seeds: 0 for unknown, 1 for background and 2 for foreground.
        spacing: In mm, in the array's axis order.
        beta: How strongly a step in intensity holds a walk back.
        prior: A probability that each voxel is drawn to by `prior_weight`, where an edge weighs at most 1.
        start: An earlier answer, which only saves time.
        tolerance: The error that may be left in the probability.
        device: As in `Options`.

    Raises:
        InputError: If there are no seeds, or the arrays do not fit each other.

    Example:
        >>> image, seeds = np.zeros((2, 8, 8, 8))
        >>> image[:4], seeds[0], seeds[7] = 100, 2, 1
        >>> int((uqseg.random_walker(image, seeds) > 0.5).sum())
        256
    """
    channels, seeds, spacing_mm = as_channels(image), np.asarray(seeds), as_spacing(spacing)
    shape = channels.shape[1:]
    if seeds.shape != shape:
        raise InputError(f"The seeds must have the image's shape {shape}, not {seeds.shape}.")
    counts = [np.count_nonzero(seeds == value) for value in (UNKNOWN, BACKGROUND, FOREGROUND)]
    if sum(counts) != seeds.size:
        raise InputError("Seeds must be 0 (unknown), 1 (background) or 2 (foreground).")
    if not (beta >= 0 and 0 < prior_weight < np.inf and tolerance > 0):
        raise InputError(
            f"beta must be 0 or more, and prior_weight and tolerance above 0, not {beta}, {prior_weight}, {tolerance}."
        )
    if prior is None and not all(counts[1:]):
        if not any(counts[1:]):
            raise InputError("There are no seeds; mark some voxels as background (1) and some as foreground (2).")
        return np.full(shape, bool(counts[FOREGROUND]), np.float32)  # every walk ends at the only class there is
    where = choose_device(device).device
    maps = {
        name: torch.from_numpy(as_probability(name, values, shape).astype(np.float32, order="C")).to(where)
        for name, values in (("prior", prior), ("start", start))
        if values is not None
    }
    edges = edge_weights(as_tensor(channels).to(where), spacing_mm.tolist(), beta)
    held = torch.from_numpy(seeds.astype(np.uint8, order="C")).to(where)
    return solve(edges, held, prior_weight=prior_weight, tolerance=tolerance, **maps).cpu().numpy()
