"""Masks that someone else made."""

import itertools
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK

import toys
import uqseg
from dicom_toys import write_series
from shared_data import DATA, needs_shared
from uqseg.imaging.orientation import AxisOrder


@pytest.fixture(scope="module")
def mask(scan):
    return uqseg.Volume((scan["pet"].array > 4.2).astype(np.uint8), scan["pet"].grid)


def measured(scan, **given):
    return uqseg.measure(**scan, pet_units="suv", **given)


def turned(volume, axes, steps):
    order = AxisOrder(axes, steps)
    return uqseg.Volume(np.ascontiguousarray(order.view(volume.array)), order.turn(volume.grid))


def test_a_mask_is_split_and_gets_no_trust_that_it_cannot_have(cli, scan_files, mask, tmp_path):
    ran = cli(
        "measure", **scan_files, pet_units="suv", lesions=toys.save(mask, tmp_path / "m.nii.gz"), out=tmp_path / "o"
    )
    assert ran.status == 0, ran.err
    assert "range" not in ran.out
    result = uqseg.load_result(tmp_path / "o")
    assert result.totals.volume_ml == pytest.approx(mask.array.sum() * 0.064)
    assert [lesion.trust.level for lesion in result.lesions] == [uqseg.Level.UNSCORED] * 3
    assert {
        row[name] for row in result.table for name in ("level", "uncertainty", "expected_dice", "volume_low_ml")
    } == {None}
    page = (tmp_path / "o" / "report.html").read_text("utf-8")
    assert not [word for word in ("confident", "doubtful", "least certain") if word in page]
    review = uqseg.open_review(tmp_path / "o")
    review.reject(1)
    review.save()
    totals = uqseg.load_result(tmp_path / "o").totals
    assert (totals.lesion_count, set(totals.intervals.values())) == (2, {None})


def test_an_empty_mask_is_a_result_with_no_lesion(scan, mask, tmp_path):
    measured(scan, lesions=uqseg.Volume(0 * mask.array, mask.grid), out=tmp_path)
    assert uqseg.load_result(tmp_path).totals.volume_ml == 0


def test_masks_and_thresholds_do_not_wait_for_torch(scan_files, tmp_path):
    given = f"pet={str(scan_files['pet'])!r}, pet_units='suv', out={str(tmp_path)!r}"
    code = f"import sys, uqseg; uqseg.measure({given}, lesions=uqseg.measure({given}, threshold='41%').lesion_ids)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_every_voxel_order_and_a_cropped_mask_give_the_same_rows(scan, mask):
    box = (slice(4, 28), slice(5, 29), slice(3, 30))
    cropped, expected = uqseg.Volume(mask.array[box], mask.grid.cropped(box)), measured(scan, lesions=mask).table
    for axes, steps in itertools.product(itertools.permutations(range(3)), [(1, 1, 1), (-1, 1, -1)]):
        for each in (mask, cropped):
            assert uqseg.measure(**scan, pet_units="suv", lesions=turned(each, axes, steps)).table == expected


@needs_shared
@pytest.mark.parametrize(("axes", "steps"), [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (-1, 1, -1))])
def test_the_experts_mask_gives_the_published_suvs(axes, steps, tmp_path):
    folder = DATA / "pet_dicom"
    file = toys.save(turned(uqseg.read_volume(folder / "label_gtv_mass.nii.gz"), axes, steps), tmp_path / "m.nii.gz")
    totals = uqseg.measure(pet=folder / "pet_bqml_and_rtstruct.zip", lesions=file).totals
    assert (totals.suv_max, totals.suv_mean) == (pytest.approx(7.9107, abs=1e-4), pytest.approx(2.555, abs=1e-3))


