import zipfile

import numpy as np
import pydicom
import pytest

import uqseg
from dicom_toys import BQML_PER_SUV, HALF_LIFE_S, PATIENT, setting, write_series
from shared_data import DATA, needs_shared
from uqseg.imaging.resample import resample


@pytest.fixture
def suv_of(cli, scan, tmp_path):
    def convert(change, per_unit=None, **options):
        write_series(tmp_path / "pet", scan["pet"], "PT", change=change, per_unit=per_unit)
        ran = cli("suv", tmp_path / "pet", out=tmp_path / "suv.nii.gz", **options)
        return (
            ran.err if ran.status else uqseg.read_volume(tmp_path / "suv.nii.gz").array.sum() / scan["pet"].array.sum()
        )

    return convert


@needs_shared
@pytest.mark.parametrize("name", ["0_0", "1_0", "2_0", "2_1", "2_2", "2_4", "3_0", "3_1", "3_3", "3_4", "4_0", "4_1"])
def test_the_reference_objects(cli, tmp_path, name):
    zipfile.ZipFile(DATA / "suv_reference" / f"DRO_{name}.zip").extractall(tmp_path / "in")
    assert cli("suv", tmp_path / "in", out=tmp_path / "suv.nii.gz").status == 0
    suv = uqseg.read_volume(tmp_path / "suv.nii.gz")
    values = suv.array[resample(uqseg.read_volume(tmp_path / "in" / "mask" / "DRO_mask.nii.gz"), suv.grid, order=0) > 0]
    assert np.percentile(values, (0, 50, 100)) == pytest.approx((0.2, 1, 4), abs=0.005)


@needs_shared
def test_a_real_pet_gives_the_ibsis_values(tmp_path):
    zipfile.ZipFile(DATA / "pet_dicom" / "pet_bqml_and_rtstruct.zip").extractall(tmp_path)
    values = uqseg.read_volume(tmp_path).array[
        uqseg.read_volume(DATA / "pet_dicom" / "label_gtv_mass.nii.gz").array > 0
    ]
    assert (round(float(values.max()), 4), round(float(values.mean()), 3)) == (7.9107, 2.555)


BMI = 70 / 1.7**2
LATE = {"SeriesTime": "130000", "AcquisitionTime": "111000"}
WAYS = {
    "plain": ({}, None),
    "grams and MBq": ({"PatientWeight": 70000, "RadionuclideTotalDose": 350}, None),
    "past midnight": (
        {"RadiopharmaceuticalStartTime": "233000", "SeriesTime": "003000", "AcquisitionTime": "003000"},
        None,
    ),
    "shifted dates": ({"RadiopharmaceuticalStartDateTime": "20170505100000"}, None),
    "days later": (
        {"RadiopharmaceuticalStartDateTime": "20191230110000", "RadionuclideHalfLife": 72 * HALF_LIFE_S},
        None,
    ),
    "late series": ({**LATE, "FrameReferenceTime": 630_000, "ActualFrameDuration": 60_000}, None),
    "late series, GE": ({**LATE, "Manufacturer": "GE MEDICAL SYSTEMS", "FrameReferenceTime": 600_000}, None),
    "GE's own time": ({**LATE, "Manufacturer": "GE MEDICAL SYSTEMS", "x0009100D": ("DT", "20200102110000")}, None),
    "Siemens' own time": ({**LATE, "Manufacturer": "SIEMENS", "x00711022": ("UN", b"20200102110000")}, None),
    "Philips activity": ({"Units": "CNTS", "Manufacturer": "Philips", "x70531009": ("DS", "2.5")}, BQML_PER_SUV / 2.5),
    "body surface": ({"Units": "CM2ML"}, 0.007184 * 70**0.425 * 170**0.725 * 1e4 / 70e3),
    "James": ({"Units": "GML", "SUVType": "LBM", "PatientSex": "M"}, (1.1 * 70 - 120 * (70 / 170) ** 2) / 70),
    "Janmahasatian": ({"Units": "GML", "SUVType": "LBMJANMA"}, 9270 / (8780 + 244 * BMI)),
}


