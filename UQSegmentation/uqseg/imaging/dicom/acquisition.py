"""What a series' headers say of its study, tracer and dose."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

from pydicom import Dataset

from uqseg.imaging.acquisition import Acquisition
from uqseg.imaging.dicom.decay import uptake_seconds
from uqseg.imaging.dicom.fields import radiopharmaceuticals, reading_dicom
from uqseg.imaging.dicom.injection import dose_bq, half_life_seconds
from uqseg.imaging.dicom.series import choose_series
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.dicom.suv import weight_kg
from uqseg.imaging.tracers import tracers_named_in

# PS3.16 CID 4021, with the retired SNOMED RT forms that most scanners still write.
_CODES = {
    "FDG": ("35321007", "C-B1031"),
    "PSMA": ("126758", "126759", "C118961", "C116352", "C96234"),
    "SSTR": ("724025002", "C2713594"),
    "NaF": ("129501009", "C-B1032"),
    "choline": ("126703", "456992002", "C-E0273"),
    "fluciclovine": ("457000009", "C-E026A"),
    "FLT": ("129502002", "C-B1036"),
    "FET": ("424708001", "C-B07E0"),
    "FDOPA": ("5811000122108", "C-E0241"),
    "amyloid": ("712736002", "C-D6858", "456995000", "C-E0269", "456997008", "C-E0267", "126500"),
}


def read_acquisition(source: Dicom, role: str) -> Acquisition:
    """From the headers alone. Raises InputError only if there is no such series."""
    with reading_dicom():
        return acquisition_of(choose_series(source, role), source)


def acquisition_of(slices: Sequence[Dataset], given: Dicom) -> Acquisition:
    """With the values that the SUV rests on. A field that is missing or odd is None."""
    study_uid = _or_none(lambda: _shared_uid(slices, "StudyInstanceUID"))
    frame_uid = _or_none(lambda: _shared_uid(slices, "FrameOfReferenceUID"))
    if slices[0].get("Modality") != "PT":
        return Acquisition(study_uid=study_uid, frame_uid=frame_uid)
    return Acquisition(
        study_uid=study_uid,
        frame_uid=frame_uid,
        tracer=_or_none(lambda: _tracer(radiopharmaceuticals(slices[:1]))),
        half_life_min=_or_none(lambda: half_life_seconds(slices, given) / 60),
        weight_kg=_or_none(lambda: weight_kg(slices, given)),
        dose_mbq=_or_none(lambda: dose_bq(slices, given) / 1e6),
        uptake_min=_or_none(lambda: uptake_seconds(slices, given) / 60),
    )


def _or_none[Value](read: Callable[[], Value]) -> Value | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom's would print header values
            return read()
    except Exception:  # an odd field surfaces as any of a dozen types
        return None


def _shared_uid(slices: Sequence[Dataset], keyword: str) -> str | None:
    uids = {str(header.get(keyword) or "") for header in slices} - {""}
    return uids.pop() if len(uids) == 1 else None


def _tracer(drugs: Sequence[Dataset]) -> str | None:
    named = {family for drug in drugs for family in tracers_named_in(str(drug.get("Radiopharmaceutical") or ""))}
    for code in (code for drug in drugs for code in drug.get("RadiopharmaceuticalCodeSequence") or ()):
        value = str(code.get("CodeValue") or "").strip()
        coded = {family for family, values in _CODES.items() if value in values}
        coded |= tracers_named_in(str(code.get("CodeMeaning") or ""))
        if named and not coded and _is_another_tracer(value):
            return None
        named |= coded
    return named.pop() if len(named) == 1 else None


def _is_another_tracer(code_value: str) -> bool:
    from pydicom.sr.codedict import codes  # slow to load
    from pydicom.sr.coding import Code

    known = codes.cid4021.concepts.values()
    return any(code_value == code.value or Code(code_value, "SRT", "") == code for code in known)
