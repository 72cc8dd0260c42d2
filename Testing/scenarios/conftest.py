"""Each scenario is written once. Under `scripts/run.py desktop` it runs in Slicer, and otherwise on the harness.

Slicer's process must never import torch, so whatever needs it is done by the Python outside.
"""

import os

import numpy as np
import pytest
import slicer

import toys
from shared_data import needs_shared
from steps import outside, use_model
from uqseg.worker.requirements import installed_versions
from UQSegmentationLib.scene.environment import close_worker
from UQSegmentationLib.scene.frame import WORLD, mark_as_suv
from UQSegmentationLib.scene.installing import offer_for_slicers_python

IN_DESKTOP = "UQSEG_DESKTOP_CALL" in os.environ


def pytest_collection_modifyitems(config, items):
    if not IN_DESKTOP:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("desktop_only")])
        items[:] = [item for item in items if not item.get_closest_marker("desktop_only")]
        for item in items:
            if "desktop" in item.fixturenames:
                item.add_marker(needs_shared)  # the harness needs the list of Slicer's names


@pytest.fixture
def desktop():
    if IN_DESKTOP:
        from slicer_desktop.desktop import Desktop
    else:
        from slicer_harness.desktop import Desktop
    desktop = Desktop()
    yield desktop
    desktop.close()


@pytest.fixture(scope="session", autouse=IN_DESKTOP)
def _installed():
    """A fresh Slicer gets its packages as a user's would: from the panel's button."""
    from slicer_desktop.desktop import Desktop

    if offer_for_slicers_python() is not None:
        desktop, before = Desktop(), installed_versions()
        ui = desktop.select("UQSegmentation").ui
        desktop.answers.append(True)
        desktop.click(ui.installButton)
        desktop.settle(3600)
        assert offer_for_slicers_python() is None, desktop.messages
        assert before.items() <= installed_versions().items()
        assert not (installed_versions().keys() - before.keys()) & {"torchvision", "timm", "huggingface-hub"}
        desktop.close()


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    outside(f"toys.threshold_model(Path({str(folder)!r}))")
    return folder


@pytest.fixture
def nodes(desktop):
    ct, pet = (WORLD.add_volume(volume, name) for volume, name in zip(toys.toy_scan(), ("CT", "PET"), strict=True))
    mark_as_suv(pet)
    return {"ct": ct, "pet": pet}


@pytest.fixture
def panel(desktop, nodes, model):
    panel = desktop.select("UQSegmentation")
    use_model(desktop, panel, model)
    return panel


@pytest.fixture
def fresh_worker(tmp_path, monkeypatch):
    """A worker with settings of this test's own."""
    monkeypatch.setenv("UQSEG_HOME", str(tmp_path / "home"))
    close_worker()
    yield
    close_worker()


@pytest.fixture
def turned(desktop):
    """A transform that turns by a right angle and moves."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    matrix = np.array([[0, -1, 0, 30], [1, 0, 0, -20], [0, 0, 1, 12], [0, 0, 0, 1.0]])
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node
