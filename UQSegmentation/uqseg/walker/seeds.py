"""The prompts, as one structure's seeds within a box."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uqseg.imaging.grid import Box
from uqseg.imaging.outline import NO_VOXELS
from uqseg.walker.box import corner_of, shape_of
from uqseg.walker.prompts import DrawnSlice, Prompt
from uqseg.walker.solver import BACKGROUND, FOREGROUND


@dataclass(frozen=True, eq=False)
class Seeds:
    """`values` covers the box, as in `solve`. `marked` has those of its voxels that were clicked or scribbled on."""

    values: np.ndarray
    marked: np.ndarray

    @classmethod
    def of(cls, prompts: Sequence[Prompt], structure: int, box: Box) -> Seeds:
        """Where two prompts disagree, the later wins."""
        values, marked, corner = np.zeros(shape_of(box), np.uint8), [NO_VOXELS], corner_of(box)
        for prompt in prompts:
            if isinstance(prompt, DrawnSlice):
                plane = prompt.plane.shifted(corner.tolist())
                part = prompt.labels[tuple(side for axis, side in enumerate(box) if axis != plane.axis)]
                plane.put(values, np.where(part == structure, np.uint8(FOREGROUND), np.uint8(BACKGROUND)))
            else:
                voxels = prompt.voxels - corner
                marked.append(voxels[((voxels >= 0) & (voxels < values.shape)).all(1)])
                values[*marked[-1].T] = FOREGROUND if prompt.structure == structure else BACKGROUND
        return cls(values, np.unique(np.concatenate(marked), axis=0))
