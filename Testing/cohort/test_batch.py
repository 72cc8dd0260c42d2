import csv
import gc
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import types

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toys
import uqseg
from dicom_toys import HALF_LIFE_S, setting, small_volume, write_series
from mutations import mangled
from uqseg.cohort.case_list import read_cases
from uqseg.cohort.digests import digest_of_files

CLEAN = "case,ct,pet,weight_kg\nMüller 1,a/ct.nii,a/pet,70.5\nb,b/ct.nii,b/pet.nii,\n"
AS_SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("70.5", "70,5").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "title and empty rows": ("sep=,\nMy cohort,,,\n,,,\n" + CLEAN.replace("\nb", "\n\n,,,\nb") + ",,,\n").encode(),
    "other letter case": CLEAN.replace("case,ct,pet,weight_kg", " Case , CT,PET,Weight (kg)").encode(),
    "Windows paths": CLEAN.replace("/", "\\").encode(),
}


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def cases_in(folder, content):
    (folder / "a" / "pet").mkdir(parents=True, exist_ok=True)
    (folder / "list.csv").write_bytes(content)
    return read_cases(folder / "list.csv", ("ct", "pet"))


@pytest.mark.parametrize("how", AS_SAVED)
def test_a_list_as_excel_saves_it_reads_like_a_clean_one(tmp_path, how):
    clean = cases_in(tmp_path, CLEAN.encode())
    assert clean[0].pet.weight_kg == 70.5
    assert cases_in(tmp_path, AS_SAVED[how]) == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.replace("70.5", "70,5").encode(), "Line 2 of list.csv has more cells"),
        (CLEAN.replace("70.5", "heavy").encode(), "'heavy' as its weight_kg"),
        (CLEAN.replace("Müller 1", "B").encode(), "twice"),
        (b"case,pet,scan_time\na,pet,05/03/2024 09:00", "Line 2 of list.csv: .* as 5 March or as 3 May"),
        (b"case,pet,scan_time\na,pet,09:00+01:00", "Line 2 of list.csv: .* must be written as"),
        (CLEAN.replace("case", "name").encode(), "no header row with case"),
        (CLEAN.replace("Müller 1", "").encode(), "Line 2 of list.csv has no case"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(tmp_path, content, words):
    with pytest.raises(uqseg.InputError, match=words):
        cases_in(tmp_path, content)


def test_a_zips_series_and_dates_are_read_as_pandas_and_excel_write_them(tmp_path):
    slow = setting(RadionuclideHalfLife=24 * HALF_LIFE_S, SeriesDate="20240314", AcquisitionDate="20240314")
    for number in (3, 4):
        write_series(tmp_path / "study", small_volume("PT", 4), "PT", number=number, change=slow)
    shutil.make_archive(tmp_path / "study", "zip", tmp_path / "study")
    times = ("2024/03/13 11:00", "13.03.2024 11:00", "3/13/2024 11:00:00 AM", "13/3/2024 11:00", "2024-03-13T11:00")
    rows = [f"{number},study.zip,3.0,{text}" for number, text in enumerate(times)]
    cases = cases_in(tmp_path, "\n".join(["case,pet,pet_series,injection_time", *rows]).encode())
    assert [uqseg.read_volume(case.pet).acquisition.uptake_min for case in cases] == [24 * 60] * len(times)


def test_a_case_given_by_its_dicomdir_is_known_by_its_slices(tmp_path):
    files = write_series(tmp_path, small_volume("CT", 2), "CT")
    (tmp_path / "DICOMDIR").write_bytes(b"")
    sources = types.SimpleNamespace(ct=tmp_path / "DICOMDIR", pet=None, images=())
    before = digest_of_files(sources)
    files[0].unlink()
    assert digest_of_files(sources) != before


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 10**6))
def test_a_mangled_list_is_read_or_refused(tmp_path_factory, seed):
    try:
        cases = cases_in(tmp_path_factory.getbasetemp(), mangled(CLEAN.encode(), seed))
    except uqseg.InputError as error:
        assert "list.csv" in str(error)
    else:
        assert all(case.name for case in cases)


def test_a_bad_case_does_not_stop_the_rest_and_names_stay_text(cli, model, reference, scan_files, scan, tmp_path):
    noisy = [toys.save(volume, tmp_path / f"noisy{n}.nii") for n, volume in enumerate(toys.toy_scan(noise=0.8))]
    write_series(tmp_path / "pet", scan["pet"], "PT", change=lambda header: header.pop("PatientWeight"))
    good = ",".join(map(str, scan_files.values()))
    (tmp_path / "list.csv").write_text(
        f"case,ct,pet,weight_kg\n=CMD(),{good}\nbroken,absent.nii,absent.nii\n../<b>x,{scan_files['ct']},pet,70\nnoisy,{noisy[0]},{noisy[1]}\n"
    )
    ran = cli("batch", model=model, cases=tmp_path / "list.csv", reference=reference, out=tmp_path / "out")
    assert (ran.status, "2 done, 1 flagged, 1 failed" in ran.out, "Case broken: There is no file" in ran.err) == (
        2,
        True,
        True,
    )
    cases = table(tmp_path / "out" / "cases.csv")
    assert [case["status"] for case in cases] == ["flagged", "done", "done", "failed"]
    assert {row["case"] for row in table(tmp_path / "out" / "lesions.csv")} == {"'=CMD()", "../<b>x"}
    assert all((tmp_path / "out" / case["folder"] / "report.html").is_file() for case in cases[:3])
    assert "<b>x" not in (tmp_path / "out" / "index.html").read_text()
    assert len(list((tmp_path / "out" / "cases").iterdir())) == 3


