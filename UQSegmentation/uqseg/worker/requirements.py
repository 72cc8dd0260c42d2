"""What the worker needs, against what a Python has. Nothing is imported to find out."""

from __future__ import annotations

import importlib.metadata
import sys
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from uqseg.errors import UQSegError


def requirements() -> list[Requirement]:
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def installed_versions() -> dict[str, str]:
    """Of this Python, by canonical name."""
    found = reversed(list(importlib.metadata.distributions()))  # so that the first on the path wins
    return {canonicalize_name(package.name): package.version for package in found if package.name}


def missing(installed: Mapping[str, str]) -> list[Requirement]:
    return [needed for needed in requirements() if canonicalize_name(needed.name) not in installed]


def wrong_versions(installed: Mapping[str, str]) -> list[str]:
    """Each as "torch 2.2.2 (needed: !=2.9.*,>=2.6)"."""
    return [
        f"{needed.name} {version} (needed: {needed.specifier})"
        for needed in requirements()
        if (version := installed.get(canonicalize_name(needed.name)))
        and not needed.specifier.contains(version, prereleases=True)
    ]


def check_versions() -> None:
    """An old torch would otherwise pass for a damaged model."""
    if wrong := wrong_versions(installed_versions()):
        raise UQSegError(
            f"The Python {sys.executable} has {' and '.join(wrong)}; update it, or let the UQ Segmentation panel "
            "set up a separate Python."
        )
