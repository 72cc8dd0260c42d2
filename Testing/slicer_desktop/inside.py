"""The script that Slicer is given. It makes one call, reports on it, and ends Slicer."""

import faulthandler
import importlib
import json
import os
import sys
import traceback
from pathlib import Path

import qt
import slicer


def main():
    faulthandler.enable(sys.__stderr__)
    root = Path(sys.argv[0]).resolve().parents[2]
    sys.path[:0] = [str(root / "Testing")]
    sys.path.append(str(root / ".venv" / "desktop-tools"))
    module, function, *arguments = json.loads(os.environ["UQSEG_DESKTOP_CALL"])
    failures = []
    try:
        getattr(importlib.import_module(module), function)(*arguments)
    except BaseException:
        failures.append(traceback.format_exc())
    from UQSegmentationLib.scene.environment import shared_worker

    worker = shared_worker(slicer.util.settingsValue("UQSegmentation/python", ""))
    worker.submit("check_model", model="starter", answers={}).wait()  # so that there is a process to end with Slicer
    launched = "".join(file.read_text() for file in Path(f"/proc/{worker.process.pid}/task").glob("*/children"))
    ending = {"failures": failures, "log": slicer.app.errorLogModel().filePath}
    ending |= {"workers": [worker.process.pid, *launched.split()], "folders": [str(worker.log.parent)]}
    Path(os.environ["UQSEG_DESKTOP_REPORT"]).write_text(json.dumps(ending))
    slicer.mrmlScene.Clear()
    slicer.util.exit(0)


qt.QTimer.singleShot(0, main)
