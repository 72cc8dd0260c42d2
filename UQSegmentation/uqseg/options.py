"""The choices for one run, shared by the command line, Python and Slicer."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from uqseg.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    """See docs/command-line.md for the meaning of each."""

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
    seed: int = 0
    dropout_rate: float = 0.5
    dropout_passes: int = 18
    gradient_blocks: Sequence[str] | None = None
    gradient_target: str = "kl"

    @property
    def tile_step(self) -> float:
        """How far apart tiles lie, in patches. nnU-Net's is a half."""
        return 0.85 if self.fast else 0.5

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


def check_device(wish: str) -> None:
    check_choice("device", re.sub(r"^cuda:\d+$", "cuda", wish), ("auto", "cpu", "cuda", "mps"))


def check_choice(what: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(f"There is no {what} {value!r}; choose from {', '.join(allowed)}.")
