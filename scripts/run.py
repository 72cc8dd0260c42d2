"""Set up `.venv` beside the sources, if need be, and run one thing in it. It needs only Python 3.12 or later.

python scripts/run.py demo                 the demo, into the folder `demo`
python scripts/run.py test                 the tests, in the newest Python and in Slicer's
python scripts/run.py newest [PYTEST...]   some tests in the Python of `.python-version`, with the newest packages
python scripts/run.py slicer [PYTEST...]   some tests in Slicer's Python, with the packages that it bundles
python scripts/run.py oldest-torch         the tests that meet torch, with the lowest version allowed
python scripts/run.py lint                 ruff and mypy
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
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".venv"
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
# Slicer's offscreen rendering, and Qt.
DEBIAN_PACKAGES = {
    "EGL": ["libegl1", "libgl1-mesa-dri"],
    "GL": ["libgl1"],
    "xkbcommon": ["libxkbcommon0"],
    "fontconfig": ["libfontconfig1", "fonts-dejavu-core"],
    "dbus-1": ["libdbus-1-3"],
}


class Trial(NamedTuple):
    """A Python to test in, what it holds beside the product, and pytest's words when the user gives none."""

    python: str
    packages: str
    tests: list[str]


def quick(folders: str) -> list[str]:
    return ["-m", "not version_blind", *(f"Testing/{name}" for name in folders.split())]


TRIALS = {
    "newest": Trial((ROOT / ".python-version").read_text("utf-8").strip(), "--group test", []),
    "slicer": Trial(
        "3.12", "--group slicer", quick("scenarios slicer_modules stored project imaging export walker lesions")
    ),
    "oldest-torch": Trial("3.12", "--group test torch==2.6.0", quick("walker uncertainty lesions ood model")),
}


def call(*words: object, **variables: str) -> None:
    if status := subprocess.call([str(word) for word in words], cwd=ROOT, env=os.environ | variables):
        sys.exit(status)


def uv(*words: object, **variables: str) -> None:
    if not (HOME / "has-uv").exists():
        venv.create(HOME, clear=True, with_pip=True)
        call(HOME / PYTHON, "-m", "pip", "install", "--quiet", "uv")
        (HOME / "has-uv").touch()
    call(HOME / PYTHON, "-m", "uv", "--quiet", "--system-certs", *words, **variables)


def install(folder: Path, packages: str = "") -> Path:
    done, wanted = folder / "installed.txt", (ROOT / "pyproject.toml").read_bytes()
    if not done.exists() or done.read_bytes() != wanted:
        print(f"Installing into {folder.relative_to(ROOT)}; the first time, this takes a few minutes.", flush=True)
        uv("pip", "install", "--python", folder / PYTHON, "--editable", ".", *packages.split())
        done.write_bytes(wanted)
    return folder / PYTHON


def python_of(name: str) -> Path:
    trial, folder = TRIALS[name], HOME / name
    if not (folder / PYTHON).exists():
        # uv fetches a Python that it cannot find, and pyenv shows only the one that it is asked for.
        uv("venv", "--clear", "--seed", "--python", trial.python, folder, PYENV_VERSION=trial.python)
    return install(folder, trial.packages)


def install_system_libraries() -> None:
    absent = [
        name for library, names in DEBIAN_PACKAGES.items() if not ctypes.util.find_library(library) for name in names
    ]
    if absent and shutil.which("apt-get"):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        print(f"Installing {', '.join(absent)} for the rendering tests.", flush=True)
        call(*apt, "update", "-qq")
        call(*apt, "install", "-qq", "--yes", *absent)


def test(name: str, *words: str) -> None:
    install_system_libraries()
    call(python_of(name), "-m", "pytest", *(words or TRIALS[name].tests))


def test_both() -> None:
    """Side by side, since most tests use one core. Threads that wait must then not spin."""
    install_system_libraries()
    newest, slicer = ([str(python_of(name)), "-m", "pytest", *TRIALS[name].tests] for name in ("newest", "slicer"))
    environment, log = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"}, HOME / "slicer.log"
    with log.open("wb") as file, subprocess.Popen(slicer, cwd=ROOT, env=environment, stdout=file, stderr=file) as other:
        status = subprocess.call(newest, cwd=ROOT, env=environment)
    print(log.read_text("utf-8", "replace"))
    sys.exit(status or other.returncode)


def main(task: str = "", *more: str) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process that a test starts compiles torch again
    if task == "demo":
        call(install(HOME), "-m", "uqseg", "demo", "--out", "demo", *more)
    elif task == "test" and not more:
        test_both()
    elif task in TRIALS:
        test(task, *more)
    elif task == "desktop":
        call(install(HOME), "Testing/slicer_desktop/launch.py", *more)
    elif task == "lint":
        for words in (("ruff", "check", "."), ("ruff", "format", "--check", "."), ("mypy",)):
            call(python_of("newest"), "-m", *words)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