@needs_shared
def test_a_readers_dicom_seg_and_each_of_our_own_exports(tmp_path):
    study = DATA / "pet_with_seg" / "pet_and_seg.zip"
    result = uqseg.measure(pet=study, lesions=study, out=tmp_path / "out")
    zipfile.ZipFile(study).extractall(tmp_path / "files")
    (seg,) = (f for f in (tmp_path / "files").rglob("*.dcm") if pydicom.dcmread(f).Modality == "SEG")
    assert (result.lesion_ids.array > 0).sum() == highdicom.seg.segread(seg).pixel_array.sum()
    assert len(result.lesions) == 2
    assert result.totals.suv_mean > 3  # it lies on the uptake
    for name in ("lesions.seg.dcm", "lesions.seg.nrrd", "lesions.nii.gz"):
        again = uqseg.measure(pet=study, lesions=tmp_path / "out" / name)
        assert [lesion.outline for lesion in again.lesions] == [lesion.outline for lesion in result.lesions]
    with pytest.raises(uqseg.InputError, match="RTSTRUCT; load it in Slicer"):
        uqseg.measure(pet=study, lesions=DATA / "pet_dicom" / "pet_bqml_and_rtstruct.zip")


@pytest.mark.parametrize("stated_step", [4, 2, -4, None])
def test_a_seg_keeps_its_volume_whatever_step_it_states(scan, mask, tmp_path, stated_step):
    write_series(tmp_path / "pet", scan["pet"], "PT")
    first = uqseg.measure(pet=tmp_path / "pet", lesions=mask, out=tmp_path / "out")
    seg = pydicom.dcmread(file := tmp_path / "out" / "lesions.seg.dcm")
    seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices = stated_step
    seg.save_as(file)
    assert uqseg.measure(pet=tmp_path / "pet", lesions=file).totals.tlg == pytest.approx(first.totals.tlg)
    seg.FrameOfReferenceUID = "2.25.77"
    seg.save_as(file)
    with pytest.raises(uqseg.InputError, match="another study"):
        uqseg.measure(pet=tmp_path / "pet", lesions=file)


def test_a_mask_on_the_cts_grid_keeps_its_volume(scan):
    ct = scan["ct"]
    fine = uqseg.Volume(ct.array.repeat(2, 1).repeat(2, 2), ct.grid.resized((32, 64, 64)))
    array = np.zeros(fine.grid.shape, np.uint8)
    array[9:12, 21:28, 17:24] = 1
    result = uqseg.measure(ct=fine, pet=scan["pet"], pet_units="suv", lesions=uqseg.Volume(array, fine.grid))
    assert (result.totals.volume_ml, result.totals.suv_mean) == (pytest.approx(147 * 0.016), pytest.approx(9, abs=0.1))
    assert not result.notes
    on_pet = uqseg.measure(pet=scan["pet"], lesions=uqseg.Volume(array, fine.grid))
    assert "resampled" in on_pet.notes[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda m: replace(m, grid=replace(m.grid, origin_mm=np.add(m.grid.origin_mm, (8, 0, 0)))),
            "lies 8.0 mm from it",
        ),
        (lambda m: replace(m, grid=uqseg.Grid.axial(m.grid.shape, (1, 1, 1))), "voxels of 1 x 1 x 1 mm"),
        (lambda m: uqseg.Volume(m.array[1:], uqseg.Grid.axial((31, 32, 32), (4, 4, 4), (900, 0, 0))), "wholly outside"),
        (
            lambda m: uqseg.Volume(m.array[1:], m.grid.cropped((slice(-8, 23), slice(0, 32), slice(0, 32)))),
            "voxels lie outside",
        ),
        (lambda m: replace(m, array=m.array * 0.7), "give it as --probability"),
        (lambda m: replace(m, array=m.array - 1000.0), "not a label map"),
        (lambda m: replace(m, array=np.where(m.array, np.nan, 0)), "not a label map"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused_with_the_cause(scan, mask, tmp_path, change, words):
    with pytest.raises(uqseg.InputError, match=words):
        measured(scan, lesions=change(mask), out=tmp_path / "never")
    assert not (tmp_path / "never").exists()


def test_an_organ_with_its_tumour_is_never_counted_as_a_lesion(scan, mask, tmp_path):
    labels = np.zeros_like(mask.array)
    labels[2:18, 4:20, 2:18] = 1
    labels[mask.array > 0] = 2
    file = toys.save(uqseg.Volume(labels, mask.grid), tmp_path / "case.nii.gz")
    with pytest.raises(uqseg.InputError, match="--lesion-labels 2"):
        measured(scan, lesions=file)
    assert measured(scan, lesions=file, lesion_labels=[2]).totals.lesion_count == 3
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "liver": 1, "tumour": 2}}))
    assert [row["organ"] for row in measured(scan, lesions=file).table] == ["liver", None, None]
    with pytest.raises(uqseg.InputError, match="no segment 'gtv'; it has liver, tumour"):
        measured(scan, lesions=file, lesion_labels=["GTV"])


