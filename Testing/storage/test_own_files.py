"""No command replaces a file that is not its own, mixes its files with another's, or leaves a patient's behind."""

import errno
import os
import subprocess
import sys
import threading

import pytest

import accidents
import toys
import uqseg
from dicom_toys import write_series
from folders import contents
from uqseg.storage.transaction import locked
from uqseg.worker.scratch import Scratch


@pytest.fixture
def commands(model, scan_files, scan, cohort, reference, tmp_path):
    """Each one's words, but for `--out`."""
    write_series(tmp_path / "pet", scan["pet"], "PT")
    uqseg.segment(model, **scan, reference=reference, fast=True, out=tmp_path / "checked")
    labelled = ["--scans", cohort / "images", "--labels", cohort / "labels"]
    return {
        "segment": ["--model", model, "--ct", scan_files["ct"], "--pet", scan_files["pet"]],
        "demo": [],
        "batch": ["--model", model, "--cases", cohort],
        "evaluate": ["--model", model, *labelled],
        "simulate": labelled,
        "commission": ["--model", model, *labelled],
        "suv": [tmp_path / "pet"],
        "drift": [tmp_path / "checked"],
    }


IN_A_FOLDER = [
    ("segment", "labels.nii.gz"),
    ("segment", "result.json"),
    ("segment", "review.json"),
    ("demo", "lesions.csv"),
    ("demo", "demo.png"),
    ("batch", "cases.csv"),
    ("batch", "index.html"),
    ("evaluate", "evaluation.json"),
    ("simulate", "simulation.json"),
]
AS_THE_OUTPUT = [("commission", "patients.csv"), ("suv", "ct.nii.gz"), ("drift", "photo.png")]


def test_a_users_file_in_the_way_is_refused_by_every_command(cli, commands, tmp_path):
    for number, (command, name) in enumerate([*IN_A_FOLDER, *AS_THE_OUTPUT]):
        out = tmp_path / str(number)
        out.mkdir()
        (out / name).write_text('{"mine": 1}')
        ran = cli(command, *commands[command], out=out if (command, name) in IN_A_FOLDER else out / name)
        assert (ran.status, name in ran.err) == (2, True), (command, ran.err)
        assert contents(out) == {name: b'{"mine": 1}'}


def test_an_unwritable_folder_is_refused_at_the_first_try(cli, commands, tmp_path, monkeypatch):
    """On Windows, `tempfile` takes this error for a name that is in use, and goes on trying."""
    tries, real_open = [], os.open
    (closed := tmp_path / "closed").mkdir()

    def denied(path, *arguments, **keywords):
        if str(path).startswith(str(closed)):
            tries.append(path)
            raise PermissionError(errno.EACCES, "Access is denied")
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(os, "open", denied)
    monkeypatch.setattr("tempfile._mkstemp_inner", lambda *_: pytest.fail("tempfile was used"))
    for command, words in commands.items():
        ran = cli(command, *words, out=closed / dict(AS_THE_OUTPUT).get(command, "out"))
        assert (ran.status, "Access is denied" in ran.err) == (2, True), (command, ran.err)
    assert len(tries) == len(commands)


def test_an_input_is_not_replaced_even_where_an_earlier_run_wrote_it(segment, cli, model, scan_files, tmp_path):
    folder = segment().folder
    ran = segment(pet=folder / "probability_percent.nii.gz")
    assert (ran.status, "is an input" in ran.err) == (2, True)

    listing = f"case,ct,pet\na,{scan_files['ct']},{scan_files['pet']}\n"
    (tmp_path / "pilot.csv").write_text(listing)
    assert cli("batch", model=model, cases=tmp_path / "pilot.csv", out=tmp_path).status == 0
    (tmp_path / "cases.csv").write_text(listing)
    assert cli("batch", model=model, cases=tmp_path / "cases.csv", out=tmp_path).status == 2
    assert (tmp_path / "cases.csv").read_text() == listing


def test_a_second_run_into_a_folder_waits_for_the_first(model, scan, tmp_path, monkeypatch):
    one_lesion = dict(zip(scan, toys.toy_scan(blobs=toys.BLOBS[:1]), strict=True))
    first, second = (uqseg.segment(model, **each, fast=True) for each in (scan, one_lesion))
    other, real_replace = threading.Thread(target=second.save, args=[tmp_path]), os.replace

    def amid_the_renames(source, target):
        if other.ident is None and target.name == "lesions.nii.gz":
            other.start()
            other.join(1)  # time enough to finish, were there no lock
        real_replace(source, target)

    monkeypatch.setattr(os, "replace", amid_the_renames)
    first.save(tmp_path)
    other.join()
    assert [uqseg.load_result(each).table for each in (tmp_path / "previous" / "1", tmp_path)] == [
        first.table,
        second.table,
    ]


def test_a_second_batch_in_a_folder_is_refused(cli, model, cohort, tmp_path):
    with locked(tmp_path / ".uqseg-batch"):
        ran = cli("batch", model=model, cases=cohort, out=tmp_path)
    assert (ran.status, f"Another run is writing to {tmp_path};" in ran.err) == (1, True)


def test_a_killed_save_leaves_no_hidden_file_with_a_name_in_it(model, scan, tmp_path):
    for number, (role, modality) in enumerate((("ct", "CT"), ("pet", "PT")), 1):
        write_series(tmp_path / "study", scan[role], modality, number=number)
    result, out = uqseg.segment(model, ct=tmp_path / "study", pet=tmp_path / "study", fast=True), tmp_path / "out"

    def hidden():
        return [file for file in out.glob(".*/**/*.dcm") if b"SECRET" in file.read_bytes()]

    out.mkdir()
    assert any(accidents.killed(out, lambda: result.save(out), at) and hidden() for at in range(12, 24, 2))
    result.save(out)
    assert not hidden()


def test_the_scans_of_a_killed_slicer_are_swept_and_those_of_a_running_one_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code = "from uqseg.worker.scratch import Scratch; own = Scratch(); (own.path / 'ct.npy').touch(); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as other:
        other.stdout.readline()
        Scratch()
        assert len(list(tmp_path.glob("*/ct.npy"))) == 1
        other.kill()
    Scratch()
    assert not list(tmp_path.glob("*/ct.npy"))
