import gzip
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import toys
import uqseg
from shared_data import DATA, needs_shared
from uqseg.imaging.scan import assemble_scan


@pytest.fixture
def changed(scan, tmp_path):
    return lambda role, change: toys.save(
        replace(scan[role], array=change(scan[role].array.copy())), tmp_path / f"{role}.nii.gz"
    )


@pytest.mark.parametrize("ending", [".nii.gz", ".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("compressed", [False, True])
def test_an_empty_file_text_or_a_scan_cut_short_is_refused(refused, scan_files, tmp_path, ending, compressed):
    path = tmp_path / f"pet{ending}"
    sitk.WriteImage(sitk.ReadImage(str(scan_files["pet"])), str(path), useCompression=compressed)
    whole = path.read_bytes()
    for content, words in (
        (b"", "empty"),
        (b"hello" * 200, "not an image"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:-30], "cut short"),
    ):
        path.write_bytes(content)
        refused(words, pet=path)


def test_a_flipped_bit_in_a_compressed_file_is_refused(refused, scan_files, tmp_path):
    content = bytearray(gzip.compress(gzip.decompress(scan_files["pet"].read_bytes()), 0))
    content[5000] ^= 1
    (tmp_path / "pet.nii.gz").write_bytes(content)
    refused("damaged", pet=tmp_path / "pet.nii.gz")


def test_a_scan_past_the_limit_is_refused_from_its_header(refused, tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    header["vox_offset"] = 352
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    refused("limit", ct=tmp_path / "huge.nii")


def test_missing_inputs_are_named(refused, tmp_path):
    refused("no file or folder", ct=tmp_path / "absent.nii.gz")
    refused("PET (--pet)", pet=None)


def test_paths_may_hold_spaces_umlauts_and_cjk(segment, scan_files, tmp_path):
    folder = tmp_path / "Müller 患者 (1)"
    folder.mkdir()
    sitk.WriteImage(sitk.ReadImage(str(scan_files["ct"])), str(folder / "Tête CT.nrrd"))
    assert len(segment(ct=folder / "Tête CT.nrrd", out=folder / "結果 ä").rows) == 3


@pytest.mark.parametrize("kind", [np.int16, np.uint16, np.int32, np.float32, np.float64, ">i2"])
def test_the_type_of_the_values_does_not_matter(segment, changed, kind):
    expected = segment(ct=changed("ct", lambda ct: ct.clip(0))).rows
    assert segment(ct=changed("ct", lambda ct: ct.clip(0).astype(kind))).rows == expected


def test_padding_outside_the_field_of_view_counts_as_air(segment, changed):
    padded = segment(ct=changed("ct", lambda ct: np.where(ct < -900, -3024, ct).astype(np.int16))).rows
    assert [row | {"uid": ""} for row in padded] == [row | {"uid": ""} for row in segment().rows]


@pytest.mark.parametrize("role", ["ct", "pet"])
def test_nan_and_infinity_never_reach_a_map_or_table(segment, changed, role):
    def spoil(array):
        array = array.astype(np.float64)
        array[10, 12, 10], array[0, 0], array[1, 1, 1], array[2, 2, 2] = np.nan, np.inf, -np.inf, 1e300
        return array

    ran = segment(**{role: changed(role, spoil)})
    assert "35 voxels" in ran.out
    assert len(ran.rows) == 3
    assert all(np.isfinite(uqseg.read_volume(file).array).all() for file in ran.folder.glob("*.nii.gz"))
    unfilled = {name for row in ran.rows for name, value in row.items() if value in ("", "nan", "inf")}
    assert unfilled == {"decision", "reader", "another_look", "chance_real", "concern"}


def test_impossible_values_are_refused_by_name(refused, changed, scan_files):
    refused("constant", pet=changed("pet", np.zeros_like))
    refused("only NaN", pet=changed("pet", lambda pet: pet * np.nan))
    refused("Bq/ml", pet=changed("pet", lambda pet: pet * 4000))
    refused("Bq/ml", pet=changed("pet", lambda pet: pet * 4000), pet_units=None)
    refused("swapped", ct=scan_files["pet"], pet=scan_files["ct"])
    refused("looks like a PET", ct=scan_files["pet"])
    refused("looks like a CT", pet=scan_files["ct"])
    refused("not in HU", ct=changed("ct", lambda ct: ct + 1024))


def test_no_suv_is_shown_until_the_units_are_known(segment):
    ran = segment(pet_units=None)
    assert not [name for name in [*ran.rows[0], *ran.summary["totals"]] if "suv" in name or "tlg" in name]
    assert "SUVmax" not in (ran.folder / "report.html").read_text()
    assert ran.summary["pet_units"] == {"units": "unknown", "source": None}
    assert segment().summary["pet_units"] == {"units": "suv", "source": "user"}


@needs_shared
@pytest.mark.version_blind
def test_no_real_scan_is_refused_as_its_own_modality_and_none_passes_as_the_other():
    pets = [*DATA.glob("sarcoma_petct/*/images/*_0001.nii.gz"), DATA / "pet_dicom" / "pet_suv.nii.gz"]
    for path in [*pets, *DATA.rglob("*_0000.nii.gz")]:
        volume, (own, other) = uqseg.read_volume(path), ("pet", "ct") if path in pets else ("ct", "pet")
        assert assemble_scan([volume], [own], model_needs_suv=True).grid is volume.grid
        with pytest.raises(uqseg.InputError, match=r"swapped|Bq/ml"):
            assemble_scan([volume], [other], model_needs_suv=True)
    with pytest.raises(uqseg.InputError, match="swapped"):
        assemble_scan([replace(pet := uqseg.read_volume(pets[-1]), array=pet.array * 4000)], ["ct"])
