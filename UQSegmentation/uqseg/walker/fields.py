"""The paper's strategies: a plain walker, and fields of where it may be wrong (Kim 2023, eq. 1-6; Top et al. 2011)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage, special

from uqseg.imaging.grid import Box
from uqseg.imaging.resample import bounding_box
from uqseg.walker import box as boxes
from uqseg.walker.edges import edge_weights, typical_steps
from uqseg.walker.inputs import as_tensor
from uqseg.walker.prompts import DrawnSlice, Prompt
from uqseg.walker.seeds import Seeds
from uqseg.walker.solver import BACKGROUND, FOREGROUND, UNKNOWN, solve
from uqseg.walker.workspace import Estimate, Workspace, expected_error

WEIGHTS = {"entropy": 0.80, "boundary": 0.05, "regional": 0.15, "smoothness": 0.0}
REGIONAL_FORMS = ("foreground", "own-label", "other-label")
_BETA, _FLOOR = 3.0, 2e-3
_MEMBERS, _MOST_GROWTHS = 10, 3
_DELTA_WIDTH, _GRADIENT_POWER = 8.0, 0.5


class Walker:
    """The plain walker in one box. Each beta starts from its own answer of the last round."""

    def __init__(self, space: Workspace, box: Box) -> None:
        self.box, self.image, self._space = box, as_tensor(space.image[:, *box]), space
        self.scales = typical_steps(self.image)
        self._answers: dict[float, torch.Tensor] = {}

    def walk(self, seeds: np.ndarray, beta: float = _BETA) -> np.ndarray:
        """A prior holds the walker where nothing is drawn."""
        space, device = self._space, self._space.device
        edges = edge_weights(self.image.to(device), space.spacing_mm.tolist(), beta, scales=self.scales, floor=_FLOOR)
        prior = None if space.prior is None else torch.from_numpy(space.prior[self.box].astype(np.float32)).to(device)
        start, held = self._answers.get(beta, self._answers.get(_BETA)), torch.from_numpy(seeds).to(device)
        self._answers[beta] = solve(edges, held, prior=prior, prior_weight=0.05, start=start, tolerance=0.01)
        return self._answers[beta].cpu().numpy()


Field = Callable[[Walker, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Plain:
    """`field` gives the probability, and where it may be wrong."""

    def __init__(self, space: Workspace, field: Field) -> None:
        self._space, self._field = space, field
        self._walker: Walker | None = None

    def estimate(self, prompts: Sequence[Prompt], seen: Box, wished: Box | None) -> Estimate:
        space = self._space
        has_size = space.prior is not None or any(isinstance(prompt, DrawnSlice) for prompt in prompts)
        box = wished or (boxes.around if has_size else boxes.around_clicks)(seen, space.spacing_mm, space.shape)
        box = boxes.grown(box, seen, space.spacing_mm, space.shape)
        for _ in range(_MOST_GROWTHS + 1):
            if self._walker is None or self._walker.box != box:
                self._walker = Walker(space, box)
            seeds = Seeds.of(prompts, space.structure, box).values
            if not has_size:  # with nothing outside to end at, every walk would end at a click
                is_face = np.pad(np.zeros(np.maximum(np.subtract(seeds.shape, 2), 0), bool), 1, constant_values=True)
                seeds[is_face[*map(slice, seeds.shape)] & (seeds == UNKNOWN)] = BACKGROUND
            probability, gain = self._field(self._walker, seeds)
            found = bounding_box(probability > 0.5)
            reached = seen if found is None else boxes.moved(found, boxes.corner_of(box))
            if box == (box := boxes.grown(box, reached, space.spacing_mm, space.shape)):
                break
        assert self._walker is not None
        gain[seeds != UNKNOWN] = 0
        estimate = Estimate.of_voxels(self._walker.box, probability, gain)
        return replace(estimate, raw_error=expected_error(probability, probability > 0.5))


def weighted_sum(walker: Walker, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probability = walker.walk(seeds)
    fields = energies(walker, seeds, probability)
    return probability, np.sum([weight * fields[name] for name, weight in WEIGHTS.items()], 0)


def ensemble(walker: Walker, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 6. The first member is the segmentation; the others' betas are drawn around its own, by half of it."""
    drawn = np.random.default_rng(0).normal(_BETA, _BETA / 2, 10 * _MEMBERS)
    members = np.stack([walker.walk(seeds, beta) for beta in [_BETA, *drawn[drawn > 0][: _MEMBERS - 1]]])
    field = 0.5 * entropy((members >= 0.5).mean(0)) + 0.25 * members.var(0) + 0.25 * entropy(members.mean(0))
    return members[0], field.astype(np.float32)


def entropy(probability: np.ndarray) -> np.ndarray:
    """Eq. 2, in bits."""
    return (special.entr(probability) + special.entr(1 - probability)) / np.float32(np.log(2))


def energies(
    walker: Walker, seeds: np.ndarray, probability: np.ndarray, form: str = "foreground"
) -> dict[str, np.ndarray]:
    """Eq. 2 to 5. Distances are in voxels, and gradients in the image's typical steps."""
    mask, image = probability >= 0.5, (walker.image / walker.scales[:, None, None, None]).numpy()
    boundary = mask & ~ndimage.binary_erosion(mask, border_value=1)
    distance = ndimage.distance_transform_edt(~boundary) if boundary.any() else np.full(mask.shape, np.inf)
    delta = np.exp(-(distance**2) / (2 * _DELTA_WIDTH)).astype(np.float32)
    slopes = [np.gradient(image, axis=axis) ** 2 for axis in (1, 2, 3) if image.shape[axis] > 1]
    gradient = np.sqrt(np.sum(slopes, 0).mean(0)) if slopes else 0
    return {
        "entropy": entropy(probability),
        "boundary": delta / (1 + gradient**_GRADIENT_POWER),
        "regional": _regional(image, seeds, mask, form),
        "smoothness": ndimage.uniform_filter(delta, 3),
    }


def _regional(image: np.ndarray, seeds: np.ndarray, mask: np.ndarray, form: str) -> np.ndarray:
    """Eq. 4 as printed is "own-label". The paper's text and Table 2 describe "foreground"."""
    log_ratio = np.zeros(mask.shape, np.float32)
    for sign, seed, predicted in ((1, FOREGROUND, mask), (-1, BACKGROUND, ~mask)):
        for channel in image:
            values = channel[seeds == seed] if (seeds == seed).any() else channel[predicted]
            if values.size:
                deviation = values.std() + 1e-3
                log_ratio -= sign * (((channel - values.mean()) / deviation) ** 2 / 2 + np.log(deviation))
    flipped = {"foreground": np.zeros_like(mask), "own-label": ~mask, "other-label": mask}[form]
    return special.expit(np.where(flipped, -log_ratio, log_ratio))
