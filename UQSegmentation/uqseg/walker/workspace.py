"""What a strategy is given, and what it gives back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from uqseg.imaging.grid import Box
from uqseg.walker.blocks import Blocks
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import Prompt


@dataclass(frozen=True, eq=False)
class Workspace:
    """One structure in the whole image, which is (channels, z, y, x). `prior_box` holds what is inside of `prior`."""

    image: np.ndarray
    spacing_mm: np.ndarray
    device: torch.device
    structure: int = 1
    prior: np.ndarray | None = None
    prior_box: Box | None = None
    prior_uncertainty: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.image.shape[1:]


@dataclass(frozen=True, eq=False)
class Estimate:
    """Over `box`. The slice to ask for is the one with the most `doubt`, counting those within `reach_mm` too.

    `doubt` is on the grid of `blocks`, and `seeded` has the flat indices of the voxels that are beyond it. `raw_error`
    is the 1 - Dice to be expected if the strategy's probabilities were right. `blur` grows with the share of the
    structure that lies in blocks which its outline cuts. `coarse` is the network's probability on the grid of `blocks`.
    `foresee` gives the doubt that each of some slices would leave.
    """

    box: Box
    probability: np.ndarray
    doubt: np.ndarray
    blocks: Blocks
    seeded: np.ndarray
    reach_mm: float = 0.0
    raw_error: float = 1.0
    blur: float = 0.0
    coarse: np.ndarray | None = None
    foresee: Callable[[Sequence[Plane]], np.ndarray] | None = None

    @classmethod
    def of_voxels(cls, box: Box, probability: np.ndarray, doubt: np.ndarray, reach_mm: float = 0.0) -> Estimate:
        """With `doubt` for each voxel, and 0 at the seeds."""
        return cls(box, probability, doubt, Blocks(doubt.shape, (1, 1, 1)), np.zeros(0, np.intp), reach_mm)

    @functools.cached_property
    def mask(self) -> np.ndarray:
        return self.probability > 0.5

    @functools.cached_property
    def voxel_count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @functools.cached_property
    def gain(self) -> np.ndarray:
        """`doubt` for each voxel."""
        gain = self.blocks.smooth(self.doubt)
        gain.put(self.seeded, 0)
        return gain


class Strategy(Protocol):
    def estimate(self, prompts: Sequence[Prompt], seen: Box, wished: Box | None) -> Estimate:
        """`seen` holds all that is known to be inside. It depends on nothing that was asked before."""


def expected_error(probability: np.ndarray, mask: np.ndarray) -> float:
    both = np.count_nonzero(mask) + probability.sum(dtype=np.float64)
    return float(1 - 2 * probability[mask].sum(dtype=np.float64) / both) if both else 1.0
