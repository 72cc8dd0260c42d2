import json
import random
import re
import shutil
import subprocess
import sys
import time
import zipfile

import highdicom
import numpy as np
import pytest

import toys
import uqseg
from dicom_toys import PATIENT, write_series
from folders import contents, read_back_with_dcmqi
from shared_data import DATA, needs_shared
from uqseg.export.colours import colour_at
from uqseg.imaging.resample import resample

FILES = {
    "labels.nii.gz",
    "lesions.nii.gz",
    "lesions.seg.nrrd",
    "uncertainty.nii.gz",
    "lesions.csv",
    "result.json",
    "report.html",
}


def test_the_command_and_its_python_twin_agree(segment, model, scan):
    ran, result = segment(method="tta"), uqseg.segment(model, **scan, pet_units="suv", method="tta")
    back = uqseg.load_result(ran.folder)
    assert set(contents(ran.folder)) >= FILES
    assert (back.table, back.summary["totals"], back.summary["format_version"]) == (
        result.table,
        result.summary["totals"],
        3,
    )
    assert all(volume.grid.matches(scan["pet"].grid) for volume in back.maps.values())
    for row in ran.rows:
        inside = back.lesion_ids.array == int(row["id"])
        assert float(row["uncertainty"]) == pytest.approx(
            back.maps["uncertainty"].array[inside].mean(), rel=2e-3, abs=1e-6
        )
        assert float(row["suv_max"]) == pytest.approx(scan["pet"].array[inside].max())


def test_a_new_run_sets_the_earlier_result_aside_and_touches_nothing_else(segment):
    first = segment().folder
    (first / "notes.txt").write_text("mine")
    before = contents(first)
    segment(method="kl")
    assert contents(first / "previous" / "1") | {"notes.txt": b"mine"} == before
    assert (first / "notes.txt").read_text() == "mine"
    assert not (first / "uncertainty.nii.gz").exists()


def test_an_output_that_is_a_file_is_refused_before_the_work(segment, tmp_path):
    (tmp_path / "file").write_text("mine")
    ran = segment(out=tmp_path / "file")
    assert (ran.status, "cannot be written" in ran.err) == (2, True)


def test_a_full_disk_is_explained_and_loses_nothing(segment, model, scan_files):
    folder = segment().folder
    before = contents(folder)
    limited = "import resource as r, runpy; r.setrlimit(r.RLIMIT_FSIZE, (9000, 9000)); runpy.run_module('uqseg')"
    words = ["segment", "--model", model, "--ct", scan_files["ct"], "--pet", scan_files["pet"], "--out", folder]
    ran = subprocess.run([sys.executable, "-B", "-c", limited, *words], capture_output=True, text=True, check=False)
    assert (ran.returncode, "disk is full" in ran.stderr, "Traceback" in ran.stderr) == (1, True, False)
    assert (contents(folder), len(list(folder.iterdir()))) == (before, len(before) + 1)


@pytest.mark.version_blind
def test_no_result_is_lost_or_half_shown_whenever_the_writer_is_killed(segment):
    folder, rng = segment().folder, random.Random(0)
    first = contents(folder)
    writer = (
        "import dataclasses, itertools, sys, uqseg\nresult = uqseg.load_result(sys.argv[1] + '-source')\n"
        "for n in itertools.count():\n"
        "    model = dataclasses.replace(result.provenance.model, notice=f'run {n}.')\n"
        "    other = dataclasses.replace(result, provenance=dataclasses.replace(result.provenance, model=model))\n"
        "    other.save(sys.argv[1]); print(flush=True)"
    )
    shutil.copytree(folder, f"{folder}-source")
    for _ in range(3):
        with subprocess.Popen([sys.executable, "-c", writer, folder], stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            time.sleep(rng.uniform(0, 0.06))
            process.kill()
        notice = uqseg.load_result(folder).notice.encode()
        assert notice in (folder / "report.html").read_bytes()
        assert notice in (folder / "lesions.seg.nrrd").read_bytes()
    assert contents(folder / "previous" / "1") == first


def test_the_report_is_one_offline_page_in_which_names_stay_text(segment, tmp_path):
    folder = toys.threshold_model(tmp_path / "model")
    (folder / "plans.json").write_text((folder / "plans.json").read_text().replace("Dataset001_Toy", "<b>Toy</b>"))
    (folder / "uqseg.json").write_text(json.dumps({"format_version": 1, "notice": "=CMD()"}))
    ran = segment(model=folder)
    page = (ran.folder / "report.html").read_text()
    assert "&lt;b&gt;Toy" in page
    assert ran.rows[0]["model_notice"] == "'=CMD()"
    addresses = re.findall(r'(?:src|href)="([^"]{11})', page)
    assert addresses == ["data:image/"] * (1 + 3 + 1)
    assert f"{ran.summary['totals']['tlg']:.1f} g" in page


def test_the_three_levels_stay_apart_for_the_colour_blind():
    # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
    protan = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]
    deutan = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]
    for sight in (protan, deutan):
        seen = (np.array([colour_at(at) for at in (0, 0.5, 1)]) ** 2.2 @ np.transpose(sight)).clip(0, 1) ** (1 / 2.2)
        assert np.linalg.norm(seen - np.roll(seen, 1, 0), axis=1).min() > 0.4


