"""Each member's own outline of each lesion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from uqseg.imaging.grid import Grid
from uqseg.lesions.regions import Regions
from uqseg.model.predict import Prediction

POSSIBLE = 0.1
_THRESHOLDS = np.linspace(POSSIBLE, 1 - POSSIBLE, 9)


@dataclass(frozen=True, eq=False)
class MemberOutlines:
    """`regions` has each lesion with its rim. For each of their voxels, `found` says which members call it lesion.

    A single pass has no members, so its outlines at nine thresholds of the probability stand in.
    """

    regions: Regions
    is_inside: np.ndarray
    probability: np.ndarray
    found: np.ndarray

    @classmethod
    def of(cls, prediction: Prediction, network_grid: Grid, lesions: Regions, rims: Regions) -> MemberOutlines:
        indices, owners = (
            np.concatenate([getattr(part, name) for part in (lesions, rims)]) for name in ("indices", "owners")
        )
        regions = Regions.grouped(lesions.grid, indices, owners, len(lesions))
        is_inside = np.argsort(owners, kind="stable") < len(lesions.indices)
        probability = regions.values(prediction.probability).astype(float).clip(1e-6, 1 - 1e-6)
        if prediction.members is None:
            return cls(regions, is_inside, probability, probability[:, None] > _THRESHOLDS)
        nearest = network_grid.to_index(lesions.grid.to_lps(regions.indices)).round(4).round().astype(int)
        return cls(regions, is_inside, probability, prediction.members.find(nearest, logit(probability)))

    def sums(self, values: np.ndarray | float) -> np.ndarray:
        """(lesions, members): of one value for each voxel, within each member's outline."""
        return np.stack([self.regions.sum(values * found) for found in self.found.T], 1)

    @property
    def agreement(self) -> np.ndarray:
        """The members' mean Dice with the final outline."""
        sizes = self.regions.sum(self.is_inside)[:, None]
        return (2 * self.sums(self.is_inside) / (sizes + self.sums(1.0))).mean(1)

    @property
    def soft_dice(self) -> np.ndarray:
        """The Dice that the final outline would have if the probabilities were right."""
        sums = self.regions.sum
        return 2 * sums(self.probability * self.is_inside) / sums(self.probability + self.is_inside)
