"""Every snippet of the manual runs, in order, in a folder that holds the files it names.

The `console` blocks set up an environment or run benchmarks, so they are the only ones left out. The reference page's
examples run from their docstrings.
"""

import dataclasses
import doctest
import os
import re
import runpy
import shlex
import shutil

import numpy as np
import pytest

import toys
import uqseg
from dicom_toys import write_series
from reader import review_batch
from shared_data import ROOT
from slicer_harness.desktop import Desktop
from uqseg.options import OptionKeywords
from UQSegmentationLib.scene.environment import close_worker
from UQSegmentationLib.scene.frame import WORLD

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In place of Slurm: the job script runs here, and cancelling ends it.
SLURM = {"sbatch": 'setsid bash "$1" >/dev/null 2>&1 &\necho $!\nsleep 0.5', "scancel": 'kill -- "-$1"'}


def snippets(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture
def workplace(own_home, tmp_path, monkeypatch, model, scan):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model, "my_model")
    toys.labelled_folder(tmp_path, range(1, 7)).joinpath("images").rename("good_scans")
    for number, (role, modality) in enumerate((("ct", "CT"), ("pet", "PT")), 1):
        toys.save(scan[role], tmp_path / f"{role}.nii.gz")
        write_series(tmp_path / "study", scan[role], modality, number=number)
    toys.save(
        uqseg.Volume((toys.organs().array == 3).astype(np.uint8), scan["ct"].grid), tmp_path / "kidney_left.nii.gz"
    )
    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    close_worker()
    desktop = Desktop()
    for role, volume in scan.items():
        WORLD.add_volume(volume, role.upper())
    with pytest.importorskip("dask").config.set({"jobqueue.slurm.interface": "lo"}):
        yield tmp_path
    desktop.close()
    close_worker()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if {k for k, _ in snippets(p)} - {"console", "pycon"}], ids=lambda p: p.name
)
def test_the_snippets_run(page, workplace, cli):
    if "reviewed_batch" in page.read_text("utf-8"):
        batch = uqseg.batch("my_model", cases="good_scans", fast=True, out="reviewed_batch")
        review_batch(batch, workplace / "reviewed_batch", workplace / "labels")
    for kind, text in snippets(page):
        if kind == "sh":
            for line in text.splitlines():
                program, *words = shlex.split(line)
                ran = cli(*words)
                assert (program, ran.status) == ("uqseg", 0), line + ran.err
        elif kind == "csv":
            (workplace / "cases.csv").write_text(text)
        elif kind != "console":
            exec(text, {})
    for table in workplace.glob("*/cases.csv"):
        assert "failed" not in table.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_every_public_name_has_an_example_that_runs(workplace, reference):
    result = uqseg.segment("my_model", ct="ct.nii.gz", pet="pet.nii.gz", pet_units="suv", reference=reference)
    runner, names = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), set(dir(uqseg)) - {"__version__"}
    assert names == set(uqseg.__all__) > {"segment", "open_review", "Lesion"}
    for name in sorted(names):
        shutil.rmtree("result", ignore_errors=True)
        result.save("result")
        given = {"uqseg": uqseg, "np": np, "result": result}
        example = doctest.DocTestParser().get_doctest(getattr(uqseg, name).__doc__, given, name, None, 0)
        assert example.examples, name
        runner.run(example)
    assert not runner.failures


def test_the_reference_page_is_up_to_date():
    page = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["page"]()
    assert (ROOT / "docs" / "python.md").read_text("utf-8") == page, "run scripts/write_reference.py"


def test_the_keywords_that_a_type_checker_sees_are_the_options():
    assert list(OptionKeywords.__annotations__) == [field.name for field in dataclasses.fields(uqseg.Options)]