@pytest.mark.parametrize("way", WAYS)
def test_other_ways_of_storing_the_same_pet(suv_of, way):
    fields, per_unit = WAYS[way]
    assert suv_of(setting(**fields), per_unit) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "option", "value"),
    [
        ({"PatientWeight": None}, "weight_kg", 70),
        ({"PatientWeight": 0}, "weight_kg", 70),
        ({"RadionuclideTotalDose": None}, "dose_mbq", 350),
        ({"RadionuclideTotalDose": 350_000}, "dose_mbq", 350),
        ({"RadionuclideHalfLife": None}, "half_life_min", HALF_LIFE_S / 60),
        ({"RadiopharmaceuticalStartTime": None}, "injection_time", "10:00"),
        ({"RadiopharmaceuticalStartTime": "113000"}, "injection_time", "2020-01-02 10:00"),
        ({"SeriesTime": None, "AcquisitionTime": None}, "scan_time", "11:00:00"),
    ],
)
def test_what_the_header_lacks_is_named_and_can_be_supplied(suv_of, fields, option, value):
    assert "--" + option.replace("_", "-") in suv_of(setting(**fields))
    assert suv_of(setting(**fields), **{option: value}) == pytest.approx(1, abs=1e-3)


def test_a_late_series_time_with_no_frame_offsets_counts_from_the_first_bed(suv_of):
    def beds_from_the_head_down(header):
        minutes = 3 * ((header.InstanceNumber - 1) // 4)
        setting(**LATE, FrameReferenceTime=0, ActualFrameDuration=180_000)(header)
        header.AcquisitionTime = f"11{minutes:02d}00"

    assert suv_of(beds_from_the_head_down) == pytest.approx(1, abs=1e-3)


HOUR = 2 ** (3600 / HALF_LIFE_S)
STORAGES = {
    "Bq/ml": ({}, None),
    "g/ml": ({"Units": "GML"}, 1),
    "lean": WAYS["Janmahasatian"],
    "to the injection": ({"DecayCorrection": "ADMIN"}, BQML_PER_SUV * HOUR),
    "g/ml, to the injection": ({"Units": "GML", "DecayCorrection": "ADMIN"}, 1),
}
TYPED = [
    ("weight_kg", 105, 1.5),
    ("dose_mbq", 175, 2),
    ("injection_time", "09:00", HOUR),
    ("injection_time", "10:30", HOUR**-0.5),
    ("scan_time", "12:00", HOUR),
    ("half_life_min", HALF_LIFE_S / 120, HOUR),
]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("option", "value", "ratio"), TYPED)
@pytest.mark.version_blind
def test_a_typed_correction_is_used_or_refused_and_never_ignored(suv_of, storage, option, value, ratio):
    fields, per_unit = STORAGES[storage]
    found = suv_of(setting(**fields), per_unit, **{option: value})
    if "injection" in storage and option in ("scan_time", "half_life_min"):
        assert "cannot be replaced" in found
    else:
        assert found == pytest.approx(ratio, rel=1e-3)


@pytest.mark.parametrize(
    ("fields", "typed"),
    [
        ({"Units": "GML", "PatientWeight": None}, {"weight_kg": 70}),
        ({"Units": "GML", "RadionuclideTotalDose": None}, {"dose_mbq": 350}),
        ({"DecayCorrection": "ADMIN", "RadiopharmaceuticalStartTime": None}, {"injection_time": "10:00"}),
        ({"DecayCorrection": "NONE", "ActualFrameDuration": 1000}, {"scan_time": "11:00"}),
    ],
)
def test_a_typed_value_that_has_nothing_to_replace_is_refused(suv_of, fields, typed):
    assert "cannot be replaced" in suv_of(setting(**fields), 1, **typed)


