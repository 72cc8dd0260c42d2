"""Finding a series, and its geometry."""

import pickle
import zipfile

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.fileset import FileSet

import uqseg
from dicom_toys import at_heights, setting, small_volume, write_enhanced, write_series
from uqseg.imaging.dicom import media

CT, PET = small_volume("CT"), small_volume("PT")
VOLUMES = {"CT": CT, "PT": PET}
SAGITTAL = [0, 1, 0, 0, 0, -1]
CAPTURE = {"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, "ImageType": ["DERIVED", "SECONDARY"]}


def assert_reads_as(source, volume, role="other"):
    found = uqseg.read_volume(source, role=role)
    assert found.grid.matches(volume.grid)
    assert found.array == pytest.approx(volume.array, abs=1e-3)
    return found


def refusal(source, role="other"):
    with pytest.raises(uqseg.InputError) as caught:
        uqseg.read_volume(source, role=role)
    return str(caught.value)


def add_copy(file, **fields):
    header = pydicom.dcmread(file)
    setting(SOPInstanceUID=pydicom.uid.generate_uid(), **fields)(header)
    header.save_as(file.with_name(f"{header.SOPInstanceUID}.dcm"))


def test_the_usable_series_is_taken_from_among_the_others(tmp_path):
    others = [
        ("PT", {"CorrectedImage": ["DECY"]}),
        ("PT", {"CorrectedImage": None, "SeriesDescription": "WB_NAC"}),
        ("PT", {"Units": "PROPCNTS"}),
        ("PT", {"SeriesType": ["WHOLE BODY", "REPROJECTION"]}),
        ("PT", {"SeriesDescription": "3D MIP"}),
        ("PT", {"ImagePositionPatient": [0, 0, 0]}),
        ("CT", CAPTURE),
        ("CT", {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
        ("CT", {"ImageType": ["DERIVED", "SECONDARY", "MIP"]}),
        ("CT", {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"], "ImageOrientationPatient": SAGITTAL}),
        ("CT", {"RescaleType": "MGML"}),
    ]
    for number, (modality, fields) in enumerate(others, 2):
        write_series(tmp_path, small_volume(modality, 4), modality, number=number, change=setting(**fields))
    for role, modality in (("ct", "CT"), ("pet", "PT")):
        write_series(tmp_path, VOLUMES[modality], modality)
        assert_reads_as(tmp_path, VOLUMES[modality], role)
    assert "attenuation" in refusal(uqseg.Dicom(tmp_path, series=2), "pet")
    assert "a projection" in refusal(uqseg.Dicom(tmp_path, series="5.0"), "pet")
    assert "not in HU" in refusal(uqseg.Dicom(tmp_path, series=12), "ct")


def test_a_damaged_series_is_not_passed_over_and_the_list_has_descriptions(tmp_path):
    write_series(tmp_path, PET, "PT", change=setting(SeriesDescription="WB\nearly", PatientWeight=None))[5].unlink()
    write_series(tmp_path, PET, "PT", number=2, change=setting(SeriesDescription="Late"))
    assert '(1: PT "WB early", 11 slices; 2: PT "Late", 12 slices)' in refusal(tmp_path, "pet")
    assert "swapped" not in refusal(uqseg.Dicom(tmp_path, series=7), "pet")


@pytest.mark.parametrize(
    "fields",
    [
        {"ImageOrientationPatient": SAGITTAL},
        {**CAPTURE, "PixelSpacing": [1, 1]},
        {**CAPTURE, "ImagePositionPatient": None},
        {**CAPTURE, "ImagePositionPatient": [0, 0, 0]},
        CAPTURE,
    ],
)
def test_a_reference_image_inside_a_series_is_left_out(tmp_path, fields):
    add_copy(write_series(tmp_path, CT, "CT")[0], **fields)
    assert_reads_as(tmp_path, CT)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"PixelSpacing": [1, 1]}, "different size"),
        ({"ImagePositionPatient": None}, "no position"),
        ({"ImagePositionPatient": [-12, 30, 144]}, "sideways"),
        ({"FrameOfReferenceUID": "2.25.7"}, "frames of reference"),
        ({"RescaleSlope": None, "RescaleIntercept": None}, "only some slices"),
        ({"SamplesPerPixel": 3}, "colour"),
        ({"RescaleSlope": 0}, "slope 0"),
    ],
)
def test_an_odd_last_slice_is_not_taken_for_a_reference_image(tmp_path, fields, words):
    write_series(tmp_path, CT, "CT", change=lambda header: header.InstanceNumber == 1 and setting(**fields)(header))
    assert words in refusal(tmp_path)


def test_frames_with_one_uid_are_not_taken_for_copies(tmp_path):
    for number, clock in enumerate(("110000", "110500")):
        fields = {"SeriesInstanceUID": "2.25.1", "SOPInstanceUID": "2.25.2", "SeriesType": ["GATED", "IMAGE"]}
        write_series(tmp_path, PET, "PT", number=number, change=setting(AcquisitionTime=clock, **fields))
    assert "gated series" in refusal(tmp_path)


@pytest.mark.parametrize(
    "gaps", [[4] * 6 + [7] * 5, [5] * 4 + [1.1] + [2.5] * 6, [2] * 10 + [4], [4] * 5 + [5] + [4] * 5]
)
def test_a_changing_step_is_resampled_and_the_finest_slices_keep_their_values(tmp_path, gaps):
    heights = np.cumsum([100, *gaps])
    ramp = uqseg.Volume(np.broadcast_to(10 * heights[:, None, None], CT.grid.shape), CT.grid)
    write_series(tmp_path, ramp, "CT", change=at_heights(heights))
    found = uqseg.read_volume(tmp_path)
    planes = found.grid.to_lps([(plane, 0, 0) for plane in range(len(found.array))])[:, 2]
    step = min(gap for gap in gaps if gaps.count(gap) > 1)
    assert np.diff(planes) == pytest.approx(step)
    assert planes[[0, -1]] == pytest.approx(heights[[0, -1]], abs=step / 2)
    assert found.array[:, 0, 0] == pytest.approx(10 * planes.clip(*heights[[0, -1]]), abs=0.1)
    assert np.isclose(planes[:, None], heights).sum() >= 6


@pytest.mark.parametrize(("step", "digits"), [(0.625, 1), (0.45, 1), (3.27, 0)])
def test_rounded_positions_change_no_value(tmp_path, step, digits):
    write_series(tmp_path, CT, "CT", change=at_heights((np.arange(12) * step).round(digits), SliceThickness=step))
    found = uqseg.read_volume(tmp_path)
    assert np.array_equal(found.array, CT.array)
    assert found.grid.spacing_mm[0] == pytest.approx(step, rel=0.02)


@pytest.mark.parametrize(
    ("lost", "fields"),
    [
        ([1], {}),
        ([5, 7, 9], {}),
        ([5], {"SliceThickness": 10}),
        ([10], {"InstanceNumber": 1}),
        ([4, 5, 6], {"InstanceNumber": 1}),
    ],
)
def test_missing_slices_are_not_taken_for_a_change_of_step(tmp_path, lost, fields):
    files = write_series(tmp_path, CT, "CT")
    for at, file in enumerate(files):
        if at not in lost:
            add_copy(file, **fields)
        file.unlink()
    assert "Slices are missing" in refusal(tmp_path)


def test_cosines_are_mended_only_as_far_as_rounding_goes(tmp_path):
    write_series(tmp_path, CT, "CT", change=setting(ImageOrientationPatient=[0.9, 0, 0, 0.01, 1.1, 0]))
    assert_reads_as(tmp_path, CT)
    write_series(tmp_path, CT, "CT", change=setting(ImageOrientationPatient=[1, 0, 0, 0.2, 0.98, 0]))
    assert "right angles" in refusal(tmp_path)


@pytest.mark.parametrize("modality", VOLUMES)
@pytest.mark.parametrize("syntax", [None, pydicom.uid.JPEGLSLossless])
def test_an_enhanced_file_reads_as_its_slices(tmp_path, modality, syntax):
    files = write_series(tmp_path / "slices", VOLUMES[modality], modality)
    file = write_enhanced(tmp_path / "IM1", files, lambda header: syntax and header.compress(syntax))
    found = assert_reads_as(file, VOLUMES[modality])
    assert found.acquisition == uqseg.read_volume(tmp_path / "slices").acquisition
    file.write_bytes(file.read_bytes()[:-100])
    assert "cut short" in refusal(file)


@pytest.mark.skipif(highdicom.__version__.startswith("0.27"), reason="its converter loses a PET's slopes")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("modality", VOLUMES)
def test_a_legacy_converted_file_reads_as_its_slices(tmp_path, modality):
    fields = dict.fromkeys(("AccessionNumber", "StudyID", "ReferringPhysicianName"), "")
    fields |= {"StudyDate": "20200102", "StudyTime": "100000", "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"]}
    files = write_series(tmp_path / "slices", VOLUMES[modality], modality, change=setting(**fields))
    convert = getattr(highdicom.legacy, f"LegacyConvertedEnhanced{modality.replace('PT', 'PET')}Image")
    convert([pydicom.dcmread(file) for file in files], "2.25.1", 1, "2.25.2", 1).save_as(tmp_path / "one.dcm")
    assert_reads_as(tmp_path / "one.dcm", VOLUMES[modality])