def test_the_most_uncertain_case_comes_first(model, tmp_path):
    toys.labelled_folder(tmp_path, (1, 3), blobs=toys.BLOBS[:1])
    toys.labelled_folder(tmp_path, (2,))
    assert uqseg.batch(model, cases=tmp_path, out=tmp_path / "out").cases[0]["case"] == "case2"


def test_a_folder_of_dicom_studies(model, scan, tmp_path):
    for role, modality in (("ct", "CT"), ("pet", "PT")):
        write_series(tmp_path / "studies" / "first" / role, scan[role], modality, number=len(role))
    shutil.make_archive(tmp_path / "zips" / "first", "zip", tmp_path / "studies" / "first")
    for folder in ("studies", "zips"):
        (case,) = uqseg.batch(model, cases=tmp_path / folder, out=tmp_path / f"from_{folder}").cases
        assert (case["case"], case["lesion_count"], round(case["suv_max"])) == ("first", 3, 9)


def test_a_case_is_run_again_when_anything_it_rests_on_changes(model, tmp_path):
    images, out = toys.labelled_folder(tmp_path, (1, 2, 3)) / "images", tmp_path / "out"
    assert [uqseg.batch(model, cases=images, out=out).resumed for _ in range(2)] == [0, 3]
    (images / "case1_0001.nii.gz").write_bytes(b"ruined")
    (out / "cases" / "case2" / "lesions.csv").unlink()
    again = uqseg.batch(model, cases=images, out=out)
    assert (again.resumed, list(again.failures)) == (1, ["case1"])
    assert not (out / "cases" / "case1" / "result.json").exists()
    assert uqseg.load_result(out / "cases" / "case1" / "previous" / "1").table
    assert uqseg.batch(model, cases=images, out=out, method="entropy").resumed == 0


@pytest.fixture(scope="module")
def one_process(model, cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("one")
    uqseg.batch(model, cases=cohort, out=out)
    return (out / "lesions.csv").read_text()


def wait_for_results(out, count):
    deadline = time.monotonic() + 120
    while len(list(out.glob("cases/*/result.json"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def command(model, cohort, out, *more):
    return [sys.executable, "-m", "uqseg", "batch", "--model", model, "--cases", cohort, "--out", out, *more]


def test_a_killed_run_resumes(model, cohort, one_process, tmp_path):
    with subprocess.Popen(command(model, cohort, tmp_path)) as process:
        wait_for_results(tmp_path, 3)
        process.kill()
    assert 3 <= uqseg.batch(model, cases=cohort, out=tmp_path).resumed < 12
    assert (tmp_path / "lesions.csv").read_text() == one_process
    assert not list(tmp_path.glob("cases/*/.uqseg-*"))


def test_several_devices_give_the_same_results(cli, model, cohort, one_process, tmp_path):
    assert cli("batch", model=model, cases=cohort, device="cpu,cpu", out=tmp_path).status == 0
    assert (tmp_path / "lesions.csv").read_text() == one_process


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(model, cohort, one_process, tmp_path):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid)
        with subprocess.Popen(command(model, cohort, tmp_path, "--scheduler", cluster.scheduler_address)) as process:
            wait_for_results(tmp_path, 2)
            busy = max(client.processing().items(), key=lambda item: len(item[1]))
            assert busy[1]
            os.kill(workers[busy[0]], signal.SIGKILL)
        assert process.returncode == 0
    assert (tmp_path / "lesions.csv").read_text() == one_process


def test_memory_stays_flat_over_many_cases(model, scan_files, tmp_path):
    for number in range(40):
        for channel, file in enumerate(scan_files.values()):
            shutil.copy(file, tmp_path / f"case{number:02}_000{channel}.nii.gz")
    held = {}

    def progress(step, fraction):
        if step == "Cases" and int(40 * fraction) in (10, 38):
            gc.collect()
            held.setdefault(int(40 * fraction), tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    try:
        uqseg.batch(model, cases=tmp_path, out=tmp_path / "out", fast=True, progress=progress)
    finally:
        tracemalloc.stop()
    assert held[38] - held[10] < 4_000_000  # keeping each case's arrays would add 17 MB
