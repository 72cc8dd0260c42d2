"""The factor from a PET series' units to SUVbw, after DICOM PS3.3 C.8.9 and QIBA's vendor-neutral method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.corrections import lacks_attenuation_correction
from uqseg.imaging.dicom.decay import decay_factor
from uqseg.imaging.dicom.fields import (
    agreed,
    agreed_number,
    irreplaceable,
    missing,
    positive_number,
    private_text,
    term,
)
from uqseg.imaging.dicom.injection import dose_bq
from uqseg.imaging.dicom.scaling import Scaling
from uqseg.imaging.dicom.source import HEAVIEST_KG, Dicom

_PHILIPS_TO_SUV, _PHILIPS_TO_BQML = (0x7053, 0x1000), (0x7053, 0x1009)


def suv_factor(slices: Sequence[Dataset], scalings: Sequence[Scaling], given: Dicom) -> np.ndarray:
    """One factor a slice, for values that are already rescaled."""
    if any(map(lacks_attenuation_correction, slices)):
        raise InputError("The PET series is not corrected for attenuation, so it has no SUV; give the corrected one.")
    units = agreed((scaling.units for scaling in scalings), "units")
    if units == "BQML":
        return _per_bqml(slices, given)
    if units in ("GML", "CM2ML"):
        kind = "BSA" if units == "CM2ML" else agreed((scaling.suv_type for scaling in scalings), "kind of SUV")
        return _from_scanners_suv(slices, given, kind or "BW")
    if units == "CNTS":
        to_suv, to_bqml = (_philips_factors(slices, tag) for tag in (_PHILIPS_TO_SUV, _PHILIPS_TO_BQML))
        overridden = given != Dicom(given.path, series=given.series)
        if to_suv is not None and not overridden:
            return to_suv
        if to_bqml is not None:
            return to_bqml * _per_bqml(slices, given)
        if to_suv is not None:
            raise InputError("The PET has only Philips' own SUV factor, so weight, dose and times cannot be replaced.")
    raise InputError(f"The PET's units ({units or 'not stated'}) cannot be turned into SUV; export it in Bq/ml.")


def _per_bqml(slices: Sequence[Dataset], given: Dicom) -> np.ndarray:
    return 1000 * weight_kg(slices, given) / dose_bq(slices, given) * decay_factor(slices, given)


def _from_scanners_suv(slices: Sequence[Dataset], given: Dicom, kind: str) -> np.ndarray:
    """The scanner used the header's values, so each typed one counts by its ratio to that."""
    recorded = Dicom(given.path)
    # Another kind of SUV needs a weight in any case, and a typed one then only fills the header's gap.
    fills_gap = kind != "BW" and _recorded_weight(slices) is None
    factor = np.full(len(slices), _to_body_weight(kind, slices, given if fills_gap else replace(given, weight_kg=None)))
    try:
        if given.weight_kg and not fills_gap:
            factor *= weight_kg(slices, given) / weight_kg(slices, recorded)
        if given.dose_mbq:
            factor *= dose_bq(slices, recorded) / dose_bq(slices, given)
        used_decay = decay_factor(slices, recorded) if given.has_times else None
    except InputError:
        raise irreplaceable("it is in SUV already and lacks those that were used", "weight, dose or times") from None
    return factor if used_decay is None else factor * decay_factor(slices, given) / used_decay


def _to_body_weight(kind: str, slices: Sequence[Dataset], given: Dicom) -> float:
    if kind == "BW":
        return 1.0
    kg = weight_kg(slices, given)
    cm = _height_cm(slices, given)
    if kind == "BSA":
        return 1000 * kg / (71.84 * kg**0.425 * cm**0.725)  # Du Bois, in cm²
    bmi = kg / (cm / 100) ** 2
    male_and_female_kg = {
        "LBM": (1.10 * kg - 120 * (kg / cm) ** 2, 1.07 * kg - 148 * (kg / cm) ** 2),
        "LBMJAMES128": (1.10 * kg - 128 * (kg / cm) ** 2, 1.07 * kg - 148 * (kg / cm) ** 2),
        "LBMJANMA": (9270 * kg / (6680 + 216 * bmi), 9270 * kg / (8780 + 244 * bmi)),
        "IBW": (48 + 1.06 * (cm - 152), 45.5 + 0.91 * (cm - 152)),
    }
    if kind not in male_and_female_kg:
        raise InputError(f"The PET's SUV type {kind} is not one that DICOM defines; export it in Bq/ml.")
    male, female = male_and_female_kg[kind]
    sex = given.sex or agreed((term(header, "PatientSex") for header in slices), "patient's sex", "--sex")
    mass = {"M": male, "F": female, "O": (male + female) / 2}.get(sex or "")
    if mass is None:
        raise missing("patient's sex", "--sex")
    if mass <= 0:
        raise InputError(f"The patient's weight and height give no valid {kind}; supply --weight-kg and --height-cm.")
    return kg / mass


def weight_kg(slices: Sequence[Dataset], given: Dicom) -> float:
    weight = given.weight_kg or _recorded_weight(slices)
    if weight is None:
        raise missing("patient's weight", "--weight-kg")
    kg = weight / 1000 if weight >= 1000 else weight  # some consoles store grams
    if kg > HEAVIEST_KG:
        raise InputError("The patient's weight is plausible in neither kg nor g; supply it with --weight-kg.")
    return kg


def _recorded_weight(slices: Sequence[Dataset]) -> float | None:
    return agreed_number(slices, "PatientWeight", "patient's weight", "--weight-kg")


def _height_cm(slices: Sequence[Dataset], given: Dicom) -> float:
    if given.height_cm:
        return given.height_cm
    size = agreed_number(slices, "PatientSize", "patient's height", "--height-cm")
    if size is None:
        raise missing("patient's height", "--height-cm")
    cm = size * 100 if size < 3 else size
    if not 20 <= cm <= 280:
        raise InputError("The patient's height is plausible in neither m nor cm; supply it with --height-cm.")
    return cm


def _philips_factors(slices: Sequence[Dataset], tag: tuple[int, int]) -> np.ndarray | None:
    factors = [positive_number(private_text(header, tag, "PHILIPS")) for header in slices]
    return None if None in factors else np.array(factors)
