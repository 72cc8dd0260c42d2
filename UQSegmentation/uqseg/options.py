"""The choices for one run, shared by the command line, Python and Slicer."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from uqseg.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices for a run. `segment`, `batch`, `commission` and `evaluate` take them as keywords.

    Args:
        method: The uncertainty method that ranks and colours the lesions. None of them changes the mask.
        also: Further methods for the table.
        folds: Those to use; by default all.
        mirror: Whether to run the mirror images that the model was trained with.
        fast: One pass of one fold on fewer tiles. It is less accurate.
        compute_everything: Run every pass on tiles that look empty too.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        pet_units: "suv" confirms that a PET file holds SUVbw. Without units, no SUV is shown.
        min_volume_ml: Drop smaller lesions, and say how many.
        reference: A file from `commission`, or "none". By default the model's own.
        keep_flagged: Give the lesions of a scan that fails the check too.
        registered: Vouches that a DICOM CT and PET which were not scanned together lie on each other.
        seed: For "dropout", as are `dropout_rate` and `dropout_passes`.
        gradient_blocks: For "local-gradients": decoder blocks as "level-block". By default the last two.
        gradient_target: For "local-gradients": "kl" or "mean-probability".

    Raises:
        InputError: For a value that is not allowed.

    Example:
        >>> uqseg.Options(fast=True).mirror
        False
    """

    method: str = "combined"
    also: Sequence[str] = ()
    folds: Sequence[int | str] | None = None
    mirror: bool = True
    fast: bool = False
    compute_everything: bool = False
    device: str = "auto"
    pet_units: str | None = None
    min_volume_ml: float = 0.0
    reference: str | os.PathLike[str] | None = None
    keep_flagged: bool = False
    registered: bool = False
    seed: int = 0
    dropout_rate: float = 0.5
    dropout_passes: int = 18
    gradient_blocks: Sequence[str] | None = None
    gradient_target: str = "kl"

    @property
    def tile_step(self) -> float:
        """How far apart tiles lie, in patches. nnU-Net's is a half."""
        return 0.85 if self.fast else 0.5

    @property
    def identity(self) -> dict[str, object]:
        """Those that a result rests on, beside the model's own folds and reference."""
        return vars(self) | {"device": None, "folds": None, "reference": None}

    def __post_init__(self) -> None:
        if self.fast:
            object.__setattr__(self, "mirror", False)
        for name in ("also", "folds", "gradient_blocks"):
            if not isinstance(getattr(self, name), list | tuple | range | None):
                raise InputError(f"{name} must be a list, not {getattr(self, name)!r}.")
        check_choice("PET unit", self.pet_units or "suv", ("suv",))
        check_device(self.device)
        check_choice("gradient target", self.gradient_target, ("kl", "mean-probability"))
        if not 0 < self.dropout_rate < 1 or self.dropout_passes < 2:
            raise InputError(
                "Dropout needs a rate between 0 and 1 and two passes or more, not "
                f"{self.dropout_rate} and {self.dropout_passes}."
            )
        if not 0 <= self.seed < 2**32:
            raise InputError(f"The seed must lie between 0 and {2**32 - 1}, not {self.seed}.")
        if not 0 <= self.min_volume_ml < math.inf:
            raise InputError(f"The smallest volume must be 0 ml or more, not {self.min_volume_ml}.")


class OptionKeywords(TypedDict, total=False):
    """The same, for a type checker to know a function's keywords by."""

    method: str
    also: Sequence[str]
    folds: Sequence[int | str] | None
    mirror: bool
    fast: bool
    compute_everything: bool
    device: str
    pet_units: str | None
    min_volume_ml: float
    reference: str | os.PathLike[str] | None
    keep_flagged: bool
    registered: bool
    seed: int
    dropout_rate: float
    dropout_passes: int
    gradient_blocks: Sequence[str] | None
    gradient_target: str


@dataclass(frozen=True)
class Threshold:
    """Regions are found at `suv`, and redrawn at a `share` of their own maximum if there is one."""

    name: str
    title: str
    suv: float
    share: float | None = None


THRESHOLDS = {
    each.name: each
    for each in (
        Threshold("suv4", "SUV 4", 4.0),
        Threshold("suv2.5", "SUV 2.5", 2.5),
        Threshold("41%", "41% of SUVmax", 4.0, 0.41),
    )
}


def threshold_named(name: str) -> Threshold:
    """As people type it, or as a spreadsheet saves it: "SUV 2,5", "4.0" and "0.41" are understood."""
    typed = re.sub(r"\s|^suv|(?<=\d)[.,]0+(?=\s*%?$)", "", str(name).strip().lower()).replace(",", ".")
    key = {"4": "suv4", "2.5": "suv2.5", "41%": "41%", "41": "41%", "0.41": "41%"}.get(typed, str(name))
    check_choice("threshold", key, list(THRESHOLDS))
    return THRESHOLDS[key]


def check_device(wish: str) -> None:
    check_choice("device", re.sub(r"^cuda:\d+$", "cuda", wish), ("auto", "cpu", "cuda", "mps"))


def check_choice(what: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"There is no {what} {value!r}; choose from {', '.join(allowed)}.")
