"""The one colour scale: sky blue (confident), yellow, vermilion (doubtful), from Okabe and Ito's safe set."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

Colour = tuple[float, float, float]

_STOPS = np.array([(86, 180, 233), (240, 228, 66), (213, 94, 0)]) / 255
LEVEL_POSITIONS = {"confident": 0.0, "check": 0.5, "doubtful": 1.0}
UNSCORED: Colour = (0.0, 158 / 255, 115 / 255)
SELECTED: Colour = (0.25, 1.0, 0.25)
TO_BE_REJECTED: Colour = (1.0, 0.1, 0.1)
POSSIBLY_MISSED: Colour = (1.0, 1.0, 1.0)


@functools.lru_cache(maxsize=4096)
def colour_at(position: float) -> Colour:
    """Red, green and blue for 0 (most certain) to 1."""
    red, green, blue = (float(np.interp(position, (0, 0.5, 1), channel)) for channel in _STOPS.T)
    return red, green, blue


def lesion_colour(row: Mapping[str, Any], measure: Mapping[str, Any]) -> Colour:
    """`measure` is an entry of a result's `measures`. Its scale is fixed, so a colour means the same in every scan."""
    if row[measure["column"]] is None:
        return UNSCORED
    if measure["column"] == "combined":
        return colour_at(LEVEL_POSITIONS[row["level"]])
    return colour_at(scale_position(row, measure))


def scale_position(row: Mapping[str, Any], measure: Mapping[str, Any]) -> float:
    """0 at the most certain end of the measure's scale and 1 at the least; -inf for a lesion without a score."""
    (most_certain, least_certain), score = measure["scale"], row[measure["column"]]
    return -np.inf if score is None else (score - most_certain) / (least_certain - most_certain)


def hex_colour(colour: Colour) -> str:
    return "#" + "".join(f"{round(255 * part):02x}" for part in colour)
