import csv
import importlib.util
import json
import types

import pytest

import toys
from uqseg.cli.main import main

# Slicer's scene is built for its own Python alone, where `scripts/run.py test` runs these.
NEED_SLICER = ["scenarios", "slicer_modules", "stored", "project"]
collect_ignore = [] if importlib.util.find_spec("slicer") else NEED_SLICER


@pytest.fixture(scope="session", autouse=True)
def _never_the_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UQSEG_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """For a test that saves settings."""
    monkeypatch.setenv("UQSEG_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The toy scan is one tile of it, which is quick."""
    return toys.threshold_model(tmp_path_factory.mktemp("model"), patch=(32, 32, 32))


@pytest.fixture(scope="session")
def tiling_model(tmp_path_factory):
    return toys.threshold_model(tmp_path_factory.mktemp("tiling"))


@pytest.fixture(scope="session")
def scan():
    return dict(zip(("ct", "pet"), toys.toy_scan(), strict=True))


@pytest.fixture(scope="session")
def scan_files(tmp_path_factory, scan):
    folder = tmp_path_factory.mktemp("scan")
    return {role: toys.save(volume, folder / f"{role}.nii.gz") for role, volume in scan.items()}


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return toys.labelled_folder(tmp_path_factory.mktemp("cohort"), range(1, 13))


@pytest.fixture(scope="session")
def reference(tmp_path_factory, model, cohort):
    path = tmp_path_factory.mktemp("reference") / "reference.json"
    assert main(["commission", "--model", str(model), "--scans", str(cohort / "images"), "--out", str(path)]) == 0
    return path


@pytest.fixture
def cli(capsys):
    """Runs `uqseg`. Keywords become options, and True a bare flag."""

    def run(*words, **options):
        for name, value in options.items():
            flag = "--" + name.replace("_", "-")
            words += () if value is None else (flag,) if value is True else (flag, value)
        capsys.readouterr()
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        return types.SimpleNamespace(status=status, out=printed.out, err=printed.err.rpartition("\r")[2])

    return run


@pytest.fixture
def segment(cli, model, scan_files, tmp_path):
    """`uqseg segment` on the toy model and scan, unless told otherwise, with its files read back."""

    def run(*words, **options):
        options = {"model": model, **scan_files, "pet_units": "suv", "out": tmp_path / "out"} | options
        ran = cli("segment", *words, **options)
        ran.folder = options["out"]
        if ran.status in (0, 3):
            ran.summary = json.loads((ran.folder / "result.json").read_bytes())
            table = ran.folder / "lesions.csv"
            ran.rows = list(csv.DictReader(table.read_text("utf-8").splitlines())) if table.exists() else None
        return ran

    return run


@pytest.fixture
def refused(segment, tmp_path):
    """Bad input gets status 2 and one line with these words, and leaves nothing behind."""

    def check(words, *extra, **options):
        ran = segment(*extra, **{"out": tmp_path / "never"} | options)
        assert ran.status == 2, ran.out + ran.err
        assert words in ran.err
        assert len(ran.err.strip().splitlines()) == 1
        assert not ran.folder.exists()
        return ran.err

    return check