def test_part_of_a_series_is_not_read_as_the_whole(tmp_path):
    files = write_series(tmp_path / "slices", CT, "CT")
    assert "single slice" in refusal(files[0])
    part = write_enhanced(tmp_path / "part", files, setting(InConcatenationNumber=1, InConcatenationTotalNumber=2))
    assert "several multi-frame files" in refusal(part)


def test_a_zip_is_read_in_place_and_within_bounds(tmp_path, monkeypatch):
    deflate = pydicom.uid.DeflatedExplicitVRLittleEndian
    files = write_series(tmp_path / "in", PET, "PT")
    files += write_series(
        tmp_path / "in", CT, "CT", change=lambda h: setattr(h.file_meta, "TransferSyntaxUID", deflate)
    )
    with zipfile.ZipFile(path := tmp_path / "in" / "study.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.writestr(f"../{file.name}", file.read_bytes())
            file.unlink()
    assert_reads_as(path, CT, "ct")
    found = assert_reads_as(uqseg.Dicom(path, weight_kg=70), PET, "pet")
    assert pickle.loads(pickle.dumps(found)).dicom_headers == found.dicom_headers
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]
    monkeypatch.setattr(media, "MOST_ZIP_BYTES", 1000)
    assert "too much" in refusal(path)
    path.write_bytes(path.read_bytes()[:-50])
    assert "cut short" in refusal(path)


def test_a_dicomdir_stands_for_the_files_that_it_lists(tmp_path):
    disc = FileSet()
    for file in write_series(
        tmp_path / "in", CT, "CT", change=setting(StudyDate="20200102", StudyTime="10", StudyID="1")
    ):
        disc.add(file)
    disc.write(tmp_path / "disc")
    write_series(tmp_path / "disc" / "unlisted", CT, "CT", number=2)
    for folder in (tmp_path / "disc").glob("PT*"):
        folder.rename(folder.with_name(folder.name.lower()))
    assert_reads_as(tmp_path / "disc" / "DICOMDIR", CT)
