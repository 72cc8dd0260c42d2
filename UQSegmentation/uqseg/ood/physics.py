"""Could a scanner have measured this PET?"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from uqseg.findings.scan_check import Check
from uqseg.imaging.grid import Box
from uqseg.imaging.resample import bounding_box
from uqseg.imaging.values import ValueRange
from uqseg.imaging.volume import Volume
from uqseg.ood.overview import TISSUE_FROM_HU, Overview, thinned

_UPTAKE, _SCALING, _SATURATION = "Uptake", "Slice scaling", "Saturation"
_UNITS_REMEDY = "Check that it is not in kBq/ml, and check the weight and dose; or give its DICOM folder."
_FAT_HU = (-150, -50)
_BELOW_SKIN_MM, _LEAST_FAT_ML = 10.0, 20.0
_HEAVIEST_KG, _CALIBRATION_MARGIN = 250.0, 1.15
# `python -m benchmarks checks_train` shows where the training scans lie against these.
HIGHEST_TISSUE_SUV, HIGHEST_FAT_SUV, LOWEST_TISSUE_SUV = 1.0, 0.6, 0.03
ROUGHEST, LARGEST_JUMP = 0.05, 0.6
_FEWEST_VOXELS, _FEWEST_SLICES = 100, 8
_LEAST_SATURATED_ML, _FEWEST_SATURATED = 1.0, 20
_SLOPE = (0.6, 0.975)  # beside the plateau, as a share of it


def check_uptake(pet: Volume, view: Overview | None, *, is_suv: bool) -> Check:
    """SUVbw summed over a body is at most its weight, and resting fat and muscle lie well below 1."""
    if not is_suv:
        return Check.not_run(_UPTAKE, "The PET's units are not known.")
    coarse, weight_kg = thinned(pet), pet.acquisition and pet.acquisition.weight_kg
    held_kg = float(coarse.array.sum(dtype=np.float64)) * coarse.grid.voxel_ml / 1000
    has_outline = view is None or not view.obstacle
    if has_outline and held_kg > _CALIBRATION_MARGIN * (weight_kg or _HEAVIEST_KG):
        return Check.failed(_UPTAKE, f"The PET holds more activity than can have been injected. {_UNITS_REMEDY}")
    levels = None if view is None else background_levels(view)
    if levels is None:
        if weight_kg:
            return Check.passed(_UPTAKE, f"The PET holds {held_kg / weight_kg:.0%} of the injected activity.")
        return Check.not_run(
            _UPTAKE, "It needs the patient's weight, or a CT that shows fat within the body's outline."
        )
    tissue, fat = levels
    found = f"Resting tissue has an SUV of {tissue:.2g}"
    if tissue < LOWEST_TISSUE_SUV or (tissue > HIGHEST_TISSUE_SUV and fat > HIGHEST_FAT_SUV):
        return Check.failed(_UPTAKE, f"{found}, where 0.3 to 0.8 is usual. {_UNITS_REMEDY}")
    return Check.passed(_UPTAKE, f"{found}.")


def background_levels(view: Overview) -> tuple[float, float] | None:
    """The lower quartile of the uptake in all tissue and in fat, which no tumour moves much."""
    if view.obstacle:
        return None
    depth = max(1, round(_BELOW_SKIN_MM / view.step_mm))
    tissue = ndimage.binary_erosion(view.hu > TISSUE_FROM_HU, iterations=depth, border_value=1) & view.shared
    fat = tissue & (view.hu > _FAT_HU[0]) & (view.hu < _FAT_HU[1])
    if fat.sum() * view.grid.voxel_ml < _LEAST_FAT_ML:
        return None
    return float(np.quantile(view.uptake[tissue], 0.25)), float(np.quantile(view.uptake[fat], 0.25))


def check_scaling(pet: Volume) -> Check:
    """A scanner scales each slice on its own, and an export can lose those factors."""
    jumps = slice_jumps(pet)
    if len(jumps) < _FEWEST_SLICES:
        return Check.not_run(_SCALING, "The PET has too few slices through the body.")
    if np.quantile(jumps, 0.75) > ROUGHEST or jumps[2:-2].max() > LARGEST_JUMP:
        return Check.failed(
            _SCALING,
            "The PET's brightness jumps from slice to slice, so their scale factors were lost and no SUV is right. "
            "Export it again from the scanner's own series.",
        )
    return Check.passed(_SCALING, "The PET's slices are scaled alike.")


def slice_jumps(pet: Volume) -> np.ndarray:
    """The second difference of log brightness along the patient, as far as all parts of a slice agree on it.

    A wrong scale factor moves every voxel alike. Noise and the edge of an organ do not.
    """
    slices = np.moveaxis(pet.array, int(np.abs(pet.grid.direction[2]).argmax()), 0)
    values = slices[:, :: max(1, slices.shape[1] // 64), :: max(1, slices.shape[2] // 64)].reshape(len(slices), -1)
    above_air = max(0, 0.1 * ValueRange.of(pet.array).level)
    in_body = values > np.maximum(0.3 * values.mean(1, keepdims=True), above_air)
    steps = np.full((len(values) - 1, 6), np.nan)
    for at, both in enumerate(in_body[1:] & in_body[:-1]):
        if both.sum() >= _FEWEST_VOXELS:
            ratios = np.log(values[at + 1, both] / values[at, both])
            steps[at] = np.ravel([np.quantile(half, (0.2, 0.5, 0.8)) for half in np.array_split(ratios, 2)])
    bends = np.diff(steps, axis=0)
    bends = bends[np.isfinite(bends).all(1)]
    return np.maximum(bends.min(1), -bends.max(1)).clip(0)


def check_saturation(pet: Volume) -> Check:
    """Clipped values form a plateau that cuts off a slope. A drawn shape has a cliff, and a blurred one a shoulder."""
    top = float(pet.array.max())
    is_clipped = pet.array >= 0.9995 * top
    count, box = int(np.count_nonzero(is_clipped)), bounding_box(is_clipped)
    clipped_ml = count * pet.grid.voxel_ml
    if box and count >= _FEWEST_SATURATED and clipped_ml >= _LEAST_SATURATED_ML and _cuts_a_slope(pet, is_clipped, box):
        return Check.failed(
            _SATURATION,
            f"The PET is cut off at {top:.3g} in {clipped_ml:.0f} ml, so uptake there reads too low. Export it again "
            "with its full range.",
        )
    return Check.passed(_SATURATION, "The PET's highest values are not cut off.")


def _cuts_a_slope(pet: Volume, is_clipped: np.ndarray, box: Box) -> bool:
    """Single voxels are no plateau: an unscaled PET reaches its highest value once in each slice."""
    values, plateau = pet.array[box], is_clipped[box]
    is_inside = plateau[..., 1:] & plateau[..., :-1]
    is_edge = plateau[..., 1:] ^ plateau[..., :-1]
    if not is_edge.any() or is_inside.sum() < is_edge.sum() / 4:
        return False
    beside = np.minimum(values[..., 1:][is_edge], values[..., :-1][is_edge])
    return bool(_SLOPE[0] < np.median(beside) / values.max() < _SLOPE[1])