def test_a_typed_injection_after_the_scan_is_refused(suv_of):
    assert "cannot be right" in suv_of(setting(DecayCorrection="ADMIN"), injection_time="11:30")


def test_an_array_is_not_a_scan():
    with pytest.raises(uqseg.InputError, match=r"uqseg\.Volume"):
        uqseg.read_volume(np.zeros((8, 8, 8)))


def test_a_pet_that_has_no_suv_is_refused(suv_of):
    assert "attenuation" in suv_of(setting(CorrectedImage=["DECY"]))
    assert "(PROPCNTS)" in suv_of(setting(Units="PROPCNTS"))
    assert "(CNTS)" in suv_of(setting(Units="CNTS"))


def test_a_study_folder_gives_the_same_lesions_and_leaks_no_patient_detail(segment, scan, tmp_path):
    study = tmp_path / "Phantom Müller SECRET-4711"
    for role, modality in (("ct", "CT"), ("pet", "PT")):
        write_series(study, scan[role], modality, number=len(role))
    (study / "notes.txt").write_text("not DICOM")
    expected, ran = segment(out=tmp_path / "files"), segment(ct=study, pet=study, pet_units=None)
    assert [float(row["tlg"]) for row in ran.rows] == pytest.approx(
        [float(row["tlg"]) for row in expected.rows], rel=1e-3
    )
    assert ran.summary["pet_units"]["source"] == "dicom"
    texts = [ran.out.encode(), ran.err.encode(), *(f.read_bytes() for f in ran.folder.iterdir() if f.suffix != ".dcm")]
    assert not [
        word
        for word in ("Müller", "SECRET", PATIENT["PatientBirthDate"], "20200102")
        for text in texts
        if word.encode() in text
    ]


def test_several_series_are_listed_and_one_can_be_chosen(segment, refused, scan, tmp_path):
    for number in (2, 5):
        write_series(tmp_path / "ct", scan["ct"], "CT", number=number)
    refused("(2: CT, 32 slices; 5: CT, 32 slices); choose one with --ct-series", ct=tmp_path / "ct")
    refused("holds no PET series", pet=tmp_path / "ct")
    assert len(segment(ct=tmp_path / "ct", ct_series=5).rows) == 3


def test_gaps_frames_damage_and_another_patient_are_named(refused, scan, tmp_path):
    files = write_series(tmp_path / "gap", scan["ct"], "CT")
    files[10].unlink()
    refused("gap of 8 mm after slice 10 (at 136.0 mm)", ct=tmp_path / "gap")

    files = write_series(tmp_path / "frames", scan["ct"], "CT")
    again = pydicom.dcmread(files[3])
    again.SOPInstanceUID = pydicom.uid.generate_uid()
    again.save_as(tmp_path / "frames" / "again")
    refused("time series", ct=tmp_path / "frames")

    for kept in (-200, 400):  # within its pixels, and within its header
        last = write_series(tmp_path / "cut", scan["ct"], "CT")[-1]
        last.write_bytes(last.read_bytes()[:kept])
        refused("cut short", ct=tmp_path / "cut")

    write_series(tmp_path / "ct", scan["ct"], "CT", change=setting(PatientID="another"))
    write_series(tmp_path / "pet", scan["pet"], "PT")
    assert "another" not in refused("different patients", ct=tmp_path / "ct", pet=tmp_path / "pet")


def test_a_tilted_and_compressed_series_keeps_its_geometry(scan, tmp_path):
    affine = scan["ct"].grid.index_to_lps
    affine[1, 0] = 1.2
    tilted = uqseg.Volume(scan["ct"].array, uqseg.Grid.from_affine(scan["ct"].grid.shape, affine))
    write_series(tmp_path, tilted, "CT", change=lambda header: header.compress(pydicom.uid.RLELossless))
    back = uqseg.read_volume(tmp_path)
    assert back.grid.matches(tilted.grid)
    assert np.array_equal(back.array, tilted.array)
