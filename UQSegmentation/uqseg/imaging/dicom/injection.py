"""What was injected, and when."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from pydicom import Dataset

from uqseg.errors import InputError
from uqseg.imaging.dicom.fields import agreed_number, conflicting, field, missing, positive_number, radiopharmaceuticals
from uqseg.imaging.dicom.moments import Moment, from_clock, from_stamp, is_in_utc, scanners_zone
from uqseg.imaging.dicom.source import Dicom

_SAME_TIME_S = 60  # one of two fields may lack the seconds
_SAME_NUCLIDE = 0.03
# In seconds, by the codes of PS3.16 CID 4020 in SNOMED CT and in the retired SNOMED RT.
_HALF_LIVES = {
    ("77004003", "C-111A1"): 6586.2,  # F-18
    ("35337001", "C-131A3"): 4062.6,  # Ga-68
    ("40565003", "C-105A1"): 1221.8,  # C-11
    ("21576001", "C-107A1"): 597.9,  # N-13
    ("3932008", "C-127A2"): 45724.0,  # Cu-64
    ("63360001", "C-168A4"): 282276.0,  # Zr-89
}


def dose_bq(slices: Sequence[Dataset], given: Dicom) -> float:
    if given.dose_mbq:
        return given.dose_mbq * 1e6
    dose = agreed_number(radiopharmaceuticals(slices), "RadionuclideTotalDose", "injected dose", "--dose-mbq")
    if dose is None:
        raise missing("injected dose", "--dose-mbq")
    if 1e4 <= dose < 1e6 or dose > 2e10:
        raise InputError("The PET's injected dose is plausible in neither Bq nor MBq; supply it with --dose-mbq.")
    return dose * 1e6 if dose < 1e4 else dose  # no one is scanned with 10 kBq, and an enhanced PET has MBq by rule


def half_life_seconds(slices: Sequence[Dataset], given: Dicom) -> float:
    """The nuclide's code fills in for it, and must not contradict it."""
    if given.half_life_min:
        return given.half_life_min * 60
    stated = agreed_number(radiopharmaceuticals(slices), "RadionuclideHalfLife", "half-life", "--half-life-min")
    drugs = radiopharmaceuticals(slices[:1])
    codes = {str(code.get("CodeValue")) for drug in drugs for code in drug.get("RadionuclideCodeSequence") or ()}
    coded = [seconds for names, seconds in _HALF_LIVES.items() if codes.intersection(names)]
    half_life_s = stated or next(iter(coded), None)
    if half_life_s is None:
        raise missing("half-life", "--half-life-min")
    if any(abs(half_life_s / seconds - 1) > _SAME_NUCLIDE for seconds in coded):
        raise conflicting("nuclide and its half-life", "--half-life-min")
    return half_life_s


def recorded_injection(slices: Sequence[Dataset]) -> Moment | None:
    """Its fields must agree, to a minute or to what makes 1% of the activity."""
    zone, drugs = scanners_zone(slices), radiopharmaceuticals(slices)
    half_life_s = positive_number(field(drugs[0], "RadionuclideHalfLife")) if drugs else None
    slack_s = max(_SAME_TIME_S, (half_life_s or 0) * math.log2(1.01))
    keywords = ("RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime")
    written = sorted({tuple(str(drug.get(keyword) or "") for keyword in keywords) for drug in drugs}, reverse=True)
    moments = [moment for stamp, clock in written if (moment := _injection(stamp, clock, zone, slack_s))]
    if any(abs(moment.since(moments[0])) >= slack_s for moment in moments):
        raise conflicting("injection time", "--injection-time")
    return moments[0] if moments else None


def _injection(stamp: str, clock: str, zone: tzinfo | None, slack_s: float) -> Moment | None:
    dated, bare = from_stamp(stamp, zone), from_clock(clock, None)
    if dated is None:
        return bare
    if bare is None:
        if zone is None and is_in_utc(stamp):  # any other offset is taken to be the scanner's own
            raise missing("time zone that puts its injection time on the scanner's clock", "--injection-time")
        return dated
    if abs(dated.clock_since(bare)) < slack_s or bare.seconds == 0:  # midnight is what a blanked time reads as
        return dated
    if dated.seconds == 0:
        return replace(bare, day=dated.day)
    raise conflicting("injection time", "--injection-time")
