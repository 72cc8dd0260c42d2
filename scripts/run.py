"""Set up `.venv` beside the sources, if need be, and run one thing in it. It needs only Python 3.11 or later.

python scripts/run.py demo              the demo, into the folder `demo`
python scripts/run.py test [PYTEST...]  the tests
python scripts/run.py lint              ruff and mypy
python scripts/run.py versions [SET...] the tests that meet other packages, with those of "slicer" and the "lowest"
python scripts/run.py desktop [PYTEST...]  the panels in the desktop Slicer that UQSEG_SLICER names
python scripts/run.py desktop timings      how long they take there; `pictures` remakes the manual's
"""

import ctypes.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
# Slicer's offscreen rendering, and Qt.
DEBIAN_PACKAGES = {
    "EGL": ["libegl1", "libgl1-mesa-dri"],
    "GL": ["libgl1"],
    "xkbcommon": ["libxkbcommon0"],
    "fontconfig": ["libfontconfig1", "fonts-dejavu-core"],
    "dbus-1": ["libdbus-1-3"],
}


def call(*words: object) -> None:
    if status := subprocess.call([str(word) for word in words], cwd=ROOT):
        sys.exit(status)


def install(extras: str) -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    done, wanted = ENVIRONMENT / f"installed{extras}.txt", (ROOT / "pyproject.toml").read_bytes()
    if not done.exists() or done.read_bytes() != wanted:
        print("Installing into .venv; the first time, this takes a few minutes.", flush=True)
        call(PYTHON, "-m", "pip", "install", "--quiet", TESTED_TORCH, "--editable", f".{extras}")
        done.write_bytes(wanted)


def install_system_libraries() -> None:
    absent = [
        name for library, names in DEBIAN_PACKAGES.items() if not ctypes.util.find_library(library) for name in names
    ]
    if absent and shutil.which("apt-get"):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        print(f"Installing {', '.join(absent)} for the rendering tests.", flush=True)
        call(*apt, "update", "-qq")
        call(*apt, "install", "-qq", "--yes", *absent)


def main(task: str = "", *more: str) -> None:
    if task not in ("demo", "test", "lint", "versions", "desktop") or sys.version_info < (3, 11):
        sys.exit(__doc__)
    install("" if task in ("demo", "desktop") else "[test]")
    if task == "demo":
        call(PYTHON, "-m", "uqseg", "demo", "--out", "demo", *more)
    elif task == "test":
        install_system_libraries()
        call(PYTHON, "-m", "pytest", *more)
    elif task == "versions":
        install_system_libraries()
        call(PYTHON, "Testing/other_versions.py", *more)
    elif task == "desktop":
        call(PYTHON, "Testing/slicer_desktop/launch.py", *more)
    else:
        call(PYTHON, "-m", "ruff", "check", ".")
        call(PYTHON, "-m", "ruff", "format", "--check", ".")
        call(PYTHON, "-m", "mypy")


if __name__ == "__main__":
    main(*sys.argv[1:])
