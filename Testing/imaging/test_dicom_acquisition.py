from dataclasses import replace

import pytest

import uqseg
from dicom_toys import HALF_LIFE_S, item, setting, small_volume, write_series
from uqseg.imaging.dicom.acquisition import read_acquisition
from uqseg.imaging.tracers import tracers_named_in

NAMES = {
    "FDG": ["FDG -- fluorodeoxyglucose", "18FDG", "clin_pt_fdg_5235", "Fludeoxyglucose F 18", "Fluordesoxyglukose"],
    "PSMA": ["Ga68PSMA-11", "[18F]DCFPyL", "Piflufolastat F^18^", "gozetotide", "rhPSMA-7.3", "flotufolastat"],
    "SSTR": ["Ga-68 DOTA-TATE", "DOTATOC", "dota noc", "Edotreotide Ga^68^"],
    "NaF": ["NaF", "Sodium fluoride F^18^"],
    "FET": ["18FFET", "Fluorethyltyrosin F^18^"],
    "FDOPA": ["Fluoro-L-dopa F^18^"],
    None: ["", "Solution", "Fluorine", "fetal_safety_lifestyle", "Dataset221_AutoPETII", "Fluorodopamine"],
}


def test_a_tracer_is_known_by_its_names_and_not_by_parts_of_other_words():
    for family, names in NAMES.items():
        assert [tracers_named_in(name) for name in names] == [{family} - {None}] * len(names)
    assert tracers_named_in("autopet_fdg+psma") == {"FDG", "PSMA"}


@pytest.mark.parametrize(
    ("code", "text", "tracer"),
    [
        ("C-B1031", "", "FDG"),
        ("C118961", "PSMA", "PSMA"),
        ("local 7", "DOTATATE", "SSTR"),
        ("C-B1031", "PSMA-1007", None),
        ("126512", "FDG", None),  # trastuzumab
    ],
)
def test_the_tracer_is_what_code_and_text_agree_on(tmp_path, code, text, tracer):
    change = setting(Radiopharmaceutical=text, RadiopharmaceuticalCodeSequence=[item(CodeValue=code)])
    write_series(tmp_path, small_volume("PT", 2), "PT", change=change)
    assert read_acquisition(uqseg.Dicom(tmp_path), "pet").tracer == tracer


def test_the_acquisition_has_the_values_that_the_suv_used(tmp_path):
    write_series(tmp_path, small_volume("PT"), "PT", change=setting(PatientWeight=70_000))
    write_series(tmp_path, small_volume("CT"), "CT")
    pet, ct = (uqseg.read_volume(tmp_path, role=role).acquisition for role in ("pet", "ct"))
    assert (pet.weight_kg, pet.dose_mbq, pet.uptake_min, pet.half_life_min) == (70, 350, 60, HALF_LIFE_S / 60)
    assert ct.study_uid == pet.study_uid != ct.frame_uid == pet.frame_uid
    typed = uqseg.Dicom(tmp_path, weight_kg=80, injection_time="09:30")
    assert uqseg.read_volume(typed, role="pet").acquisition == replace(pet, weight_kg=80, uptake_min=90)


def test_an_odd_field_is_none_when_the_factors_are_reused(tmp_path):
    change = setting(PatientWeight=None, RadionuclideTotalDose=[1, 2], RadiopharmaceuticalStartTime="120000")
    write_series(tmp_path, small_volume("PT"), "PT", change=change)
    found = uqseg.read_volume(tmp_path, suv_factors=[1.0]).acquisition
    assert (found.weight_kg, found.dose_mbq, found.uptake_min) == (None, None, None)
    assert found.half_life_min == HALF_LIFE_S / 60
