"""The slice loop's constants, as `scripts/fit_loop.py` fitted them."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

FILE = Path(__file__).with_name("fitted.json")


@dataclass
class Fitted:
    """`beta` and `prior_weight` are the walker's. A slice settles what lies within `reach`, in the structure's radii.

    `error` has a row for the low end of the range, the estimate and the high end, each with a weight for every term of
    `error_terms`; `plain_error` is the same for the plain walker. `readers` turns surface for volume into
    disagreement, up to `readers_largest_ml`.
    """

    beta: float
    prior_weight: float
    reach: float
    error: list[list[float]]
    plain_error: list[list[float]]
    readers: list[float]
    readers_largest_ml: float


FITTED = Fitted(**json.loads(FILE.read_text()))
