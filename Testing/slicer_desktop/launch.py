"""Start the Slicer that UQSEG_SLICER names, on a virtual screen under Linux, and judge how it ended.

This file runs outside Slicer, and inside it for a scenario that needs a restart.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Pure Python, so they serve any Slicer from a folder of their own. pynput's further dependency is for raw devices.
TOOLS = ["pytest", "pluggy", "iniconfig", "pygments", "colorama", "pynput", "python-xlib", "six"]
TOOLS_FOLDER = ROOT / ".venv" / "desktop-tools"
SCREEN = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1080x24"]


def errors_in(log, levels=("ERROR", "CRITICAL", "FATAL")):
    """Whole entries, since a traceback has many lines."""
    entries = re.split(r"^(?=\[[A-Z]+\]\[)", log, flags=re.M)
    errors = [entry.strip() for entry in entries if entry[1:].startswith(levels)]
    # The DICOM module's thumbnails make DCMTK print this warning, and Slicer logs all of stderr as critical.
    # Its reader of stderr also logs an entry with no text now and then.
    return [
        entry for entry in errors if "- W: processing PET image" not in entry and not entry.endswith("(unknown:0) -")
    ]


def run_slicer(call, environment, prefix=(), **streams):
    """`call` is a module, a function in it and its arguments. Returns what went wrong, if anything."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        modules = [ROOT / "UQSegmentation", ROOT / "UQActiveLearning"]
        options = ["--no-splash", "--disable-settings", "--ignore-slicerrc", "--additional-module-paths", *modules]
        script = ["--python-script", Path(__file__).with_name("inside.py")]
        task = {"UQSEG_DESKTOP_CALL": json.dumps(call, default=str), "UQSEG_DESKTOP_REPORT": str(report)}
        command = [*prefix, environment["UQSEG_SLICER"], *options, *script]
        status = subprocess.call(command, env=environment | task, **streams)
        if not report.exists():
            return [f"Slicer ended with status {status} before it was done."]
        ending = json.loads(report.read_text())
    problems = ending["failures"] + errors_in(Path(ending["log"]).read_text("utf-8", "replace"))
    problems += [f"The worker's folder {left} was left behind." for left in ending["folders"] if Path(left).exists()]
    problems += [f"The worker {pid} outlived Slicer." for pid in ending["workers"] if not _ends(pid)]
    return problems + [f"Slicer ended with status {status}."] * bool(status)


def _ends(pid):
    deadline = time.monotonic() + 10
    while _is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not _is_running(pid)


def _is_running(pid):
    if os.name == "nt":
        return str(pid) in subprocess.check_output(["tasklist", "/FI", f"PID eq {pid}"], text=True).split()
    state = subprocess.run(["ps", "-o", "stat=", str(pid)], capture_output=True, check=False).stdout
    return bool(state) and not state.startswith(b"Z")  # one that has ended may wait to be collected


def main(arguments):
    if not shutil.which(os.environ.get("UQSEG_SLICER", "")):
        sys.exit("Set UQSEG_SLICER to the Slicer program, such as ~/Slicer-5.12.3-linux-amd64/Slicer.")
    if sys.platform == "linux" and not shutil.which(SCREEN[0]):
        sys.exit("Install xvfb, which gives the tests a screen of their own.")
    if not TOOLS_FOLDER.exists():
        subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", TOOLS_FOLDER, *TOOLS])
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"UQSEG_HOME": home, "UQSEG_OUTSIDE_PYTHON": sys.executable}
        call = ["slicer_desktop.desktop", "run_pytest", *arguments]
        if arguments[:1] in (["timings"], ["pictures"]):
            call = ["slicer_desktop.desktop", "go_on", Path(__file__).with_name(f"{arguments[0]}.py"), "main"]
        problems = run_slicer(call, environment, SCREEN if sys.platform == "linux" else ())
    print(*problems or ["Slicer's log has no error, and no worker is left."], sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main(sys.argv[1:])
