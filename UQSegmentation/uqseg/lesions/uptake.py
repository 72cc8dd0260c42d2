"""SUV measures, on the PET's own grid."""

from __future__ import annotations

import numpy as np
from scipy import fft

from uqseg.imaging.grid import Grid
from uqseg.imaging.resample import coverage
from uqseg.imaging.volume import Volume
from uqseg.lesions.regions import Regions

_PEAK_RADIUS_MM = (3 * 1000 / (4 * np.pi)) ** (1 / 3)  # a sphere of 1 ml
_SPHERE_STEP_MM = 0.35


def measure_uptake(regions: Regions, pet: Volume) -> dict[str, np.ndarray]:
    """SUVmax, SUVmean, SUVpeak and TLG (SUVmean times volume, in g). NaN for a lesion that the PET does not cover."""
    on_pet = regions.on_grid(pet.grid)
    values, sphere = on_pet.values(pet.array), _sphere(pet.grid)
    columns = {
        "suv_max": on_pet.max(values),
        "suv_mean": on_pet.mean(values),
        "suv_peak": np.array([_peak(pet.array, voxels, sphere) for voxels in on_pet]),
        "tlg": on_pet.mean(values) * regions.volumes_ml,
    }
    return blank_outside(columns, regions, pet.grid)


def blank_outside(columns: dict[str, np.ndarray], regions: Regions, grid: Grid) -> dict[str, np.ndarray]:
    """No number for a lesion that reaches beyond the volume it would be measured on."""
    if (inside := coverage(grid, regions.grid)) is None:
        return columns
    cut = regions.max(~regions.values(inside)) > 0
    return {name: np.where(cut, np.nan, column) for name, column in columns.items()}


def _sphere(grid: Grid) -> np.ndarray:
    """The share of each voxel that lies in it."""
    reach = np.ceil(_PEAK_RADIUS_MM / grid.spacing_mm - 0.5).astype(int)
    parts = np.ceil(grid.spacing_mm / _SPHERE_STEP_MM).clip(1, 64).astype(int)
    sides = 2 * reach + 1
    offsets = np.ix_(*((np.arange(n * each) + 0.5) / each - n / 2 for n, each in zip(sides, parts, strict=True)))
    squares = sum(sum(map(np.multiply, offsets, row)) ** 2 for row in grid.index_to_lps[:3, :3])
    inside = np.less_equal(squares, _PEAK_RADIUS_MM**2)
    return inside.reshape(np.stack([sides, parts], 1).ravel()).mean((1, 3, 5))


def _peak(pet: np.ndarray, voxels: np.ndarray, sphere: np.ndarray) -> float:
    """The highest mean over the sphere, centred on one of the voxels. Only the part that was scanned counts."""
    reach = np.array(sphere.shape) // 2
    low = np.maximum(voxels.min(0) - reach, 0)
    part = pet[tuple(map(slice, low, voxels.max(0) + reach + 1))].astype(np.float64)
    size = [fft.next_fast_len(int(n), real=True) for n in part.shape + 2 * reach]
    spectra = fft.rfftn(np.stack([part, np.ones_like(part)]), size) * fft.rfftn(sphere, size)
    sums, counts = fft.irfftn(spectra, size)[:, *(voxels - low + reach).T]
    return float((sums / counts).max())
