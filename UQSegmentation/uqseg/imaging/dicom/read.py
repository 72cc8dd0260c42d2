"""A DICOM series as a volume: a CT in HU, a PET in SUVbw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.dicom.acquisition import acquisition_of
from uqseg.imaging.dicom.fields import reading_dicom
from uqseg.imaging.dicom.pixels import stored_pixels
from uqseg.imaging.dicom.scaling import Scaling, may_be_hu, scalings_of
from uqseg.imaging.dicom.series import choose_with_strays
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.dicom.stack import stack
from uqseg.imaging.dicom.suv import suv_factor
from uqseg.imaging.volume import Volume


def read_dicom(source: Dicom, role: str = "other", suv_factors: Sequence[float] = ()) -> Volume:
    """`suv_factors` are those of an earlier reading, to be used again."""
    with reading_dicom():
        chosen, strays = choose_with_strays(source, role)
        series = stack(chosen)
        slices = series.slices
        scalings = scalings_of(slices)
        is_pet = slices[0].Modality == "PT"
        if role == "ct":
            _check_is_in_hu(scalings)
        if is_pet and len(suv_factors) in (1, len(slices)):
            factors = np.broadcast_to(suv_factors, len(slices))
        else:
            factors = suv_factor(slices, scalings, source) if is_pet else np.ones(len(slices))
        layers = np.empty((len(slices), *series.grid.shape[1:]), np.float32)
        for at, stored in stored_pixels(slices):
            layers[at] = scalings[at].apply(stored) * factors[at]
    array, acquisition = series.on_grid(layers), acquisition_of(slices, source)
    name, notes = "PET" if is_pet else slices[0].Modality, []
    if series.places is not None:
        notes.append(f"The {name}'s slice step changes, so it was interpolated to {series.grid.spacing_mm[0]:.3g} mm.")
    if strays:
        notes.append(f"Images of the {name} series that are not among its slices were left out ({strays}).")
    if not is_pet:
        return Volume(array, series.grid, None, tuple(slices), acquisition=acquisition, notes=tuple(notes))
    distinct = factors if np.ptp(factors) else factors[:1]
    return Volume(array, series.grid, "dicom", tuple(slices), tuple(distinct.tolist()), acquisition, tuple(notes))


def _check_is_in_hu(scalings: Sequence[Scaling]) -> None:
    if others := [scaling.units for scaling in scalings if not may_be_hu(scaling.units)]:
        raise InputError(f"The CT series is in {others[0][:16]}, not in HU; give the conventional CT of that scan.")
