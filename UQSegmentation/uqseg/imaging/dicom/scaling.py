"""What a slice's stored numbers mean: by its rescale, its modality LUT or its real-world value mapping."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import field, finite_number, term

SUV_UNITS = ("BQML", "GML", "CM2ML")
_PET_UNITS = (*SUV_UNITS, "CNTS", "CPS", "PROPCNTS", "PROPCPS", "KBQML", "MBQML")
# UCUM codes of PS3.16 CID 84 and 85, without their annotation: the Units that each is, and its multiple of those.
_MAPPED_UNITS = {
    "bq/ml": ("BQML", 1.0),
    "kbq/ml": ("BQML", 1e3),
    "mbq/ml": ("BQML", 1e6),
    "g/ml": ("GML", 1.0),
    "cm2/ml": ("CM2ML", 1.0),
}
_SUV_TYPES = {
    "suvbw": "BW",
    "suvlbm": "LBM",
    "suvlbm(james128)": "LBMJAMES128",
    "suvlbm(janma)": "LBMJANMA",
    "suvibw": "IBW",
}
_MAY_BE_HU = r"|US|UNSPECIFIED|HU|HU_MOD|HOUN.*|\[HNSF'U\]"


@dataclass(frozen=True, eq=False)
class Scaling:
    """From stored numbers to `units`, which are a PET's Units or a CT's RescaleType.

    Attributes:
        lut: A header whose modality LUT does that in place of the slope and intercept.
        is_stated: False if the header has nothing on it, so that the numbers stand as they are.
    """

    units: str
    slope: float = 1.0
    intercept: float = 0.0
    suv_type: str = ""
    lut: Dataset | None = None
    is_stated: bool = True

    def apply(self, stored: np.ndarray) -> np.ndarray:
        if self.lut is not None:
            return apply_modality_lut(stored.astype(np.int64), self.lut)
        if self.slope == 0 and stored.min() != stored.max():
            raise _damaged("a slice has the slope 0")
        return stored * self.slope + self.intercept


def scalings_of(slices: Sequence[Dataset]) -> list[Scaling]:
    scalings = [scaling_of(header) for header in slices]
    stated = [scaling.is_stated for scaling in scalings]
    if slices[0].Modality == "PT" and not any(stated):  # some converters to multi-frame lose them
        raise _damaged("the PET has no rescale slope")
    if any(stated) and not all(stated) and slices[0].Modality != "MR":
        raise _damaged("only some slices have a slope and intercept")
    return scalings


def scaling_of(header: Dataset) -> Scaling:
    rescale = _rescale(header)
    mappings = header.get("RealWorldValueMappingSequence") or ()
    if header.Modality == "PT":
        return _of_pet(rescale, [scaling for item in mappings if (scaling := _pet_mapping(item, header))])
    if header.Modality == "CT" and mappings and rescale.units in ("", "US"):
        units = [_unit_code(item).upper() for item in mappings]
        if not any(map(may_be_hu, units)):
            return Scaling(units[0], rescale.slope, rescale.intercept)
        if not rescale.is_stated:
            return Scaling("HU", *_line_of(next(item for item in mappings if may_be_hu(_unit_code(item).upper()))))
    return rescale


def may_be_hu(units: str) -> bool:
    return bool(re.fullmatch(_MAY_BE_HU, units))


def _rescale(header: Dataset) -> Scaling:
    written = [field(header, keyword) for keyword in ("RescaleSlope", "RescaleIntercept")]
    slope, intercept = map(finite_number, written)
    if [slope is None, intercept is None] != [value in (None, "") for value in written]:
        raise _damaged("a slope or intercept is not a number")
    if slope is None and intercept is not None and header.Modality == "PT":
        raise _damaged("a slice has no slope")
    line = (1.0 if slope is None else slope, intercept or 0.0)
    units, suv_type = _stated_units(header), term(header, "SUVType")
    if not header.get("ModalityLUTSequence"):
        return Scaling(units, *line, suv_type, is_stated=(slope, intercept) != (None, None))
    if line != (1, 0):
        raise _damaged("it has both a slope and a lookup table")
    return Scaling(units or term(header.ModalityLUTSequence[0], "ModalityLUTType"), suv_type=suv_type, lut=header)


def _stated_units(header: Dataset) -> str:
    rescale_type = term(header, "RescaleType")
    if header.Modality != "PT":
        return rescale_type
    # A PET's RescaleType is often a mere label, such as "SUV" on Bq/ml, so it counts only if it names units.
    named = {term(header, "Units"), rescale_type if rescale_type in _PET_UNITS else ""} - {""}
    if len(named) > 1:
        raise _damaged(f"it is said to be in both {' and '.join(sorted(named))}")
    return named.pop() if named else ""


def _of_pet(rescale: Scaling, mappings: Sequence[Scaling]) -> Scaling:
    """Bq/ml are preferred, as any typed value can be applied to them."""
    has_rescale = rescale.lut is not None or (rescale.slope, rescale.intercept) != (1, 0)
    same = [mapping for mapping in mappings if mapping.units == rescale.units]
    if rescale.units in SUV_UNITS and rescale.is_stated and (has_rescale or not same):
        comparable = [m for m in same if m.units != "GML" or (m.suv_type or "BW") == (rescale.suv_type or "BW")]
        if any(not np.allclose((m.slope, m.intercept), (rescale.slope, rescale.intercept), 1e-3) for m in comparable):
            raise _damaged("its slope and its real-world value mapping disagree")
        return rescale
    return min(mappings, key=lambda each: (SUV_UNITS.index(each.units), each.suv_type != "BW"), default=rescale)


def _pet_mapping(item: Dataset, header: Dataset) -> Scaling | None:
    code = _unit_code(item).lower()
    units, multiple = _MAPPED_UNITS.get(re.sub(r"\{.*\}", "", code), (None, 1.0))
    if units is None:
        return None
    annotation = re.search(r"\{(.*)\}", code)
    suv_type = _SUV_TYPES.get(annotation[1], annotation[1].upper()) if annotation else term(header, "SUVType")
    slope, intercept = _line_of(item)
    return Scaling(units, slope * multiple, intercept * multiple, suv_type if units == "GML" else "")


def _line_of(item: Dataset) -> tuple[float, float]:
    slope = finite_number(item.get("RealWorldValueSlope"))
    if slope is None:
        raise InputError("The series' values are given by a real-world lookup table; export it with a rescale slope.")
    return slope, finite_number(item.get("RealWorldValueIntercept")) or 0.0


def _unit_code(item: Dataset) -> str:
    return str((item.get("MeasurementUnitsCodeSequence") or [Dataset()])[0].get("CodeValue") or "").strip()


def _damaged(why: str) -> InputError:
    return InputError(f"The series' values are in doubt, because {why}; export it again, as the scanner made it.")
