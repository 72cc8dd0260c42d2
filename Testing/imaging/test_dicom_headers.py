"""Every field that a value rests on is used or refused."""

import math
import random
from datetime import datetime, timedelta

import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

import uqseg
from dicom_toys import BQML_PER_SUV, HALF_LIFE_S, item, mapping, setting, small_volume, write_enhanced, write_series

PET = small_volume("PT", 6)
HOUR = 2 ** (3600 / HALF_LIFE_S)


def ratio_or_refusal(source, **typed):
    try:
        ratios = uqseg.read_volume(uqseg.Dicom(source, **typed), role="pet").array / PET.array
    except uqseg.InputError as error:
        return str(error)
    assert np.ptp(ratios) < 0.01
    return pytest.approx(ratios.mean(), abs=2e-3)


@pytest.fixture
def read(tmp_path):
    def with_change(change, per_unit=None, **typed):
        write_series(tmp_path, PET, "PT", change=change, per_unit=per_unit)
        return ratio_or_refusal(tmp_path, **typed)

    return with_change


def in_one_slice(**fields):
    return lambda header: header.InstanceNumber == 3 and setting(**fields)(header)


@pytest.mark.parametrize(
    ("fields", "words", "typed"),
    [
        ({"PatientWeight": 90}, "--weight-kg", {"weight_kg": 70}),
        ({"RadionuclideTotalDose": 2e8}, "--dose-mbq", {"dose_mbq": 350}),
        ({"RadionuclideHalfLife": 4062}, "--half-life-min", {"half_life_min": HALF_LIFE_S / 60}),
        ({"RadiopharmaceuticalStartTime": "093000"}, "--injection-time", {"injection_time": "10:00"}),
        ({"SeriesTime": "103000"}, "--scan-time", {"scan_time": "11:00"}),
        ({"Units": "GML"}, "disagree on the units", None),
        ({"DecayCorrection": "ADMIN"}, "decay correction", None),
        ({"CorrectedImage": ["DECY"]}, "attenuation", None),
        ({"CorrectedImage": ["ATTN"]}, "decay correction", None),
        ({"RescaleType": "CNTS"}, "both BQML and CNTS", None),
        ({"RescaleSlope": ""}, "no slope", None),
        ({"RealWorldValueMappingSequence": [mapping("Bq/ml", 77)]}, "disagree", None),
    ],
)
def test_a_slice_that_contradicts_the_others_is_noticed(read, fields, words, typed):
    assert words in read(in_one_slice(**fields))
    assert typed is None or read(in_one_slice(**fields), **typed) == 1


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"DecayCorrection": "NONE", "ActualFrameDuration": 1000}, "decay correction"),
        ({"RadiopharmaceuticalStartDateTime": "20200102093000"}, "--injection-time"),
        (
            {"RadiopharmaceuticalStartDateTime": "20200102090000+0000", "RadiopharmaceuticalStartTime": None},
            "time zone",
        ),
        ({"RadionuclideCodeSequence": [item(CodeValue="C-131A3")]}, "nuclide"),
        ({"SeriesTime": "103000", "FrameReferenceTime": 30_000, "ActualFrameDuration": 60_000}, "--scan-time"),
        ({"Manufacturer": "GE MEDICAL SYSTEMS", "x0009100D": ("DT", "20200102130000")}, "--scan-time"),
        ({"RescaleSlope": None, "RescaleIntercept": None}, "no rescale slope"),
        ({"PatientWeight": 850}, "--weight-kg"),
        ({"CountsSource": "TRANSMISSION"}, "transmission"),
    ],
)
def test_a_header_that_leaves_doubt_is_refused(read, fields, words):
    assert words in read(setting(**fields))


def second_injection(**fields):
    return lambda header: header.RadiopharmaceuticalInformationSequence.insert(0, item(**fields))


def test_a_second_injection_counts_if_it_says_anything_else(read):
    assert read(second_injection(Radiopharmaceutical="FDG")) == 1
    earlier = second_injection(RadionuclideTotalDose=1e8, RadiopharmaceuticalStartTime="080000")
    assert "--dose-mbq" in read(earlier)
    assert "--injection-time" in read(earlier, dose_mbq=350)


