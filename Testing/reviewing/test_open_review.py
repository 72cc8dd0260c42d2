"""A review in a result's folder, from plain Python."""

import csv
import json
import shutil

import highdicom
import numpy as np
import pytest
import SimpleITK as sitk

import toys
import uqseg
from dicom_toys import write_series
from folders import contents, read_back_with_dcmqi
from uqseg.imaging.resample import resample

CORNER = np.pad(np.ones((3, 3, 3), bool), (1, 28))


def column(table, name):
    return [row[name] for row in csv.DictReader(table.read_text("utf-8").splitlines())]


@pytest.fixture
def folder(segment):
    return segment().folder


@pytest.fixture
def study(scan, tmp_path):
    for number, (role, modality) in enumerate((("ct", "CT"), ("pet", "PT")), 1):
        write_series(tmp_path / "study", scan[role], modality, number=number)
    return tmp_path / "study"


def test_every_file_shows_the_decisions_and_undo_outlives_the_save(folder, scan_files, scan):
    before, review = contents(folder), uqseg.open_review(folder, reader="<i>AB", **scan_files)
    review.accept(1)
    review.redraw(2, (review.result.lesion_ids.array == 2) & (np.arange(32) < 24))
    review.reject(3)
    review.add(CORNER)
    assert contents(folder) == before
    review.save()
    ids = uqseg.read_volume(folder / "lesions.nii.gz").array
    assert column(folder / "lesions.csv", "decision") == ["accepted", "", "rejected", "accepted"]
    assert np.unique(ids).tolist() == [0, 1, 2, 4]
    totals = json.loads((folder / "result.json").read_bytes())["totals"]
    assert totals["tlg"] == pytest.approx(scan["pet"].array[ids > 0].sum() * 0.064)
    assert f"{totals['tlg']:.1f} g" in (page := (folder / "report.html").read_text())
    assert "&lt;i&gt;AB" in page
    assert contents(folder)["labels.nii.gz"] == before["labels.nii.gz"]

    again = uqseg.open_review(folder, reader="<i>AB")  # without the scan
    assert (again.table, again.totals) == (review.table, review.totals)
    assert [again.undo().kind for _ in range(4)] == ["add", "reject", "redraw", "accept"]
    again.save()
    assert contents(folder)["lesions.csv"] == before["lesions.csv"]


def test_a_click_adds_a_missed_lesion_and_bad_clicks_change_nothing(folder, scan_files):
    (taken, *_), (missed, _, suv) = toys.BLOBS[0], toys.BLOBS[3]
    review = uqseg.open_review(folder, **scan_files)
    for voxel, cause in ((taken, "in lesion 1"), ((0, 0, 32), "no voxel"), ((1, 2), "three indices")):
        with pytest.raises(uqseg.InputError, match=cause):
            review.add_click(voxel)
    with pytest.raises(uqseg.InputError, match=r"ct=\.\.\., pet="):
        uqseg.open_review(folder).add_click(missed)
    assert not review.events
    number = review.add_click(missed)
    review.save()
    reopened = uqseg.open_review(folder)
    assert reopened.lesion_at(missed).id == number == 4
    assert reopened.lesion(number)["suv_max"] == pytest.approx(suv, abs=0.3)
    assert "click" in column(folder / "lesions.csv", "reason")[3]
    assert "click" in reopened.lesion(number).trust.reason
    reopened.undo()
    assert reopened.lesion_at(missed) is None


def test_a_clicked_lesion_takes_no_others_voxels_and_is_never_cut_by_its_surroundings(folder, scan_files, monkeypatch):
    """A bar stands in for the walker's answer. It runs from the click through lesion 1, which is rejected."""
    monkeypatch.setattr("uqseg.reviewing.clicked._FIRST_REACH_VOXELS", 8)
    review = uqseg.open_review(folder, **scan_files)
    review.reject(1)

    def bar(surroundings):
        mask = np.zeros(surroundings.image.shape[1:], bool)
        mask[*surroundings.voxel[:2]] = True
        return mask

    monkeypatch.setattr("uqseg.reviewing.clicked.Surroundings.grow", bar)
    added = review.lesion(review.add_click((10, 12, 28)))
    assert added.voxels.tolist() == [[10, 12, column] for column in range(15, 32)]
    monkeypatch.setattr("uqseg.reviewing.clicked.Surroundings.grow", lambda near: bar(near) & (np.arange(17) == 8))
    with pytest.raises(uqseg.InputError, match="No outline"):
        review.add_click((16, 16, 16))


def test_an_outline_is_never_measured_without_its_scan_or_on_another(folder, scan_files):
    with pytest.raises(uqseg.InputError, match=r"open_review\(folder, ct=..., pet=...\)"):
        uqseg.open_review(folder).add(CORNER)
    with pytest.raises(uqseg.InputError, match="The PET is not the one"):
        uqseg.open_review(folder, ct=scan_files["ct"], pet=toys.toy_scan(1)[1])


