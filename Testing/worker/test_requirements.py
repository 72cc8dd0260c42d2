import os
import subprocess

import pytest

import uqseg
from uqseg.worker import install
from uqseg.worker.client import Worker
from uqseg.worker.requirements import installed_versions, missing, wrong_versions


@pytest.mark.parametrize(
    ("torch", "fits"),
    [("2.6.0", True), ("2.13.0+cpu", True), ("2.17.0.dev20270101", True), ("2.5.1", False), ("2.9.1+cu128", False)],
)
def test_versions_are_checked_and_not_only_names(torch, fits):
    installed = installed_versions() | {"torch": torch}
    assert not missing(installed)
    assert (not wrong_versions(installed)) == fits


def test_the_worker_names_an_old_torch_and_does_not_blame_the_model(model, tmp_path):
    (tmp_path / "torch-2.2.2.dist-info").mkdir()
    (tmp_path / "torch-2.2.2.dist-info" / "METADATA").write_text("Name: torch\nVersion: 2.2.2\n")
    worker = Worker(environment=os.environ | {"PYTHONPATH": str(tmp_path)})
    for _ in range(2):
        with pytest.raises(uqseg.UQSegError, match=r"has torch 2\.2\.2 \(needed"):
            worker.submit("check_model", model=str(model), answers={}).wait()
    worker.close()


@pytest.mark.parametrize(
    ("printed", "build"),
    [
        ("581.15, 8.9\n", "cu130"),
        ("581.15, 6.1\n", "cu126"),
        ("550.54.14, 8.0\n550.54.14, 8.0\n", "cu126"),
        ("", "cpu"),
    ],
)
def test_the_build_of_torch_fits_the_card_and_its_driver(monkeypatch, printed, build):
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: printed)
    assert install.torch_build() == build
