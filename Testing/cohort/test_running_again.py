"""What a batch keeps and redoes. `storage/test_state_machine.py` mixes these at random."""

import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import toys
import uqseg
from dicom_toys import write_series


def cases_csv(out):
    return {row["case"]: row for row in csv.DictReader((out / "cases.csv").read_text("utf-8").splitlines())}


@pytest.fixture
def project(tmp_path):
    return toys.labelled_folder(tmp_path / "project", (1, 2, 3))


@pytest.fixture
def run(model, project):
    def run(top=project, **options):
        given = {"cases": top / "images", "out": top / "out", "pet_units": "suv", "mirror": False}
        return uqseg.batch(model, **given | options)

    return run


def reject_one(case):
    review = uqseg.open_review(case)
    review.reject(3)
    review.save()


def test_a_review_stays_through_a_move_a_touch_and_a_new_option(run, project):
    run()
    reject_one(project / "out" / "cases" / "case1")
    moved = project.rename(project.with_name("renamed"))
    (moved / "images" / "case1_0001.nii.gz").touch()
    review = uqseg.open_review(moved / "out" / "cases" / "case1")
    assert review.lesion(review.add(np.pad(np.ones((2, 2, 2)), (0, 30))))["suv_max"] == pytest.approx(1, abs=0.2)
    for options, resumed in (({}, 3), ({"also": ["kl"]}, 0)):
        assert run(moved, **options).resumed == resumed
        assert [cases_csv(moved / "out")["case1"][name] for name in ("lesion_count", "decided")] == ["2", "1"]


def test_running_some_cases_leaves_the_others_in_the_tables(run, project):
    run()
    (project / "one.csv").write_text("case,ct,pet\ncase2,images/case2_0000.nii.gz,images/case2_0001.nii.gz\n")
    assert [case.name for case in run(cases=project / "one.csv").cases] == ["case2"]
    assert sorted(cases_csv(project / "out")) == ["case1", "case2", "case3"]


def test_a_case_with_nothing_left_to_decide_goes_last(run, project):
    first = run().cases[0]
    review = uqseg.open_review(project / "out" / first.folder)
    review.accept(*(lesion.id for lesion in review.lesions))
    review.save()
    assert list(cases_csv(project / "out"))[-1] == first.name


def test_a_damaged_result_is_redone_and_keeps_its_review(run, project):
    run()
    cases = project / "out" / "cases"
    reject_one(cases / "case2")
    (cases / "case1" / "lesions.nii.gz").write_bytes(b"")
    content = json.loads((cases / "case2" / "result.json").read_bytes())
    del content["ood"]
    (cases / "case2" / "result.json").write_text(json.dumps(content))
    again = run()
    assert (again.resumed, again.failures) == (1, {})
    assert [uqseg.load_result(cases / name).totals.lesion_count for name in ("case1", "case2")] == [3, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_utf_8_stops_nothing(cli, model, project):
    for channel in "01":
        name = os.fsdecode(b"M\xfcller_000") + f"{channel}.nii.gz"
        (project / "images" / f"case1_000{channel}.nii.gz").rename(project / "images" / name)
    for _ in range(2):
        assert cli("batch", model=model, cases=project / "images", out=project / "out", fast=True).status == 0
    assert [row["status"] for row in cases_csv(project / "out").values()] == ["done"] * 3


def test_results_stay_while_their_scans_are_away(run, project):
    (project / "one.csv").write_text("case,ct,pet\ncase2,images/case2_0000.nii.gz,images/case2_0001.nii.gz\n")
    run(cases=project / "one.csv")
    shutil.rmtree(project / "images")
    assert "earlier result stays" in run(cases=project / "one.csv").failures["case2"].message
    reject_one(project / "out" / "cases" / "case2")
    assert cases_csv(project / "out")["case2"]["lesion_count"] == "2"


def test_typed_details_of_the_patient_are_in_no_file_and_still_hold_in_the_review(run, scan, project):
    for number, (role, modality) in enumerate((("ct", "CT"), ("pet", "PT")), 1):
        write_series(project / "study", scan[role], modality, number=number)
    header = "case,ct,pet,weight_kg,sex,injection_time,scan_time\n"
    (project / "list.csv").write_text(header + "S01,study,study,83.71234,F,2020-01-02 10:00,2020-01-02 11:00\n")
    run(cases=project / "list.csv")
    written = b"".join(
        file.read_bytes() for file in (project / "out").rglob("*.*") if file.suffix in (".json", ".csv", ".html")
    )
    assert not [
        detail for detail in (b"83.71234", b"2020-01-02", b"20200102", b"SECRET", b'"sex"') if detail in written
    ]
    review = uqseg.open_review(project / "out" / "cases" / "S01")
    review.redraw(1, (review.result.lesion_ids.array == 1) & (np.arange(32) < 11))
    assert review.lesion(1)["suv_mean"] == pytest.approx(9 * 83.71234 / 70, rel=0.005)


# Every Python that finds this file dies on the scan whose first voxel is marked, as under the out-of-memory killer.
FATAL = """
import os, sys
def strike(frame, event, argument):
    if frame.f_code.co_qualname == "prepare" and frame.f_locals["scan"].images["pet"].array[0, 0, 0] == 2:
        os.kill(os.getpid(), 9)
def arm(event, arguments):
    if event == "open" and str(arguments[0]).endswith("plans.json"):
        sys.settrace(strike)
sys.addaudithook(arm)
"""


def test_a_case_that_gets_the_process_killed_fails_alone(model, project):
    pet = uqseg.read_volume(project / "images" / "case1_0001.nii.gz")
    marked = pet.array.copy()
    marked[0, 0, 0] = 2
    toys.save(uqseg.Volume(marked, pet.grid), project / "images" / "case1_0001.nii.gz")
    (project / "sitecustomize.py").write_text(FATAL)
    script = f"import uqseg\nuqseg.batch({str(model)!r}, cases='images', out='out', fast=True)\n"  # with no main guard
    (project / "script.py").write_text(script)
    environment = os.environ | {"PYTHONPATH": str(project)}
    assert [subprocess.call([sys.executable, "script.py"], cwd=project, env=environment) for _ in range(2)] == [-9, 0]
    rows = cases_csv(project / "out")
    assert [rows[f"case{n}"]["status"] for n in (1, 2, 3)] == ["failed", "done", "done"]
    assert "died" in rows["case1"]["message"]
