"""A SEG for every kind of series that is read."""

import numpy as np
import pydicom
import pytest

import uqseg
from dicom_toys import PATIENT, at_heights, item, result_on, setting, small_volume, write_enhanced, write_series
from folders import read_back_with_dcmqi
from uqseg.export.dicom_out import write_dicom
from uqseg.export.dicom_source import series_of_scan, series_of_seg

CT = small_volume("CT")


def tilted(header):
    header.ImagePositionPatient[1] += 1.7 * header.InstanceNumber


def anonymised(header):
    setting(SpecificCharacterSet="ISO 2022 IR 100", PatientID=["a", "b"], FrameOfReferenceUID=None)(header)
    header.ProcedureCodeSequence = [item(CodeMeaning="Ganzkörper")]


KINDS = {
    "sagittal": lambda h: setting(
        ImageOrientationPatient=[0, 1, 0, 0, 0, -1], ImagePositionPatient=[4 * h.InstanceNumber, 0, 0]
    )(h),
    "tilted": tilted,
    "uneven": at_heights(np.cumsum([2] * 6 + [5] * 6)),
    "rounded": at_heights((np.arange(12) * 0.625).round(1)),
    "anonymised": anonymised,
    "a frame of reference a slice": lambda header: setting(FrameOfReferenceUID=pydicom.uid.generate_uid())(header),
    "enhanced": setting(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_seg_lies_in_place_and_refers_to_the_nearest_images_also_when_made_from_an_earlier_one(tmp_path, kind):
    files = write_series(tmp_path / "slices", CT, "CT", change=KINDS[kind])
    volume = uqseg.read_volume(write_enhanced(tmp_path / "one", files) if kind == "enhanced" else tmp_path / "slices")
    images = {(header.SOPInstanceUID, header.get("ReferencedFrameNumber")): header for header in volume.dicom_headers}
    result = result_on(volume, np.s_[2:9, 1:4, 3:8])
    series = series_of_scan(result)
    for folder in (tmp_path / "first", tmp_path / "again"):
        folder.mkdir()
        write_dicom(result, series, folder)
        labels, (group,) = read_back_with_dcmqi(folder, folder)
        ours, theirs = volume.grid.to_lps(result.lesions[0].voxels), labels.grid.to_lps(np.argwhere(labels.array))
        assert len(theirs) * labels.grid.voxel_ml == pytest.approx(len(ours) * volume.grid.voxel_ml, rel=1e-4)
        assert np.linalg.norm(ours[:, None] - theirs, axis=2).min(1).max() < (1.51 if kind == "tilted" else 0.01)
        assert group["SourceSeriesForImageSegmentation"] == volume.dicom_headers[0].SeriesInstanceUID

        seg = pydicom.dcmread(folder / "lesions.seg.dcm")
        assert seg.PatientName == PATIENT["PatientName"]
        assert kind != "anonymised" or seg.ProcedureCodeSequence[0].CodeMeaning == "Ganzkörper"
        named = {element.value for element in seg.iterall() if element.keyword == "ReferencedSOPInstanceUID"}
        assert named == {uid for uid, _ in images}
        for frame in seg.PerFrameFunctionalGroupsSequence:
            (source,) = frame.DerivationImageSequence[0].SourceImageSequence
            image = images[source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")]
            planes = volume.grid.to_index(
                [frame.PlanePositionSequence[0].ImagePositionPatient, image.ImagePositionPatient]
            )
            assert abs(planes[0, 0] - planes[1, 0]) < (1.26 if kind == "uneven" else 0.1)
        series = series_of_seg((folder / "lesions.seg.dcm").read_bytes(), volume.grid)
