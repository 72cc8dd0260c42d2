"""The network's answer for one box of the image."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch

from uqseg.imaging.grid import Box
from uqseg.imaging.outline import NO_VOXELS
from uqseg.walker.blocks import Blocks
from uqseg.walker.inputs import as_tensor
from uqseg.walker.prior.appearance import Appearance
from uqseg.walker.prior.features import Evidence, features, squared_distances
from uqseg.walker.prior.network import trained_network
from uqseg.walker.seeds import Seeds
from uqseg.walker.solver import FOREGROUND, UNKNOWN
from uqseg.walker.workspace import Workspace


class Window:
    """Its arrays are on the coarse grid of `blocks`. `start` is the prior there, if there is one."""

    def __init__(self, space: Workspace, box: Box, blocks: Blocks) -> None:
        self.box, self.blocks, self.spacing_mm = box, blocks, space.spacing_mm * blocks.factors
        self.start = None if space.prior is None else blocks.means(space.prior[box])
        self._device, self._network = space.device, trained_network(space.device)
        # The network expects the scan's own slices along the first axis, and they have the odd spacing out.
        oddness = np.abs(np.log(space.spacing_mm / np.median(space.spacing_mm))).round(2)
        self._axes = np.roll(range(3), -int(oddness.argmax()))
        image = as_tensor(blocks.means(space.image[:, *box])).numpy().transpose(0, *(self._axes + 1))
        self._appearance = Appearance(np.ascontiguousarray(image), self.spacing_mm[self._axes])

    def evidence(self, seeds: Seeds) -> Evidence:
        counts, inside = self.blocks.sums(seeds.values != UNKNOWN), self.blocks.sums(seeds.values == FOREGROUND)
        marks, is_inside = seeds.marked // self.blocks.factors, seeds.values[*seeds.marked.T] == FOREGROUND
        np.subtract.at(counts, tuple(marks.T), 1)
        np.subtract.at(inside, tuple(marks[is_inside].T), 1)
        marked_in, marked_out = (np.unique(marks[side], axis=0) for side in (is_inside, ~is_inside))
        return Evidence(counts > 0, inside / counts.clip(1), marked_in, marked_out, self.start)

    def probability(self, evidence: Evidence, *, mirrored: bool) -> np.ndarray:
        """With `mirrored`, the mean of the answers for the window and for its mirror image."""
        if evidence.known.any() or not len(evidence.inside) or not len(evidence.outside):
            maps = self._features(evidence)
            return np.mean(self._side_by_side(lambda: maps, lambda: maps), 0) if mirrored else self._answer(maps, [])
        # With only clicks to go by, one outside on similar tissue could take all away. It holds where it is the nearer.
        of_all, of_inside = self._side_by_side(
            lambda: self._features(evidence), lambda: self._features(replace(evidence, outside=NO_VOXELS))
        )
        inside, outside = (
            squared_distances(marks, of_all.shape, self.spacing_mm) for marks in (evidence.inside, evidence.outside)
        )
        return of_all + outside / (inside + outside + 1e-9) * (of_inside - of_all).clip(0)

    def _features(self, evidence: Evidence) -> torch.Tensor:
        return features(self._appearance, evidence.transposed(self._axes), self.spacing_mm[self._axes])

    def _side_by_side(self, first: Callable[[], torch.Tensor], second: Callable[[], torch.Tensor]) -> list[np.ndarray]:
        """The second is mirrored, and has a thread of its own."""
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(lambda: self._answer(second(), [-3, -2, -1]))
            return [self._answer(first(), []), other.result()]

    def _answer(self, maps: torch.Tensor, flips: list[int]) -> np.ndarray:
        log_odds = self._network(maps.to(self._device).flip(flips)[None])[0].flip(flips)
        return log_odds.sigmoid().cpu().numpy().transpose(np.argsort(self._axes))
