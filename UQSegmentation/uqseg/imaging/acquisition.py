"""How a series was acquired."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """What a DICOM series says of itself, with any typed value in place of its own. None where it says nothing.

    Attributes:
        study_uid: With `frame_uid`, its StudyInstanceUID and FrameOfReferenceUID.
        tracer: "FDG", "PSMA" or another short name, if the header's code or text is one that we know.
        weight_kg: The patient's, and `dose_mbq` the activity at the injection.
        uptake_min: From the injection to the start of the scan.

    Example:
        >>> acquisition = uqseg.read_volume("study", role="pet").acquisition
        >>> acquisition.dose_mbq, acquisition.uptake_min
        (350.0, 60.0)
    """

    study_uid: str | None = field(default=None, repr=False)
    frame_uid: str | None = field(default=None, repr=False)
    tracer: str | None = None
    half_life_min: float | None = None
    weight_kg: float | None = None
    dose_mbq: float | None = None
    uptake_min: float | None = None
