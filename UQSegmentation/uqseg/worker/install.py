"""The commands that give a Python what the worker needs, and a job that runs them."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from uqseg.errors import CancelledError, UQSegError
from uqseg.worker.client import NO_WINDOW

# It asks for timm, and so for torchvision and a model-hub client, for networks that we never build.
_WITHOUT_DEPENDENCIES = "dynamic-network-architectures"
_TORCH_INDEX = "https://download.pytorch.org/whl/"
# CUDA 13 needs this driver, and has no code for cards older than this.
_CUDA_13_DRIVER, _CUDA_13_CAPABILITY = 580, 7.5
_LAST_LINES = 6


@dataclass(frozen=True)
class Python:
    """An interpreter, and the environment that it must be started in. None is this process's."""

    path: str
    environment: Mapping[str, str] | None = None

    def step(self, title: str, *arguments: object) -> Step:
        return Step(title, [self.path, *map(str, arguments)], self.environment)


@dataclass(frozen=True)
class Step:
    title: str
    command: Sequence[str]
    environment: Mapping[str, str] | None
    may_fail: bool = False


def python_in(folder: Path) -> Path:
    """The interpreter of the Python that `new_python_steps` makes there."""
    return folder / "environment" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def new_python_steps(helper: Python, folder: Path, environment: Mapping[str, str], tools: Path) -> list[Step]:
    """uv makes an empty Python, and downloads one if the computer has none that fits."""
    # Slicer runs under Rosetta, so the processor must be named for a Python that has a recent torch.
    version = "cpython-3.12-macos-aarch64-none" if sys.platform == "darwin" else "3.12"
    make = [tools / "bin" / "uv", "venv", "--no-project", "--seed", "--clear", "--python", version]
    return [
        helper.step("Fetching the installer", "-m", "pip", "install", "--target", tools, "uv>=0.8"),
        Step(
            "Setting up a separate Python",
            [*map(str, make), str(python_in(folder).parents[1])],
            {**environment, "UV_PYTHON_INSTALL_DIR": str(folder / "interpreters")},
        ),
    ]


def package_steps(python: Python, wanted: Sequence[Requirement], keep: Mapping[str, str], tools: Path) -> list[Step]:
    """`keep` has the versions that must not change."""
    pins, install = tools / "constraints.txt", ["-m", "pip", "install"]
    pins.write_text("".join(f"{name}=={version}\n" for name, version in keep.items()), "utf-8")
    torch, alone = ([needed for needed in wanted if needed.name == name] for name in ("torch", _WITHOUT_DEPENDENCIES))
    usual, steps = [needed for needed in wanted if needed not in alone], []
    if torch and sys.platform != "darwin":
        # A hospital may reach only its own mirror, from which the next step then takes the usual build.
        source = ["--no-deps", "--retries", 1, "--index-url", _TORCH_INDEX + torch_build()]
        steps.append(replace(python.step("Downloading PyTorch", *install, *source, *torch), may_fail=True))
    if usual:
        steps.append(python.step("Downloading and installing", *install, "--constraint", pins, *usual))
    if alone:
        steps.append(python.step("Installing the networks", *install, "--no-deps", *alone))
    return steps


def torch_build() -> str:
    """The one for this computer's NVIDIA card and driver. The usual build cannot use a card on Windows."""
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(query, text=True, timeout=20, creationflags=NO_WINDOW)
        driver, capability = answer.splitlines()[0].split(",")
        is_recent = int(driver.partition(".")[0]) >= _CUDA_13_DRIVER and float(capability) >= _CUDA_13_CAPABILITY
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return "cpu"
    return "cu130" if is_recent else "cu126"


class Installation:
    """Runs steps one after another. It is polled like a worker's job, and `tools` is removed when it ends."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="uqseg-", ignore_cleanup_errors=True)
        self.tools = Path(self._scratch.name)
        self.steps: list[Step] = []
        self.step, self.fraction, self.answer = "Starting", 0.0, None
        self._log = self.tools / "install.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = self._may_fail = False

    def poll(self) -> bool:
        if self._cancelled:
            raise CancelledError("Cancelled.")
        status = 0 if self._process is None else self._process.poll()
        if status is None:
            return False
        if status != 0 and not self._may_fail:
            last_lines = self._log.read_text("utf-8", "replace").strip().splitlines()[-_LAST_LINES:]
            self.cancel()
            raise UQSegError(
                "\n".join([f"{self.step} failed; check the network and the free disk space.", *last_lines])
            )
        if not self.steps:
            self._scratch.cleanup()
            return True
        self._start(self.steps.pop(0))
        return False

    def cancel(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        self._cancelled = True
        self._scratch.cleanup()

    def _start(self, step: Step) -> None:
        self.step, self._may_fail = step.title, step.may_fail
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                step.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=step.environment,
                creationflags=NO_WINDOW,
            )
