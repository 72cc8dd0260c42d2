"""What the scanner has corrected a PET for, in the fields of single slices or of an enhanced PET."""

from __future__ import annotations

from collections.abc import Sequence

from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import agreed, conflicting, field, positive_number, term, terms


def lacks_attenuation_correction(header: Dataset) -> bool:
    """False also if the header does not say."""
    return _is_corrected(header, "AttenuationCorrected", {"ATTN"}) is False


def decay_correction(slices: Sequence[Dataset]) -> str:
    """START, ADMIN or NONE. An enhanced PET that is corrected counts as START, and says to what time."""
    stated = agreed((term(header, "DecayCorrection") for header in slices), "decay correction")
    flags = {_is_corrected(header, "DecayCorrected", {"DECY", "DECAY"}) for header in slices} - {None}
    if stated is None and term(slices[0], "DecayCorrected") == "NO":
        stated = "NONE"
    elif stated is None and slices[0].get("DecayCorrectionDateTime"):
        stated = "START"
    if stated not in ("START", "ADMIN", "NONE"):
        raise InputError("The PET's header does not say how it was corrected for decay; export it again, in Bq/ml.")
    was_applied = any((positive_number(field(header, "DecayFactor")) or 1) > 1 for header in slices)
    if (True in flags) if stated == "NONE" else (False in flags and not was_applied):
        raise conflicting("decay correction", None)
    return stated


def _is_corrected(header: Dataset, flag: str, names: set[str]) -> bool | None:
    if answer := term(header, flag):
        return answer == "YES"
    listed = " ".join(terms(header, "CorrectedImage")).replace(",", " ").split()
    return bool(names.intersection(listed)) if listed else None
