"""Do the DICOM headers describe one study, made as the model expects?"""

from __future__ import annotations

from collections.abc import Sequence

from uqseg.findings.scan_check import Check
from uqseg.imaging.acquisition import Acquisition

_STUDY, _TRACER, _UPTAKE_TIME, _DOSE = "Same study", "Tracer", "Uptake time", "Weight and dose"
_UPTAKE_MIN = {"FDG": (30, 180), "PSMA": (30, 240), "SSTR": (30, 240)}  # far wider than any guideline's
_WEIGHT_KG, _MBQ_PER_KG = (2, 300), (0.2, 30)
_NO_HEADER = "Only a DICOM header records it."


def are_apart(ct: Acquisition | None, pet: Acquisition | None) -> bool | None:
    """Whether the headers say that the two have no coordinates in common. None if they do not say."""
    if ct is None or pet is None:
        return None
    for one, other in ((ct.frame_uid, pet.frame_uid), (ct.study_uid, pet.study_uid)):
        if one and other:
            return one != other
    return None


def check_study(ct: Acquisition | None, pet: Acquisition | None, *, registered: bool) -> Check:
    apart = are_apart(ct, pet)
    if apart is None:
        return Check.not_run(_STUDY, "The headers do not say." if ct and pet else _NO_HEADER)
    if not apart:
        return Check.passed(_STUDY, "The CT and the PET were scanned together.")
    if registered:
        return Check.not_run(_STUDY, "They were not scanned together, and the user says that they are registered.")
    return Check.failed(
        _STUDY,
        "The CT and the PET were not scanned together: they are of another study or frame of reference. Give the "
        "PET's own CT, or say that the two are registered (--registered).",
    )


def check_tracer(pet: Acquisition | None, known: Sequence[str] | None) -> Check:
    if pet is None or pet.tracer is None:
        return Check.not_run(_TRACER, "The header names none that we know." if pet else _NO_HEADER)
    if not known:
        return Check.not_run(_TRACER, f"It is {pet.tracer}, but the model's is not known; see uqseg models set.")
    if pet.tracer in known:
        return Check.passed(_TRACER, f"It is {pet.tracer}, which the model was made for.")
    made_for = " and ".join(known)
    return Check.failed(_TRACER, f"The tracer is {pet.tracer}, but the model is for {made_for}. Use another model.")


def check_uptake_time(pet: Acquisition | None) -> Check:
    if pet is None or pet.uptake_min is None:
        return Check.not_run(_UPTAKE_TIME, "The header does not give it." if pet else _NO_HEADER)
    found = f"The scan began {pet.uptake_min:.0f} minutes after the injection"
    if pet.tracer not in _UPTAKE_MIN:
        return Check.not_run(_UPTAKE_TIME, f"{found}, but the usual time for its tracer is not known.")
    shortest, longest = _UPTAKE_MIN[pet.tracer]
    if shortest <= pet.uptake_min <= longest:
        return Check.passed(_UPTAKE_TIME, f"{found}.")
    remedy = "If the header is wrong, give the injection time (--injection-time)."
    return Check.failed(_UPTAKE_TIME, f"{found}, outside the {shortest} to {longest} of {pet.tracer}. {remedy}")


def check_dose(pet: Acquisition | None) -> Check:
    """A weight is named only where it cannot be the patient's."""
    if pet is None or not pet.weight_kg or not pet.dose_mbq:
        return Check.not_run(_DOSE, "The header does not give both." if pet else _NO_HEADER)
    remedy = "Every SUV rests on it, so give the right values (--weight-kg, --dose-mbq)."
    if not _WEIGHT_KG[0] <= pet.weight_kg <= _WEIGHT_KG[1]:
        return Check.failed(_DOSE, f"A weight of {pet.weight_kg:g} kg cannot be right. {remedy}")
    mbq_per_kg = pet.dose_mbq / pet.weight_kg
    if not _MBQ_PER_KG[0] <= mbq_per_kg <= _MBQ_PER_KG[1]:
        return Check.failed(_DOSE, f"A dose of {mbq_per_kg:.3g} MBq a kg cannot be right. {remedy}")
    return Check.passed(_DOSE, "Both are believable.")
