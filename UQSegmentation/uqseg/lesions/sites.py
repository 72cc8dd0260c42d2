"""Which organ a lesion lies in, and on which side of the patient."""

from __future__ import annotations

import collections
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uqseg.imaging.anatomy import SPINE, Structure, names_a_lesion, structure_named
from uqseg.imaging.fit import on_grid
from uqseg.imaging.grid import Grid
from uqseg.imaging.segmentation import Segmentation
from uqseg.imaging.volume import Volume
from uqseg.lesions.neighbourhood import Neighbourhood

_MIDLINE_MM, _SPINE_WITHIN_MM = 10.0, 30.0
_SAMPLES = 500_000


class Site(NamedTuple):
    organ: str | None
    site: str | None
    side: str | None


@dataclass(frozen=True, eq=False)
class OrganMap:
    """On a result's grid, with each label's name as it was given."""

    volume: Volume
    names: Mapping[int, str]

    def site_of(self, voxels: np.ndarray) -> Site:
        """The organ that has half of it. Many maps leave a hole for a tumour, which then goes by what surrounds it."""
        array, grid = self.volume.array, self.volume.grid
        labels = array[*voxels.T]
        found = self._most_of(labels)
        if found is None and np.count_nonzero(labels) < len(labels) / 2:
            around = Neighbourhood.of(voxels, grid, grid.spacing_mm.min())
            found = self._most_of(array[around.box][around.shell])
        side = found.side if found and found.side else self._side_at(grid.to_lps(voxels.mean(0)))
        return Site(found.organ, found.site, side) if found else Site(None, None, side)

    def _most_of(self, labels: np.ndarray) -> Structure | None:
        """Of the organ that has half of these voxels, the part that has most."""
        parts = {
            structure_named(self.names[label]): count
            for label, count in enumerate(np.bincount(labels).tolist())
            if count and label in self.names
        }
        organs = collections.Counter[str]()
        for part, count in parts.items():
            organs[part.organ] += count
        inside = [part for part in parts if 2 * organs[part.organ] >= len(labels)]
        return max(inside, key=parts.__getitem__, default=None)

    def _side_at(self, point_lps: np.ndarray) -> str | None:
        """By the spine at that height, or else by paired organs. A scanner's origin need not lie in the midline."""
        spine, paired_middle_mm = self._landmarks
        if len(spine):
            heights = np.abs(spine[:, 2] - point_lps[2])
            middle_mm = spine[heights <= heights.min() + _SPINE_WITHIN_MM, 0].mean()
        elif paired_middle_mm is None:
            return None
        else:
            middle_mm = paired_middle_mm
        left_mm = point_lps[0] - middle_mm
        return "midline" if abs(left_mm) < _MIDLINE_MM else "left" if left_mm > 0 else "right"

    @functools.cached_property
    def _landmarks(self) -> tuple[np.ndarray, float | None]:
        """Points of the spine, and the place midway between left and right organs."""
        grid = self.volume.grid
        step = max(1, round((grid.size / _SAMPLES) ** (1 / 3)))
        voxels = step * np.argwhere(self.volume.array[::step, ::step, ::step])
        labels, points = self.volume.array[*voxels.T], grid.to_lps(voxels)
        structures = {label: structure_named(name) for label, name in self.names.items()}

        def points_of(organs: tuple[str, ...], side: str | None = None) -> np.ndarray:
            return points[np.isin(labels, [n for n, s in structures.items() if s.organ in organs and s.side == side])]

        pairs = [
            [points_of((organ,), side) for side in ("left", "right")]
            for organ in {s.organ for s in structures.values() if s.side}
        ]
        middles = [(left[:, 0].mean() + right[:, 0].mean()) / 2 for left, right in pairs if len(left) and len(right)]
        return points_of(SPINE), float(np.median(middles)) if middles else None


def organs_in(given: Segmentation, grid: Grid, only_name: str | None = None) -> OrganMap | None:
    """Where two overlap, the later stands. `only_name` is for a lone segment that has none."""
    names, labels = dict[int, str](), np.zeros(grid.shape, np.uint16)
    is_alone = sum(len(layer.names) for layer in given.layers) == 1
    for layer in given.layers:
        numbers = np.zeros(2**16, np.uint16)
        for label, name in layer.names.items():
            name = name or (only_name if is_alone else None) or f"label {label}"
            if not names_a_lesion(name) and structure_named(name).organ != "body":
                numbers[label] = number = max(names) + 1 if label in names else label
                names[number] = name
        if numbers.any():
            values = numbers[on_grid(layer.volume, grid)]
            np.copyto(labels, values, where=values > 0)
    return OrganMap(Volume(labels.astype(np.min_scalar_type(max(names))), grid), names) if names else None
