"""Steps and readings that many scenarios share."""

import os
import subprocess
import sys

import numpy as np
import slicer

from driver import VIEWS, view
from shared_data import ROOT

OUTSIDE_PYTHON = os.environ.get("UQSEG_OUTSIDE_PYTHON", sys.executable)


def outside(code):
    """Run Python outside Slicer, with `toys`, `uqseg` and `Path` at hand."""
    environment = slicer.util.startupEnvironment() if "UQSEG_OUTSIDE_PYTHON" in os.environ else os.environ
    script = f"import toys, uqseg; from pathlib import Path; {code}"
    ran = subprocess.run(
        [OUTSIDE_PYTHON, "-c", script], cwd=ROOT / "Testing", env=environment, capture_output=True, check=False
    )
    assert ran.returncode == 0, ran.stderr.decode()


def use_model(desktop, panel, folder):
    desktop.open_page(panel.ui.tabs, panel.ui.scanPage)
    desktop.answers.append(folder)
    desktop.choose(panel.ui.modelCombo, "<folder>")
    desktop.wait_until(lambda: not desktop.answers)
    desktop.settle()


def run(desktop, panel):
    desktop.open_page(panel.ui.tabs, panel.ui.scanPage)
    desktop.settle()
    assert panel.ui.runButton.enabled, f"{panel.ui.modelLabel.text} {panel.ui.deviceLabel.text}"
    desktop.click(panel.ui.runButton)
    desktop.settle()
    assert not desktop.messages, desktop.messages
    return panel.reviews.review


def export(desktop, panel, folder):
    desktop.answers.append(folder)
    desktop.click(panel.ui.exportButton)
    desktop.wait_until(lambda: "Saved in" in panel.ui.statusLabel.text or desktop.messages)
    assert not desktop.messages, desktop.messages


def column(table, title):
    place = next(n for n in range(table.columnCount) if table.horizontalHeaderItem(n).text() == title)
    return [table.item(row, place).text() for row in range(table.rowCount)]


def centre(row):
    return np.array([row[f"centre_{axis}_mm"] for axis in "ras"])


def layers(name="Red"):
    """The background, the foreground and its opacity."""
    composite = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")
    ids = composite.GetBackgroundVolumeID(), composite.GetForegroundVolumeID()
    return (*(each and slicer.mrmlScene.GetNodeByID(each) for each in ids), composite.GetForegroundOpacity())


def state_of_views():
    """All that a user would notice of the slice views."""
    return [
        (
            view(name).GetOrientation(),
            slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS()).round(4).tolist(),
            round(min(view(name).GetFieldOfView()[:2]), 3),
            view(name).IsViewVisibleInLayout(),
            layers(name),
        )
        for name in VIEWS
    ]


def asked_view(panel):
    return next(name for name in VIEWS if f"{name.lower()} view" in panel.ui.promptLabel.text)


def confirm(desktop):
    desktop.press("N")
    desktop.settle()
    assert not desktop.messages, desktop.messages
