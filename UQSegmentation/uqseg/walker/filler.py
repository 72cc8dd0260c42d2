"""One round of the loop: from the prompts to every structure's outline and error, and the slices worth drawing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from uqseg.errors import InputError
from uqseg.imaging.grid import Box
from uqseg.imaging.resample import bounding_box
from uqseg.model.cpu.threads import one_thread
from uqseg.walker import STRATEGIES, fields
from uqseg.walker.box import box_of, shape_of, union
from uqseg.walker.calibrated import calibrated
from uqseg.walker.choice import ranked_slices, slice_gains
from uqseg.walker.competition import compete
from uqseg.walker.error_estimate import ErrorEstimate
from uqseg.walker.foresight import shortlist
from uqseg.walker.guided import Guided
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice, Prompt
from uqseg.walker.scout import Scout
from uqseg.walker.seeds import Seeds
from uqseg.walker.solver import FOREGROUND
from uqseg.walker.workspace import Estimate, Strategy, Workspace

_MAKERS: list[Callable[[Workspace], Strategy]] = [
    Guided,
    functools.partial(fields.Plain, field=fields.weighted_sum),
    functools.partial(fields.Plain, field=fields.ensemble),
]


class Filler:
    def __init__(
        self,
        image: np.ndarray,
        spacing_mm: np.ndarray,
        priors: Sequence[np.ndarray | None],
        prior_uncertainty: np.ndarray | None,
        strategy: str,
        device: torch.device,
    ) -> None:
        if strategy not in STRATEGIES:
            raise InputError(f"There is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}.")
        self.image, self.spacing_mm, self.is_plain = image, spacing_mm, strategy != "default"
        self.spaces = []
        for structure, prior in enumerate(priors, 1):
            box = None if prior is None else bounding_box(prior if prior.dtype == bool else prior > 0.5)
            self.spaces.append(
                Workspace(image, spacing_mm, device, structure, None if box is None else prior, box, prior_uncertainty)
            )
        self._strategies = list(map(_MAKERS[STRATEGIES.index(strategy)], self.spaces))

    @functools.cached_property
    def scout(self) -> Scout:
        return Scout(self.image, self.spacing_mm)

    @one_thread()
    def fill(self, prompts: Sequence[Prompt], wished: Box | None) -> Filled:
        """It depends on the prompts alone, so undo and reopening give back the same result."""
        if not prompts and all(space.prior is None for space in self.spaces):
            raise InputError("There is nothing to start from; click in the structure, add a slice, or give a prior.")
        found = {
            space.structure: strategy.estimate(prompts, seen, wished)
            for space, strategy in zip(self.spaces, self._strategies, strict=True)
            if (seen := _seen(space, prompts))
        }
        if found:
            return Filled(self, list(prompts), found, *compete(found))
        box = wished or tuple(slice(0, n) for n in self.image.shape[1:])
        nothing = np.zeros(shape_of(box), np.float32)
        return Filled(
            self, list(prompts), {}, Estimate.of_voxels(box, nothing, nothing), np.zeros(nothing.shape, np.uint8)
        )


@dataclass(frozen=True, eq=False)
class Filled:
    """`found` has the structures that something is known of. `estimate` and `labels` are of all together."""

    filler: Filler
    prompts: list[Prompt]
    found: dict[int, Estimate]
    estimate: Estimate
    labels: np.ndarray

    @functools.cached_property
    def errors(self) -> list[ErrorEstimate]:
        errors, slices = [], len({drawn.plane for drawn in self._drawn})
        for space in self.filler.spaces:
            estimate = self.found.get(space.structure)
            if estimate is None or not self.prompts or not estimate.voxel_count:
                errors.append(ErrorEstimate(1.0))
            else:
                errors.append(calibrated(estimate, space, slices, is_plain=self.filler.is_plain))
        return errors

    @functools.cached_property
    def slices(self) -> list[Plane]:
        """Those worth drawing, best first."""
        filler, shape, profiles = self.filler, self.filler.image.shape[1:], []
        for space in filler.spaces:
            if (estimate := self.found.get(space.structure)) is None:
                profiles.append(filler.scout.unmet(self._drawn))
                continue
            profiles.append(slice_gains(estimate, filler.spacing_mm, shape))
            if self._drawn and space.prior is None and not filler.is_plain:
                profiles.append(filler.scout.other_parts(self._drawn, estimate))
        drawn = {drawn.plane for drawn in self._drawn}
        is_all_drawn = any(
            all(Plane(axis, index) in drawn for index in range(side.start, side.stop))
            for axis, side in enumerate(self.estimate.box)
        )
        ranked = [
            (gain, plane)
            for gain, plane in ranked_slices(profiles, filler.spacing_mm)
            if plane not in drawn and (not is_all_drawn if self.is_in_box(plane) else gain > 0)
        ]
        return list(dict.fromkeys([*self._foreseen(ranked), *(plane for _, plane in ranked)]))

    @one_thread()
    def _foreseen(self, ranked: list[tuple[float, Plane]]) -> list[Plane]:
        """The best few, by the doubt that they would leave. None, where something is still to be found."""
        foresights = [estimate.foresee for estimate in self.found.values() if estimate.foresee]
        if not (ranked and self._drawn and len(foresights) == len(self.filler.spaces) and self.is_in_box(ranked[0][1])):
            return []
        planes = shortlist([pair for pair in ranked if self.is_in_box(pair[1])], self.estimate.blocks.factors)
        if len(planes) < 2:
            return planes
        return [planes[at] for at in np.argsort(sum(foresee(planes) for foresee in foresights))]

    def is_in_box(self, plane: Plane) -> bool:
        side = self.estimate.box[plane.axis]
        return side.start <= plane.index < side.stop

    @property
    def _drawn(self) -> list[DrawnSlice]:
        return [prompt for prompt in self.prompts if isinstance(prompt, DrawnSlice)]


def _seen(space: Workspace, prompts: Sequence[Prompt]) -> Box | None:
    """The box of what is known to be inside, if anything still is."""
    parts = [box_of(voxels) for prompt in prompts if len(voxels := prompt.voxels_of(space.structure))]
    if space.prior_box is not None:
        return union([space.prior_box, *parts])
    if parts and (Seeds.of(prompts, space.structure, box := union(parts)).values == FOREGROUND).any():
        return box
    return None