def test_a_scan_is_known_in_another_format_and_axis_order(folder, scan_files, tmp_path):
    for role, file in scan_files.items():
        sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(file, sitk.sitkFloat32), "RSA"), tmp_path / f"{role}.nrrd")
    added = []
    for files in (scan_files, {role: tmp_path / f"{role}.nrrd" for role in scan_files}):
        review = uqseg.open_review(folder, **files)
        measured = vars(review.lesion(review.add(CORNER)).measurements)
        added.append({name: value for name, value in measured.items() if value is not None})
    assert added[1] == pytest.approx(added[0], rel=1e-5)


def test_two_readers_saves_are_both_kept(folder):
    first, second = (uqseg.open_review(folder, reader=name) for name in ("AB", "CD"))
    first.reject(1)
    second.accept(2)
    first.save()
    second.save()
    assert column(folder / "lesions.csv", "reader") == ["AB", "CD", ""]
    assert [row["decision"] for row in second.table] == ["rejected", "accepted", None]


def test_a_run_leaves_the_review_file_alone_and_shows_its_decisions(folder, segment):
    review = uqseg.open_review(folder)
    review.reject(2)
    review.save()
    written = (folder / "review.json").stat()
    ran = segment(method="entropy")
    assert [row["decision"] for row in ran.rows] == ["", "rejected", ""]
    now = (folder / "review.json").stat()
    assert (now.st_ino, now.st_mtime_ns) == (written.st_ino, written.st_mtime_ns)


@pytest.mark.parametrize(
    "content", [b"", b'{"format_version": 1, "events": [{"kind": "accept"}]}', b'{"format_version": 9}']
)
def test_a_review_that_cannot_be_read_is_never_written_over(folder, segment, content):
    review = uqseg.open_review(folder)
    review.accept(1)
    (folder / "review.json").write_bytes(content)
    before = contents(folder)
    with pytest.raises(uqseg.InputError, match=r"review\.json"):
        review.save()
    assert (segment().status, contents(folder)) == (2, before)


def test_a_review_whose_folder_has_gone_is_saved_elsewhere(folder, tmp_path):
    review = uqseg.open_review(folder)
    review.reject(1)
    shutil.rmtree(folder)
    with pytest.raises(uqseg.InputError, match="moved or deleted"):
        review.save()
    review.save(tmp_path / "other")
    assert uqseg.load_result(tmp_path / "other").table == review.table


def test_a_lesion_has_one_uid_in_every_export_and_the_seg_follows_a_review_without_the_scan(segment, study, tmp_path):
    ran = segment(ct=study, pet=study)
    folder, uids = ran.folder, [row["uid"] for row in ran.rows[1:]]
    shutil.rmtree(study)
    review = uqseg.open_review(folder)
    review.reject(1)
    review.save()
    seg, nrrd = highdicom.seg.segread(folder / "lesions.seg.dcm"), sitk.ReadImage(folder / "lesions.seg.nrrd")
    labels, groups = read_back_with_dcmqi(folder, tmp_path)
    assert [each.TrackingUID for each in seg.SegmentSequence] == uids
    assert [group["TrackingUniqueIdentifier"] for group in groups] == uids
    assert all(f"uid:{uid}|" in nrrd.GetMetaData(f"Segment{n}_Tags") for n, uid in enumerate(uids))
    assert column(folder / "lesions.csv", "uid")[1:] == uids
    assert np.array_equal(resample(labels, review.result.grid, order=0, fill=0) > 0, review.result.lesion_ids.array > 0)


def test_a_seg_comes_back_after_every_lesion_was_rejected(segment, study):
    folder = segment(ct=study, pet=study).folder
    review = uqseg.open_review(folder)
    review.reject(1, 2, 3)
    review.save()
    assert not list(folder.glob("*.dcm"))
    again = uqseg.open_review(folder, ct=study, pet=study)
    again.undo()
    again.save()
    assert len(highdicom.seg.segread(folder / "lesions.seg.dcm").SegmentSequence) == 3


def test_loading_and_saving_gives_the_same_files(segment, study, tmp_path):
    folder = segment(ct=study, pet=study).folder
    before = contents(folder)
    for target in (folder, tmp_path / "copy"):
        uqseg.load_result(folder).save(target)
        assert contents(target) == before
    assert "lesions.seg.dcm" in before


def test_an_experts_mask_in_place_of_ours_is_noticed_and_kept(folder, segment, scan):
    mask = toys.save(uqseg.Volume(CORNER.astype(np.uint8), scan["pet"].grid), folder / "lesions.nii.gz").read_bytes()
    for opening in (uqseg.load_result, uqseg.open_review):
        with pytest.raises(uqseg.InputError, match=r"lesions\.nii\.gz was replaced"):
            opening(folder)
    assert segment().status == 0
    assert (folder / "previous" / "1" / "lesions.nii.gz").read_bytes() == mask


def test_a_table_that_the_user_has_annotated_is_kept(folder):
    (folder / "lesions.csv").write_text("my notes")
    review = uqseg.open_review(folder)
    review.accept(1)
    review.save()
    assert (folder / "previous" / "1" / "lesions.csv").read_text() == "my notes"
    assert column(folder / "lesions.csv", "decision")[0] == "accepted"
