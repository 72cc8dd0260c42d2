"""The network's answer for one box of the image."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from uqseg.imaging.grid import Box
from uqseg.walker.blocks import Blocks
from uqseg.walker.inputs import as_tensor
from uqseg.walker.prior.appearance import Appearance
from uqseg.walker.prior.features import Evidence, features
from uqseg.walker.prior.network import trained_network
from uqseg.walker.seeds import Seeds
from uqseg.walker.solver import FOREGROUND, UNKNOWN
from uqseg.walker.workspace import Workspace


class Window:
    """Its arrays are on the coarse grid of `blocks`. `start` is the prior there, if there is one."""

    def __init__(self, space: Workspace, box: Box, blocks: Blocks) -> None:
        self.box, self.blocks, self.spacing_mm = box, blocks, space.spacing_mm * blocks.factors
        self.start = None if space.prior is None else blocks.means(space.prior[box])
        self._device = space.device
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
        """With `mirrored`, the mean of the answers for the window and for its mirror image, each on a thread."""
        maps = features(self._appearance, evidence.transposed(self._axes), self.spacing_mm[self._axes])
        maps, network = maps.to(self._device), trained_network(self._device)

        def answer(flips: list[int]) -> torch.Tensor:
            return network(maps.flip(flips)[None])[0].flip(flips).sigmoid()

        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(answer, [-3, -2, -1]) if mirrored else None
            mean = answer([]) if other is None else (answer([]) + other.result()) / 2
        return mean.cpu().numpy().transpose(np.argsort(self._axes))