def beds(*, same_time=False, offsets=True, factors=False, first_min=0, **fields):
    """Three beds of five minutes, of a scan that began at 11:00."""

    def change(header):
        minutes = first_min + 5 * ((header.InstanceNumber - 1) // 2)
        header.AcquisitionTime, header.ActualFrameDuration = f"11{0 if same_time else minutes:02d}00", 300_000
        header.FrameReferenceTime = (minutes + (0 if same_time else 2.5)) * 60_000 if offsets else 0
        header.DecayFactor = round(HOUR ** ((minutes + 2.5) / 60), 6) if factors else 1
        setting(**fields)(header)

    return change


@pytest.mark.parametrize(
    "change",
    [
        beds(SeriesTime="103000"),
        beds(SeriesTime="130000", SeriesDate="19000101"),
        beds(first_min=20),
        beds(first_min=20, SeriesTime="130000"),
        beds(first_min=20, offsets=False, factors=True, SeriesTime="130000"),
        beds(same_time=True, factors=True, SeriesTime="130000", Manufacturer="GE MEDICAL SYSTEMS"),
    ],
)
def test_the_frames_tell_the_start_of_the_scan_whatever_the_series_time_says(read, change):
    assert read(change) == 1


def test_an_enhanced_pet_follows_its_own_fields(tmp_path):
    files = write_series(tmp_path / "slices", PET, "PT")

    def read(change, **typed):
        return ratio_or_refusal(write_enhanced(tmp_path / "pet", files, change), **typed)

    def names_its_agent(header):
        header.RadiopharmaceuticalInformationSequence[0].RadiopharmaceuticalAgentNumber = 2
        second_injection(RadiopharmaceuticalAgentNumber=1, RadionuclideTotalDose=100)(header)
        header.SharedFunctionalGroupsSequence[0].RadiopharmaceuticalUsageSequence = [
            item(RadiopharmaceuticalAgentNumber=2)
        ]

    assert read(names_its_agent) == 1
    assert read(setting(DecayCorrectionDateTime="20200102103000")) == HOUR**-0.5
    assert uqseg.read_volume(tmp_path / "pet").acquisition.uptake_min == 60
    assert read(setting(DecayCorrectionDateTime="20200102100000")) == 1 / HOUR
    assert "cannot be replaced" in read(setting(DecayCorrectionDateTime="20200102100000"), scan_time="11:00")
    assert read(setting(DecayCorrected="NO", DecayCorrectionDateTime=None)) == HOUR ** (0.5 / 60)
    assert "attenuation" in read(setting(AttenuationCorrected="NO"))


def test_a_modality_lut_and_inverted_greys_give_the_same_ct(tmp_path):
    def by_table(header):
        table = item(ModalityLUTType="HU")
        table.add_new("LUTDescriptor", "US", [256, 1024, 16])
        table.add_new("LUTData", "US", list(range(256)))
        setting(RescaleSlope=None, RescaleIntercept=None, ModalityLUTSequence=[table])(header)
        header.PhotometricInterpretation = "MONOCHROME1"
        header.compress(pydicom.uid.RLELossless)

    write_series(tmp_path, ct := small_volume("CT", 4), "CT", change=by_table)
    assert np.array_equal(uqseg.read_volume(tmp_path, role="ct").array, ct.array)


def by_mapping(unit, per_bqml):
    def change(header):
        header.RealWorldValueMappingSequence = [mapping(unit, float(header.RescaleSlope) * per_bqml)]
        setting(Units="CNTS", RescaleSlope=1)(header)

    return change


def oddities(rng):
    """One of each group, none of which changes the SUV."""
    start = datetime(2020, 1, 2) + timedelta(minutes=rng.randrange(-120, 120) * rng.choice([1, 11]), seconds=7)
    injection, zone_h = start - timedelta(hours=1), rng.choice([-8, 1, 9])
    in_utc = injection - timedelta(hours=zone_h)
    times = {"SeriesDate": f"{start:%Y%m%d}", "AcquisitionDate": f"{start:%Y%m%d}"}
    times |= {"SeriesTime": f"{start:%H%M%S}", "AcquisitionTime": f"{start:%H%M%S}.00"}
    groups = [
        [setting(**times, RadiopharmaceuticalStartTime=f"{injection:%H%M%S}")],
        [
            setting(RadiopharmaceuticalStartDateTime=f"19990101{injection:%H%M%S}"),
            setting(RadiopharmaceuticalStartDateTime=f"{injection:%Y%m%d}000000"),
            setting(RadiopharmaceuticalStartDateTime=f"{injection:%Y%m%d%H%M%S}{zone_h:+03d}00"),
            setting(
                RadiopharmaceuticalStartDateTime=f"{in_utc:%Y%m%d%H%M%S}+0000",
                RadiopharmaceuticalStartTime=None,
                TimezoneOffsetFromUTC=f"{zone_h:+03d}00",
            ),
        ],
        [
            setting(SeriesDate="00000000"),
            setting(AcquisitionDate=""),
            setting(
                SeriesTime=f"{start + timedelta(minutes=50):%H%M%S}", FrameReferenceTime=500, ActualFrameDuration=1000
            ),
        ],
        [setting(PatientWeight=70_000), in_one_slice(PatientWeight=""), in_one_slice(PatientWeight="70.001")],
        [setting(RadionuclideTotalDose=350), in_one_slice(RadionuclideTotalDose=None)],
        [setting(RadionuclideHalfLife=None, RadionuclideCodeSequence=[item(CodeValue="C-111A1")]), setting()],
        [setting(CorrectedImage=None), setting(CorrectedImage="ATTN", DecayFactor=1.0001), setting(RescaleType="SUV")],
        [by_mapping("kBq/ml", 1e-3), by_mapping("{SUVbw}g/ml", 1 / BQML_PER_SUV), setting(), setting()],
        [setting(SpacingBetweenSlices=-2), setting(SliceThickness=None), setting(SeriesType=["DYNAMIC", "IMAGE"])],
        [lambda header: setattr(header.file_meta, "TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian), setting()],
    ]
    return [rng.choice(group) for group in groups]


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("seed", range(25))
def test_harmless_oddities_in_any_mixture_change_neither_suv_nor_position(tmp_path, seed):
    rng = random.Random(seed)
    affine = PET.grid.index_to_lps
    affine[1, 0] = 4 * math.tan(rng.choice([0, 0.3]))  # a tilted gantry
    affine[:3, :3] = Rotation.from_rotvec([rng.uniform(-2, 2) for _ in range(3)]).apply(affine[:3, :3].T).T
    grid, changes = uqseg.Grid.from_affine(PET.grid.shape, affine), oddities(rng)
    write_series(tmp_path, uqseg.Volume(PET.array, grid), "PT", change=lambda h: [change(h) for change in changes])
    found = uqseg.read_volume(tmp_path, role="pet")
    assert found.grid.matches(grid)
    assert found.array == pytest.approx(PET.array, abs=2e-3)
    assert found.acquisition.uptake_min == pytest.approx(60, abs=0.02)
