"""The one colour scale: sky blue (confident), yellow, vermilion (doubtful), from Okabe and Ito's safe set."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from uqseg.findings.kinds import Level
from uqseg.findings.lesion import Lesion
from uqseg.findings.scoring import MethodRecord

Colour = tuple[float, float, float]

_STOPS = np.array([(86, 180, 233), (240, 228, 66), (213, 94, 0)]) / 255
LEVEL_POSITIONS = {Level.CONFIDENT: 0.0, Level.CHECK: 0.5, Level.DOUBTFUL: 1.0}
UNSCORED: Colour = (0.0, 158 / 255, 115 / 255)
SELECTED: Colour = (0.25, 1.0, 0.25)
TO_BE_REJECTED: Colour = (1.0, 0.1, 0.1)
POSSIBLY_MISSED: Colour = (1.0, 1.0, 1.0)
OOD_SHOWN = (1.5, 4.0)  # the values of the OOD map at which its colour begins, and is strongest


@functools.lru_cache(maxsize=4096)
def colour_at(position: float) -> Colour:
    """Red, green and blue for 0 (most certain) to 1."""
    red, green, blue = (float(np.interp(position, (0, 0.5, 1), channel)) for channel in _STOPS.T)
    return red, green, blue


def lesion_colour(lesion: Lesion, method: MethodRecord) -> Colour:
    """A method's scale is fixed, so a colour means the same in every scan."""
    if lesion.get(method.column) is None:
        return UNSCORED
    if method.gives_levels:
        return colour_at(LEVEL_POSITIONS[lesion.trust.level])
    return colour_at(method.position(lesion))


def hex_colour(colour: Sequence[float]) -> str:
    return "#" + "".join(f"{round(255 * part):02x}" for part in colour)
