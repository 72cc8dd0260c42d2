"""A region in its own small box, beside the tissue around it."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.imaging.grid import Box, Grid
from uqseg.imaging.resample import resample
from uqseg.imaging.volume import Volume

_SHELL_STEPS = 2


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Its arrays fill `box` of `grid`. `step` is how many voxels along each axis make the finest detail that counts."""

    grid: Grid
    box: Box
    step: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(cls, voxels: np.ndarray, grid: Grid, resolution_mm: float) -> Neighbourhood:
        step = np.maximum(1, np.round(resolution_mm / grid.spacing_mm)).astype(int)
        reach = (_SHELL_STEPS + 1) * step
        first, stop = np.maximum(voxels.min(0) - reach, 0), np.minimum(voxels.max(0) + reach + 1, grid.shape)
        inside = np.zeros(stop - first, bool)
        inside[*(voxels - first).T] = True
        return cls(grid, tuple(map(slice, first.tolist(), stop.tolist())), step, inside)

    @functools.cached_property
    def shell(self) -> np.ndarray:
        """What lies just outside it. A region that fills the scan is its own."""
        shell = self._grown(_SHELL_STEPS) & ~self.inside
        return shell if shell.any() else self.inside

    @functools.cached_property
    def far_shell(self) -> np.ndarray:
        """The same, but clear of its blurred edge."""
        shell = self._grown(_SHELL_STEPS + 1) & ~self._grown(1)
        return shell if shell.any() else self.shell

    def values(self, image: Volume) -> np.ndarray:
        return resample(image, self.grid.cropped(self.box))

    def along_outline(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The LPS position of each voxel of its outline, and the mean of `amounts` near that."""
        nearby = ndimage.gaussian_filter(amounts, 1.5 * self.step, mode="constant", truncate=2)
        voxels = np.argwhere(self.inside & ~ndimage.binary_erosion(self.inside))
        return self.grid.cropped(self.box).to_lps(voxels), nearby[*voxels.T]

    def _grown(self, steps: int) -> np.ndarray:
        return ndimage.maximum_filter(self.inside, 2 * steps * self.step + 1, mode="constant")
