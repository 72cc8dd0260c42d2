"""A PET and its CT on one coarse lattice, so that checking them costs the same for a scan of any size."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.imaging.grid import Grid
from uqseg.imaging.resample import bounding_box, coverage, resample
from uqseg.imaging.volume import Volume

TISSUE_FROM_HU = -400
_AIR_UP_TO_HU = -850
_FINEST_MM, _MOST_VOXELS, _FEWEST_A_SIDE = 5.0, 120_000, 8
_MARGIN_MM = 60.0
_LEAST_SHARE = 0.03  # of air, and of tissue


@dataclass(frozen=True, eq=False)
class Overview:
    """Cubic voxels, with the axes to superior, posterior and left. Both scans cover those that are `shared`."""

    grid: Grid
    hu: np.ndarray
    pet: Volume
    shared: np.ndarray

    @classmethod
    def of(cls, ct: Volume, pet: Volume) -> Overview:
        ct, pet = thinned(ct), thinned(pet)
        box = bounding_box(ct.array > TISSUE_FROM_HU)
        body = ct.grid if box is None else ct.grid.cropped(box)
        limits = [(grid.corners_lps(), margin) for grid, margin in ((ct.grid, 0), (pet.grid, 0), (body, _MARGIN_MM))]
        low = np.max([corners.min(0) - margin for corners, margin in limits], 0)
        high = np.min([corners.max(0) + margin for corners, margin in limits], 0)
        extent_mm = np.maximum(high - low, 1)[::-1]
        step = max(_FINEST_MM, float(extent_mm.prod() / _MOST_VOXELS) ** (1 / 3))
        grid = Grid.axial((extent_mm // step + 1).astype(int).tolist(), [step] * 3, low)
        shared = np.ones(grid.shape, bool)
        for inside in (coverage(ct.grid, grid), coverage(pet.grid, grid)):
            if inside is not None:
                shared &= inside
        return cls(grid, resample(_smoothed(ct, step), grid), _smoothed(pet, step), shared)

    @property
    def step_mm(self) -> float:
        return float(self.grid.spacing_mm[0])

    @property
    def tissue_l(self) -> float:
        return float((self.hu[self.shared] > TISSUE_FROM_HU).sum()) * self.grid.voxel_ml / 1000

    @functools.cached_property
    def uptake(self) -> np.ndarray:
        return resample(self.pet, self.grid)

    @functools.cached_property
    def body(self) -> np.ndarray:
        """With the lungs that it encloses, and without the couch, which is thin."""
        solid = _without_thin_parts(self.hu > TISSUE_FROM_HU)
        in_plane = ndimage.generate_binary_structure(3, 1) & np.array([False, True, False])[:, None, None]
        return ndimage.binary_dilation(ndimage.binary_fill_holes(solid, in_plane))

    @functools.cached_property
    def open_lung(self) -> np.ndarray:
        """Outside `body`, and denser than air: a lung that a crop has cut open, or foam. Its uptake is unknown."""
        is_like_lung = (self.hu > _AIR_UP_TO_HU) & (self.hu <= TISSUE_FROM_HU)
        return ndimage.binary_dilation(_without_thin_parts(is_like_lung)) & ~self.body

    @functools.cached_property
    def obstacle(self) -> str | None:
        """Why the two cannot be compared, if so."""
        hu, uptake = self.hu[self.shared], self.uptake[self.shared]
        if min(self.grid.shape) < _FEWEST_A_SIDE or not len(hu):
            return "The PET and the CT share too small a field."
        air, tissue = (~self.body & ~self.open_lung)[self.shared].mean(), (hu > TISSUE_FROM_HU).mean()
        if min(air, tissue) < _LEAST_SHARE:
            return "The CT does not show the body's outline."
        coldest, usual = np.quantile(uptake, [min(air / 2, 0.02), 1 - tissue / 2])
        return None if coldest < usual / 2 else "The PET does not show the body's outline."


def thinned(volume: Volume) -> Volume:
    """Every few voxels, about the same middle."""
    grid = volume.grid
    steps = np.maximum(1, _FINEST_MM // grid.spacing_mm).astype(int)
    first = (np.array(grid.shape) - 1) % steps // 2
    array = volume.array[tuple(map(slice, first, grid.shape, steps))].astype(np.float32)
    return Volume(array, Grid(array.shape, grid.spacing_mm * steps, grid.direction, grid.to_lps(first)))


def _without_thin_parts(mask: np.ndarray) -> np.ndarray:
    return ndimage.binary_opening(np.pad(mask, 1, "edge"))[1:-1, 1:-1, 1:-1]


def _smoothed(volume: Volume, step_mm: float) -> Volume:
    odd_widths = (step_mm / volume.grid.spacing_mm).round().astype(int) | 1
    return Volume(ndimage.uniform_filter(volume.array, odd_widths), volume.grid)