def assert_dicom_agrees(ran, tmp_path):
    labels, groups = read_back_with_dcmqi(ran.folder, tmp_path)
    lesions = uqseg.read_volume(ran.folder / "lesions.nii.gz")
    assert np.array_equal(resample(labels, lesions.grid, order=0, fill=0), lesions.array)
    for row, group in zip(ran.rows, groups, strict=True):
        values = [float(item["value"]) for item in group["measurementItems"]]
        wanted = ("volume_ml", "long_axis_mm", "hu_mean", "suv_max", "suv_mean", "suv_peak", "tlg", "uncertainty")
        assert values == pytest.approx([float(row[name]) for name in wanted if row[name]], rel=1e-5)


def test_dicom_exports_refer_to_the_pet_and_read_back_the_same(segment, scan, tmp_path):
    write_series(tmp_path / "study", scan["ct"], "CT")
    write_series(tmp_path / "study", scan["pet"], "PT", number=2)
    ran = segment(ct=tmp_path / "study", pet=tmp_path / "study")
    assert_dicom_agrees(ran, tmp_path)
    segmentation, pet = (
        highdicom.seg.segread(ran.folder / "lesions.seg.dcm"),
        uqseg.read_volume(tmp_path / "study", role="pet"),
    )
    assert segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID == pet.dicom_headers[0].SeriesInstanceUID
    assert segmentation.PatientName == PATIENT["PatientName"]


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    "fields",
    [
        {"SpacingBetweenSlices": 2},
        {"SpacingBetweenSlices": -4, "PatientSex": "U", "PatientBirthDate": "00000000", "StudyTime": "99"},
    ],
)
def test_odd_headers_give_the_same_seg(segment, scan, tmp_path, fields):
    for number, (role, modality) in enumerate((("ct", "CT"), ("pet", "PT")), 1):
        write_series(tmp_path / "study", scan[role], modality, number=number, change=lambda h: h.update(fields))
    assert_dicom_agrees(segment(ct=tmp_path / "study", pet=tmp_path / "study"), tmp_path)


@needs_shared
@pytest.mark.version_blind
def test_a_raw_study_goes_to_a_report_and_a_seg_in_one_command(segment, tmp_path):
    for name in ("pet_bqml_and_rtstruct", "ct_crop_dicom"):
        zipfile.ZipFile(DATA / "pet_dicom" / f"{name}.zip").extractall(tmp_path / name)
    ran = segment(
        model="starter",
        ct=tmp_path / "ct_crop_dicom",
        pet=tmp_path / "pet_bqml_and_rtstruct",
        pet_units=None,
        keep_flagged=True,
    )
    assert ran.summary["totals"]["partial"]
    assert "covers only part" in (ran.folder / "report.html").read_text()
    lesions, truth = (
        uqseg.read_volume(p).array > 0
        for p in (ran.folder / "lesions.nii.gz", DATA / "pet_dicom" / "label_gtv_mass.nii.gz")
    )
    assert lesions[truth].mean() > 0.5
    assert_dicom_agrees(ran, tmp_path)


def test_a_seg_that_cannot_be_made_costs_nothing_else_and_is_explained(segment, scan, tmp_path):
    for number, (role, modality) in enumerate((("ct", "CT"), ("pet", "PT")), 1):
        write_series(
            tmp_path / "study", scan[role], modality, number=number, change=lambda h: h.pop("StudyInstanceUID")
        )
    ran = segment(ct=tmp_path / "study", pet=tmp_path / "study")
    assert (ran.status, len(ran.rows)) == (0, 3)
    assert "There is no DICOM SEG or SR, because the series has no StudyInstanceUID" in ran.out
    assert not list(ran.folder.glob("*.dcm"))


def test_a_place_reads_as_left_and_right_unless_the_file_has_lost_its_origin(segment, scan, tmp_path):
    page = (segment().folder / "report.html").read_text()
    assert "46 mm left, 20 mm anterior, 188 mm superior" in page
    at_a_corner = uqseg.Grid.axial((32, 32, 32), (4, 4, 4))
    files = {role: toys.save(uqseg.Volume(v.array, at_a_corner), tmp_path / f"{role}.nii") for role, v in scan.items()}
    page = (segment(**files).folder / "report.html").read_text()
    assert ("mm left" in page, "RAS -96, -40, 88 mm" in page) == (False, True)


def test_a_result_says_that_its_series_was_interpolated_or_had_a_reference_image(segment, scan, tmp_path):
    def odd(header):
        at = 32 - header.InstanceNumber
        header.ImagePositionPatient[2] += 3 * max(0, at - 20)
        if at == 31:
            header.ImageOrientationPatient = [1, 0, 0, 0, 0, -1]

    write_series(tmp_path / "ct", scan["ct"], "CT", change=odd)
    printed = segment(ct=tmp_path / "ct").out
    assert "The CT's slice step changes, so it was interpolated to 4 mm." in printed
    assert "not among its slices were left out (1)." in printed