@pytest.mark.parametrize(
    ("names", "lesions"),
    [
        ("Liver, Kidney_L, rib_left_5, vertebrae_L1, lung_upper_lobe_left, heart_atrium_left, heart_myocardium", 0),
        ("rib met, left rib met, rib 1, vertebra focus, heart uptake, left lung upper lobe node, liver 2, lung met", 3),
    ],
    ids=["organs", "findings"],
)
def test_a_finding_that_is_named_after_its_organ_stays_a_lesion(scan, mask, tmp_path, names, lesions):
    file = toys.save(uqseg.Volume((mask.array > 0).astype(np.uint8), mask.grid), tmp_path / "case.nii.gz")
    for name in names.split(", "):
        (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, name: 1}}))
        assert measured(scan, lesions=file).totals.lesion_count == lesions, name


def test_our_own_ids_are_all_lesions_however_they_lie(scan, mask, tmp_path):
    labels = np.zeros_like(mask.array)
    labels[2:18, 4:20, 2:18] = 1
    labels[8:10, 8:10, 8:10] = 2
    file = toys.save(uqseg.Volume(labels, mask.grid), tmp_path / "lesions.nii.gz")
    assert [len(lesion.outline) for lesion in measured(scan, lesions=file).lesions] == [4088, 8]


def test_overlapping_segments_of_a_seg_nrrd_count_each_voxel_once(scan, tmp_path):
    layers = np.zeros((32, 32, 32, 2), np.uint8)
    layers[8:12, 8:12, 8:12, 0], layers[6:14, 6:14, 6:14, 1] = 1, 1
    image = SimpleITK.GetImageFromArray(layers, isVector=True)
    image.SetSpacing((4, 4, 4))
    image.SetOrigin((-50, -60, 100))
    for number, name in enumerate(("Mass", "Ödem <b>")):
        for key, value in {"Name": name, "Layer": number, "LabelValue": 1}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    SimpleITK.WriteImage(image, file := tmp_path / "two.seg.nrrd")
    result = measured(scan, lesions=file, out=tmp_path / "out")
    assert [(lesion.class_name, len(lesion.outline)) for lesion in result.lesions] == [("Ödem <b>", 448), ("Mass", 64)]
    assert "overlap" in result.notes[0]
    assert "Ödem &lt;b&gt;" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert measured(scan, lesions=file, lesion_labels=["mass"]).totals.volume_ml == pytest.approx(64 * 0.064)


def test_several_masks_are_members_and_nothing_that_one_drew_is_dropped(scan, mask):
    smaller, other = mask.array.copy(), mask.array.copy()
    smaller[:9], other[28, 28, 28] = 0, 1
    result = measured(scan, lesions=[mask, *(uqseg.Volume(each, mask.grid) for each in (smaller, other))])
    assert np.array_equal(result.lesion_ids.array > 0, mask.array)
    assert result.totals.intervals["volume_ml"] == pytest.approx((smaller.sum() * 0.064, mask.array.sum() * 0.064))
    assert result.lesions[0]["ensemble"] > 0 == result.lesions[1]["ensemble"]
    assert result.lesions[0].trust.expected_dice < result.lesions[1].trust.expected_dice
    assert [region.voxels.tolist() for region in result.candidates] == [[[28, 28, 28]]]
    assert measured(scan, lesions=[mask, uqseg.Volume(other, mask.grid)]).totals.lesion_count == 4  # a tie is kept


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "one of --lesions"),
        ({"threshold": "suv4", "method": "entropy"}, "needs probabilities"),
        ({"threshold": "3"}, "suv4, suv2.5, 41%"),
    ],
)
def test_what_cannot_be_done_is_named(scan, given, words):
    with pytest.raises(uqseg.InputError, match=words):
        measured(scan, **given)
