"""How a correction is kept in its node, and so in a saved scene."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from uqseg.export.colours import SELECTED
from uqseg.imaging.grid import Grid
from uqseg.plain import from_plain, to_plain
from uqseg.walker.loop import SliceLoop
from uqseg.walker.messages import Prior
from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane
from UQSegmentationLib.scene.state import read_state, write_state

FORMAT_VERSION = 2
KIND = "correction"


@dataclass(frozen=True)
class Structure:
    """`segment_id` is the target's segment that it started from and will go to. Without one, it gets a new segment."""

    name: str = ""
    colour: tuple[float, ...] = SELECTED
    segment_id: str | None = None
    was_visible: bool = False


@dataclass
class CorrectionState:
    """All that a correction knows.

    Attributes:
        filled: The working outline as it would be without unconfirmed strokes.
        strokes: Those of them that were there when it was last filled, as `strokes_in` gives them.
        chosen: The number of the structure that the user paints and clicks.
        box: The working box as last shown: a start and stop for each axis.
        staged: The question that the slice view named `view` was taken to. It stands while the user clicks.
        holds_views: After a click, the next question is only offered, and no view moves.
        views: What `note_views` gave at the start.
    """

    grid: Grid
    structures: tuple[Structure, ...]
    strategy: str
    oblique: bool
    prior: Prior
    filled: Patch
    strokes: Patch = field(default_factory=Patch)
    loop: SliceLoop = field(default_factory=SliceLoop)
    chosen: int = 1
    overlay: bool = True
    box: Any = None
    staged: Plane | None = None
    holds_views: bool = False
    view: str | None = None
    views: Any = None


def write_correction(node: Any, state: CorrectionState) -> None:
    write_state(node, to_plain(state), FORMAT_VERSION)


def read_correction(node: Any) -> CorrectionState:
    stored = read_state(node, FORMAT_VERSION)
    return from_plain(CorrectionState, stored) if "structures" in stored else _from_version_1(stored)


def _from_version_1(stored: dict[str, Any]) -> CorrectionState:
    """It had one structure, no clicks and no range for its estimate, and each prior had a grid of its own."""
    grid, loop = Grid.from_json(stored["grid"]), SliceLoop.from_json(stored | {"errors": []})
    priors = {}
    for name, packed in stored["priors"].items():
        corner = grid.to_index(Grid.from_json(packed["grid"]).origin_mm).round().astype(int)
        priors[name] = Patch.from_json(packed | {"corner": corner})
    probability = priors.get("prior")
    labels = Patch.of(probability.corner, probability.values > 50) if probability else Patch()
    return CorrectionState(
        grid,
        (Structure(segment_id=stored["segment"], was_visible=stored["was_visible"]),),
        stored["strategy"],
        stored["oblique"],
        Prior(labels, probability, priors.get("prior_uncertainty")),
        Patch.from_json(stored["expected"]),
        loop=loop,
        overlay=stored["overlay"],
        box=stored["box"],
        staged=loop.question,
        view=stored.get("view"),  # release 0.1 noted no views
        views=stored.get("views"),
    )
