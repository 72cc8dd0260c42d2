"""Where the slice loop stands: what was drawn, and what was asked. It needs no torch, so Slicer holds one too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.grid import Box
from uqseg.walker.packing import pack, unpack
from uqseg.walker.plane import Plane


@dataclass(frozen=True, eq=False)
class DrawnSlice:
    """`mask` is 2D, and true within the structure."""

    plane: Plane
    mask: np.ndarray

    @classmethod
    def checked(cls, plane: Plane, mask: np.ndarray, shape: Sequence[int]) -> DrawnSlice:
        """For an image of this shape."""
        _, inside = plane.voxels(shape)
        if np.shape(mask) != inside.shape:
            raise InputError(f"A slice on axis {plane.axis} must have the shape {inside.shape}, not {np.shape(mask)}.")
        if not inside.any():
            raise InputError("The plane does not cross the image; its point is in mm from the first voxel.")
        return cls(plane, (np.asarray(mask) != 0) & inside)

    @classmethod
    def along(cls, axis: int, index: int, mask: np.ndarray, shape: Sequence[int]) -> DrawnSlice:
        if axis not in (0, 1, 2) or index not in range(shape[axis]):
            raise InputError(f"There is no slice {index} on axis {axis} of an image of shape {shape}.")
        return cls.checked(Plane(int(axis), int(index)), mask, shape)

    def voxels(self, shape: Sequence[int]) -> np.ndarray:
        return self.plane.voxels(shape)[0][:, self.mask].T

    def equals(self, other: DrawnSlice) -> bool:
        return self.plane == other.plane and np.array_equal(self.mask, other.mask)


@dataclass(eq=False)
class SliceLoop:
    """A step has the slices that were confirmed together. `history` has the slice count and estimated error after each.

    `question` is the slice to check now. `return_to` takes the place of the walker's next choice.
    """

    steps: list[list[DrawnSlice]] = field(default_factory=list)
    asked: list[Plane] = field(default_factory=list)
    question: Plane | None = None
    return_to: Plane | None = None
    history: list[tuple[int, float]] = field(default_factory=list)
    wished_box: Box | None = None
    unsolved: bool = True

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> SliceLoop:
        return cls(
            [[DrawnSlice(Plane.from_json(plane), unpack(mask) > 0) for plane, mask in step] for step in data["steps"]],
            list(map(Plane.from_json, data["asked"])),
            data["question"] and Plane.from_json(data["question"]),
            data["return_to"] and Plane.from_json(data["return_to"]),
            [(count, error) for count, error in data["history"]],
            box_from_json(data["wished_box"]),
            data["unsolved"],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "steps": [[(drawn.plane.to_json(), pack(drawn.mask)) for drawn in step] for step in self.steps],
            "asked": [plane.to_json() for plane in self.asked],
            "question": self.question and self.question.to_json(),
            "return_to": self.return_to and self.return_to.to_json(),
            "history": self.history,
            "wished_box": box_to_json(self.wished_box),
            "unsolved": self.unsolved,
        }

    @property
    def drawn(self) -> list[DrawnSlice]:
        return [drawn for step in self.steps for drawn in step]

    @property
    def slice_count(self) -> int:
        return len({drawn.plane for drawn in self.drawn})

    def confirm(self, step: list[DrawnSlice]) -> None:
        self.steps.append(step)
        self.skip()

    def skip(self) -> None:
        """The question is not asked again."""
        self.question, self.unsolved = None, True

    def undo(self) -> list[Plane]:
        """Forget the last step, and give its slices. They and the question that followed may be asked for again."""
        if not self.steps:
            return []
        forgotten = [drawn.plane for drawn in self.steps.pop()]
        self.asked = [plane for plane in self.asked if plane not in (*forgotten, self.question)]
        self.history = [(count, error) for count, error in self.history if count <= self.slice_count]
        self.skip()
        return forgotten

    def ask(self, plane: Plane | None) -> None:
        self.question = plane
        if plane is not None and plane not in self.asked:
            self.asked.append(plane)

    def solved(self, estimated_error: float, choice: Plane | None) -> None:
        """The walker has filled the volume, and chosen the next slice."""
        earlier = [(count, error) for count, error in self.history if count < self.slice_count]
        self.history, self.unsolved = [*earlier, (self.slice_count, estimated_error)], False
        self.ask(self.return_to or choice)
        self.return_to = None


def box_from_json(sides: Sequence[Sequence[int]] | None) -> Box | None:
    return None if sides is None else tuple(slice(*side) for side in sides)


def box_to_json(box: Box | None) -> list[list[int]] | None:
    return None if box is None else [[side.start, side.stop] for side in box]
