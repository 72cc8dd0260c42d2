"""What lies just outside the mask: each lesion's doubtful rim, and regions that nearly became lesions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from uqseg.lesions.regions import Regions


@dataclass(frozen=True, eq=False)
class Surroundings:
    """`rims` has one region for each lesion, perhaps empty. `near_misses` touch no lesion or rim.

    `support` has the highest value of `backing` in each of the near misses.
    """

    rims: Regions
    near_misses: Regions
    support: np.ndarray

    @classmethod
    def of(cls, lesions: Regions, backing: np.ndarray, possible_from: float) -> Surroundings:
        """`backing` says of each voxel how near it came to being lesion."""
        possible = backing >= possible_from
        possible[*lesions.indices.T] = True
        patches = Regions.connected(possible, lesions.grid)
        possible[*lesions.indices.T] = False
        outside = patches.values(possible)
        has_lesion = patches.sum(~outside) > 0
        rim = patches.indices[outside & has_lesion[patches.owners]]
        owners = np.zeros(0, np.intp)
        if len(rim):
            # Positions are nudged by the lesion's number, so that a tie does not depend on the file's axis order.
            tree = KDTree(lesions.grid.to_lps(lesions.indices) + 1e-4 * lesions.owners[:, None] / len(lesions))
            owners = lesions.owners[tree.query(lesions.grid.to_lps(rim))[1]]
        near = patches.select(~has_lesion)
        return cls(Regions.grouped(lesions.grid, rim, owners, len(lesions)), near, near.max(near.values(backing)))
