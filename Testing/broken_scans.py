"""The ways in which a PET/CT reaches us wrong. Each takes the CT, the PET, another patient's CT and a generator."""

from dataclasses import replace

import numpy as np

from uqseg import Grid, Volume


def _shifted(axis):
    def shift(ct, pet, other, rng):
        by = np.eye(3)[axis] * rng.choice([-1, 1]) * rng.choice([30, 30, 40, 60])
        return ct, replace(pet, grid=replace(pet.grid, origin_mm=pet.grid.origin_mm + by))

    return shift


def _flipped(*axes):
    return lambda ct, pet, other, rng: (ct, replace(pet, array=np.flip(pet.array, axes).copy()))


def _another_ct(ct, pet, other, rng):
    """Centred on this one, as is the hardest to tell."""
    grid = other.grid
    origin = grid.origin_mm + ct.grid.corners_lps().mean(0) - grid.corners_lps().mean(0)
    return Volume(other.array, Grid(grid.shape, grid.spacing_mm, grid.direction, origin)), pet


def _unscaled(ct, pet, other, rng):
    """As when each slice's rescale slope is lost."""
    peaks = pet.array.max((1, 2), keepdims=True).clip(1e-3)
    return ct, replace(pet, array=pet.array / peaks * pet.array.max())


def _in_kbq_per_ml(ct, pet, other, rng):
    """For 3.5 to 6.5 MBq a kg, corrected to an hour after the injection."""
    return ct, replace(pet, array=pet.array * np.float32(rng.uniform(3.5, 6.5) * 0.68))


FAULTS = {
    "shifted sideways": _shifted(0),
    "shifted to the front or back": _shifted(1),
    "shifted lengthwise": _shifted(2),
    "left and right swapped": _flipped(2),
    "front and back swapped": _flipped(1),
    "head and feet swapped": _flipped(0),
    "turned by 180 degrees": _flipped(1, 2),
    "another patient's CT": _another_ct,
    "unscaled slices": _unscaled,
    "in kBq/ml": _in_kbq_per_ml,
}
