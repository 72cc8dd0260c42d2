"""Tell the series that can be measured from the others that a study comes with."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pydicom import Dataset, uid

from uqseg.errors import InputError
from uqseg.imaging.dicom.corrections import lacks_attenuation_correction
from uqseg.imaging.dicom.fields import image_type, term, terms
from uqseg.imaging.dicom.planes import Plane, position_of
from uqseg.imaging.dicom.scaling import SUV_UNITS, may_be_hu, scaling_of

_PROJECTION = r"\b(MIP|MINIP|MAX IP|MIN IP|(RE)?PROJECTION|VRT)\b"
_UNCORRECTED = r"\b(NAC|NO ?AC|NON ?AC|UNCORRECTED)\b"
_FEWEST_SLICES = 4


def not_a_scan(series: Sequence[Dataset]) -> str | None:
    """What it is, if its header says that its images are no slices of the patient."""
    first = series[0]
    kinds = _words(*image_type(first), *terms(first, "SeriesType"), term(first, "VolumeBasedCalculationTechnique"))
    if "LOCALIZER" in kinds:
        return "a scout"
    if re.search(_PROJECTION, kinds):
        return "a projection"
    if term(first, "CountsSource") == "TRANSMISSION":
        return "a transmission scan"
    return None


def drawback(series: Sequence[Dataset]) -> str | None:
    """Why any series without one is to be preferred. Damage is none: a user must hear of it, and not get another."""
    first = series[0]
    if kind := not_a_scan(series):
        return kind
    plane, description = Plane.of(first), _words(str(first.get("SeriesDescription") or ""))
    is_capture = str(first.get("SOPClassUID")).startswith(uid.SecondaryCaptureImageStorage)
    if is_capture or first.get("SamplesPerPixel", 1) != 1 or not any(map(Plane.of, series)):
        return "pictures"
    if first.Modality == "PT":
        is_silent = not first.get("CorrectedImage") and not first.get("AttenuationCorrected")
        if all(map(lacks_attenuation_correction, series)) or (is_silent and re.search(_UNCORRECTED, description)):
            return "not corrected for attenuation"
    if units := _wrong_units(first):
        return units
    is_derived = "ORIGINAL" not in image_type(first)
    if is_derived and re.search(_PROJECTION, description):
        return "a projection"
    if len(series) < _FEWEST_SLICES or 2 * len({position_of(header) for header in series}) <= len(series):
        return "not one volume"
    is_reformat = is_derived and re.search(r"\b(REFORMATTED|MPR)\b", _words(*image_type(first)))
    if is_reformat and plane and abs(plane.normal[2]) < 0.7:
        return "a reformatted view"
    return None


def _wrong_units(header: Dataset) -> str | None:
    try:
        units = scaling_of(header).units
    except InputError:
        return None
    is_philips_counts = units == "CNTS" and "PHILIPS" in term(header, "Manufacturer")
    if header.Modality == "PT" and units and units not in SUV_UNITS and not is_philips_counts:
        return "not in units of activity"
    if header.Modality == "CT" and not may_be_hu(units):
        return "not in HU"
    return None


def _words(*texts: str) -> str:
    return re.sub(r"[\W_]+", " ", " ".join(texts).upper())
