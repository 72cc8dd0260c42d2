"""Give the worker a Python with what it needs: Slicer's own where that changes nothing, or else a separate one."""

from __future__ import annotations

import os
import platform
import sys
import sysconfig
from dataclasses import dataclass

import slicer

from uqseg.errors import UQSegError
from uqseg.home import user_folder
from uqseg.worker import requirements
from uqseg.worker.install import Installation, Python, new_python_steps, package_steps, python_in
from UQSegmentationLib.scene.environment import close_worker, slicers_python
from UQSegmentationLib.scene.tasks import Task


@dataclass(frozen=True)
class Offer:
    """`reason` says why the worker cannot run yet. A `separate` Python leaves Slicer's as it is."""

    reason: str
    separate: bool

    def question(self) -> str:
        """What the user is asked to agree to."""
        if self.separate:
            _check_mac()
            where, packages = f"a separate Python in {user_folder() / 'python'}", requirements.requirements()
        else:
            where, packages = "Slicer's Python", requirements.missing(requirements.installed_versions())
        return (
            f"Download these, with what they need, into {where}?\n\n{', '.join(each.name for each in packages)}\n\n"
            "Nothing that Slicer already has is changed. PyTorch can be a download of several GB."
        )

    def start(self) -> Task[str]:
        """Its answer is the Python to give the worker: empty for Slicer's own."""
        close_worker()
        job, own = Installation(), Python(slicers_python())
        if not self.separate:
            installed = requirements.installed_versions()
            job.steps = package_steps(own, requirements.missing(installed), installed, job.tools)
            return Task(job, lambda _: "")
        _check_mac()
        folder, environment = user_folder() / "python", slicer.util.startupEnvironment()
        new = Python(str(python_in(folder)), environment)
        job.steps = new_python_steps(own, folder, environment, job.tools)
        job.steps += package_steps(new, requirements.requirements(), {}, job.tools)
        return Task(job, lambda _: new.path)


def offer_for_slicers_python() -> Offer | None:
    """None when it has all that the worker needs."""
    installed = requirements.installed_versions()
    if wrong := requirements.wrong_versions(installed):
        return Offer(f"Slicer's Python has {' and '.join(wrong)}, which other extensions may rely on.", separate=True)
    if not requirements.missing(installed):
        return None
    if sys.platform == "darwin":
        return Offer("On a Mac, Slicer's Python cannot run a recent PyTorch.", separate=True)
    if not os.access(sysconfig.get_path("purelib"), os.W_OK):
        return Offer("Some Python packages are needed, and Slicer's folder is read-only.", separate=True)
    return Offer("Before the first run, some Python packages must be installed.", separate=False)


def _check_mac() -> None:
    """Under Rosetta, only the kernel's name tells the real processor."""
    if sys.platform == "darwin" and "ARM64" not in platform.version():
        raise UQSegError(
            "PyTorch's makers have no recent build for a Mac with an Intel processor; use another computer, or name a "
            "Python that has one under Advanced."
        )
