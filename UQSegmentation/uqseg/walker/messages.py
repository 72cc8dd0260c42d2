"""What passes between a correction in Slicer and its session in the worker. It needs no torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from uqseg.imaging.grid import Box, Grid
from uqseg.imaging.volume import Volume
from uqseg.walker.error_estimate import ErrorEstimate
from uqseg.walker.loop import box_from_json, box_to_json
from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane


@dataclass(frozen=True)
class Prior:
    """The structures as they were at the start. One alone may have a `probability` and an `uncertainty`, in percent."""

    labels: Patch = field(default_factory=Patch)
    probability: Patch | None = None
    uncertainty: Patch | None = None


@dataclass(frozen=True, eq=False)
class Round:
    """The walker's answer. `uncertainty` is in percent of its highest, for every `step`th voxel of `box`."""

    labels: Patch
    box: Box
    uncertainty: np.ndarray
    step: int
    errors: list[ErrorEstimate]
    question: Plane | None

    @classmethod
    def from_message(cls, message: Mapping[str, Any]) -> Round:
        box = box_from_json(message["box"])
        assert box is not None
        return cls(
            Patch(tuple(message["corner"]), message["labels"]),
            box,
            message["uncertainty"],
            message["step"],
            [ErrorEstimate(**error) for error in message["errors"]],
            message["question"] and Plane.from_json(message["question"]),
        )

    def to_message(self) -> dict[str, Any]:
        return {
            "corner": self.labels.corner,
            "labels": self.labels.values,
            "box": box_to_json(self.box),
            "uncertainty": self.uncertainty,
            "step": self.step,
            "errors": list(map(asdict, self.errors)),
            "question": self.question and self.question.to_json(),
        }

    def uncertainty_on(self, grid: Grid) -> Volume:
        """`grid` is the scan's."""
        part = grid.cropped(self.box)
        coarse = Grid(self.uncertainty.shape, part.spacing_mm * self.step, part.direction, part.origin_mm)
        return Volume(self.uncertainty, coarse)
