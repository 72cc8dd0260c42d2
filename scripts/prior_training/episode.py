"""A simulated user, who answers the network's own mistakes with slices, clicks and scribbles."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage

from prior_training import shapes
from prior_training.cases import Case, Cases
from prior_training.shapes import Random, smooth_noise, tensor
from uqseg.imaging.resample import bounding_box
from uqseg.walker.plane import Plane
from uqseg.walker.prior.appearance import Appearance
from uqseg.walker.prior.features import Evidence, features


class Episode:
    def __init__(self, cases: Cases, rng: Random) -> None:
        kind = rng.choice(["slices", "clicks", "both", "start"], p=[0.44, 0.41, 0.07, 0.08])
        self._rng, self.case = rng, cases.draw(rng, for_clicks=kind == "clicks")
        self._appearance = Appearance(self.case.image, self.case.spacing_mm)
        self._click_share = {"slices": 0, "clicks": 1, "both": 0.5, "start": 0.3}[kind]
        self.prompts_left = {"slices": 6, "clicks": 4, "both": 6, "start": 4}[kind]
        self.known, self.kind = np.zeros(self.case.truth.shape, bool), str(kind)
        self._marks: dict[bool, list[np.ndarray]] = {side: [np.zeros((0, 3), int)] for side in (True, False)}
        self._start = flawed(self.case, rng) if kind == "start" else None
        inside = self.case.truth > 0.5
        if kind == "start" and rng.random() < 0.7:
            return
        if rng.random() < self._click_share:
            self._mark(inside, is_inside=True)
        else:
            axis = int(rng.choice(3, p=[0.7, 0.15, 0.15]))
            self._draw(Plane(axis, int(rng.choice(np.nonzero(inside)[axis]))))

    def features(self) -> torch.Tensor:
        inside, outside = (np.concatenate(self._marks[side]) for side in (True, False))
        evidence = Evidence(self.known, self.known * self.case.truth, inside, outside, self._start)
        return features(self._appearance, evidence, self.case.spacing_mm)

    def answer(self, probability: np.ndarray) -> None:
        rng, truth = self._rng, self.case.truth
        self.prompts_left -= 1
        probability = np.where(self.known, truth, probability)
        if rng.random() < self._click_share:
            missed, extra = (truth > 0.5) & (probability <= 0.5), (truth <= 0.5) & (probability > 0.5)
            is_inside = bool(missed.sum() * rng.uniform(0.5, 2) > extra.sum())
            if (wrong := missed if is_inside else extra).any():
                self._mark(wrong, is_inside=is_inside)
            return
        doubt = probability * (1 - probability) * ~self.known
        for _ in range(int(rng.integers(2, 9)) if self.prompts_left == 1 and rng.random() < 0.4 else 1):
            self._draw(_doubtful_plane(doubt * ~self.known, self.case.spacing_mm, rng))

    def _draw(self, plane: Plane) -> None:
        voxels, inside = plane.voxels(self.known.shape)
        self.known[*voxels[:, inside]] = True

    def _mark(self, region: np.ndarray, *, is_inside: bool) -> None:
        rng, box = self._rng, bounding_box(region)
        assert box is not None
        depth = ndimage.distance_transform_edt(np.pad(region[box], 1), self.case.spacing_mm)[1:-1, 1:-1, 1:-1]
        deep = np.argwhere(depth >= depth.max() * (1 if rng.random() < 0.55 else rng.uniform(0.3, 1)))
        voxels = (rng.choice(deep) + [side.start for side in box])[None]
        if rng.random() < 0.12:
            direction = rng.normal(size=3) * (np.arange(3) != rng.integers(3))
            steps = (
                np.arange(-(reach := int(rng.integers(2, 12))), reach)[:, None] * direction / np.abs(direction).max()
            )
            voxels = (voxels + steps.round().astype(int)).clip(0, np.array(region.shape) - 1)
            voxels = voxels[(self.case.truth[*voxels.T] > 0.5) == is_inside]
        self._marks[is_inside].append(voxels)


def _doubtful_plane(doubt: np.ndarray, spacing_mm: np.ndarray, rng: Random) -> Plane:
    sums = [doubt.sum(tuple({0, 1, 2} - {axis})) / spacing_mm[axis] + 1e-6 for axis in range(3)]
    sums = [values * rng.uniform(0.7, 1) for values in sums]
    smooth = [ndimage.gaussian_filter1d(values, rng.uniform(0.5, 2.5), mode="constant") for values in sums]
    chances = (np.concatenate(smooth).astype(float) / max(map(np.max, smooth))) ** rng.choice([1, 6, 20, 20])
    every = [Plane(axis, index) for axis, count in enumerate(doubt.shape) for index in range(count)]
    plane = every[rng.choice(len(every), p=chances / chances.sum())]
    if rng.random() < 0.06:
        return Plane.through(plane.point_mm(np.array(doubt.shape) / 2, spacing_mm), rng.normal(size=3), spacing_mm)
    return plane


def flawed(case: Case, rng: Random) -> np.ndarray:
    """As another network, or a hurried person, might have outlined it: with leaks, gaps and a wandering edge."""
    shape = case.truth.shape
    level = tensor(ndimage.gaussian_filter(case.truth, rng.uniform(0.5, 1.5)))
    level = level - rng.uniform(0.3, 0.6) + rng.uniform(0, 0.2) * smooth_noise(rng, shape, 7) * (level > 0.05)
    voxels = np.argwhere(case.truth > 0.5)
    radius, points = np.sqrt(voxels.var(0).sum()) + 1, tensor(np.moveaxis(np.indices(shape), 0, -1))
    for _ in range(rng.integers(0, 3)):
        centre = rng.choice(voxels) + rng.normal(0, 0.35 * radius, 3)
        lump = (shapes.egg(rng, points, centre, radius * rng.uniform(0.4, 1.3)) / 2).clamp(-0.5, 0.5)
        level = torch.maximum(level, lump * rng.uniform(0.2, 1)) if rng.random() < 0.5 else torch.minimum(level, -lump)
    if not (level > 0).any():
        level = tensor(case.truth) - 0.5
    if rng.random() < 0.5:
        return torch.where(level > 0, 1.0, 0.0).numpy()
    return (level * rng.uniform(6, 20)).sigmoid().numpy()
