"""Where the slice loop stands: what was drawn, and what was asked. It needs no torch, so Slicer holds one too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from uqseg.imaging.grid import Box
from uqseg.walker.error_estimate import ErrorEstimate
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice, Mark, Prompt, prompt_from_json


@dataclass(eq=False)
class SliceLoop:
    """A step has the prompts that were given together. `history` has their count and the estimated error after each.

    `question` is the slice to check now. `return_to` takes the place of the walker's next choice. `errors` has each
    structure's latest estimate.
    """

    steps: list[list[Prompt]] = field(default_factory=list)
    asked: list[Plane] = field(default_factory=list)
    question: Plane | None = None
    return_to: Plane | None = None
    history: list[tuple[int, float]] = field(default_factory=list)
    wished_box: Box | None = None
    unsolved: bool = True
    errors: list[ErrorEstimate] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> SliceLoop:
        return cls(
            [list(map(prompt_from_json, step)) for step in data["steps"]],
            list(map(Plane.from_json, data["asked"])),
            data["question"] and Plane.from_json(data["question"]),
            data["return_to"] and Plane.from_json(data["return_to"]),
            [(count, error) for count, error in data["history"]],
            box_from_json(data["wished_box"]),
            data["unsolved"],
            [ErrorEstimate(**error) for error in data["errors"]],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "steps": [[prompt.to_json() for prompt in step] for step in self.steps],
            "asked": [plane.to_json() for plane in self.asked],
            "question": self.question and self.question.to_json(),
            "return_to": self.return_to and self.return_to.to_json(),
            "history": self.history,
            "wished_box": box_to_json(self.wished_box),
            "unsolved": self.unsolved,
            "errors": list(map(asdict, self.errors)),
        }

    @property
    def prompts(self) -> list[Prompt]:
        return [prompt for step in self.steps for prompt in step]

    @property
    def drawn(self) -> list[DrawnSlice]:
        return [prompt for prompt in self.prompts if isinstance(prompt, DrawnSlice)]

    @property
    def slice_count(self) -> int:
        return len({drawn.plane for drawn in self.drawn})

    @property
    def mark_count(self) -> int:
        return sum(isinstance(prompt, Mark) for prompt in self.prompts)

    def confirm(self, step: Sequence[Prompt]) -> None:
        if not any(isinstance(prompt, DrawnSlice) for prompt in step):  # a click neither answers nor skips it
            self._forget_asking([self.question])
        self.steps.append(list(step))
        self.skip()

    def skip(self) -> None:
        """The question is not asked again."""
        self.question, self.unsolved = None, True

    def undo(self) -> list[Prompt]:
        """Forget the last step, and give it. Its slices and the question that followed may be asked for again."""
        if not self.steps:
            return []
        step = self.steps.pop()
        self._forget_asking([self.question, *(prompt.plane for prompt in step if isinstance(prompt, DrawnSlice))])
        self.history = [(count, error) for count, error in self.history if count <= self._count]
        self.errors = []
        self.skip()
        return step

    def ask(self, plane: Plane | None) -> None:
        self.question = plane
        if plane is not None and plane not in self.asked:
            self.asked.append(plane)

    def solved(self, errors: Sequence[ErrorEstimate], choice: Plane | None) -> None:
        """The walker has filled the volume, and chosen the next slice."""
        self.history = [(count, error) for count, error in self.history if count < self._count]
        self.errors, self.unsolved = list(errors), False
        if (overall := ErrorEstimate.mean(errors)).has_evidence:
            self.history.append((self._count, overall.expected))
        self.ask(self.return_to or choice)
        self.return_to = None

    @property
    def _count(self) -> int:
        return self.slice_count + self.mark_count

    def _forget_asking(self, planes: Sequence[Plane | None]) -> None:
        self.asked = [plane for plane in self.asked if plane not in planes]


def box_from_json(sides: Sequence[Sequence[int]] | None) -> Box | None:
    return None if sides is None else tuple(slice(*side) for side in sides)


def box_to_json(box: Box | None) -> list[list[int]] | None:
    return None if box is None else [[side.start, side.stop] for side in box]
