"""A rough look at the whole scan, for a structure not yet met and for parts of one that lie apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqseg.walker.blocks import Blocks
from uqseg.walker.box import corner_of, shape_of
from uqseg.walker.inputs import as_tensor
from uqseg.walker.prompts import DrawnSlice
from uqseg.walker.workspace import Estimate

_BLOCKS, _BINS = 250_000, 32
_CHANCE_OF_ANOTHER_PART = 0.15


class Scout:
    """Its answers are profiles: for each axis, the share of the structure that each slice is expected to show."""

    def __init__(self, image: np.ndarray, spacing_mm: np.ndarray) -> None:
        self._blocks = Blocks.within(_BLOCKS, image.shape[1:], spacing_mm)
        self._spacing_mm = spacing_mm * self._blocks.factors
        smooth = ndimage.gaussian_filter(as_tensor(self._blocks.means(image[:2])).numpy(), (0, 0.7, 0.7, 0.7))
        bins = (as_tensor(smooth).numpy() * (_BINS - 1)).round().astype(np.intp)
        self._looks = np.ravel_multi_index(tuple(bins), (_BINS,) * len(bins))
        self._table_shape = (_BINS,) * len(bins)
        self._middles = [
            np.minimum(np.arange(0, n, factor) + factor // 2, n - 1)
            for n, factor in zip(self._blocks.shape, self._blocks.factors, strict=True)
        ]

    def unmet(self, slices: Sequence[DrawnSlice]) -> list[np.ndarray]:
        """Far from the slices that did not show it, and most of all in what looks like nothing on them."""
        seen = self._seen(slices)
        everywhere, on_slices = self._counts(np.ones_like(seen)), self._counts(seen)
        novelty = (1 - on_slices / max(seen.mean(), 1e-9) / (everywhere + 1e-9)).clip(0.02) ** 2
        chance = (novelty / np.sqrt(everywhere + 30)).take(self._looks)
        chance *= np.einsum("i,j,k", *(np.hanning(n + 2)[1:-1] + 0.3 for n in seen.shape))
        if seen.any():
            chance *= np.tanh(ndimage.distance_transform_edt(~seen, self._spacing_mm) / 20) + 1e-3
        return self._profiles(chance / chance.sum())

    def other_parts(self, slices: Sequence[DrawnSlice], estimate: Estimate) -> list[np.ndarray]:
        """In what looks like the structure, if the slices have shown next to nothing else that does."""
        local = [middles - start for middles, start in zip(self._middles, corner_of(estimate.box), strict=True)]
        within = [(at >= 0) & (at < n) for at, n in zip(local, shape_of(estimate.box), strict=True)]
        inside = np.zeros(self._looks.shape, bool)
        inside[np.ix_(*within)] = estimate.mask[np.ix_(*(at[ok] for at, ok in zip(local, within, strict=True)))]
        seen, apart = self._seen(slices), ~ndimage.maximum_filter(inside, 5)
        ours, others = self._counts(inside & seen), self._counts(apart & seen)
        alike = ((ours / (ours + 10 * others + 0.3)).take(self._looks) > 0.5) & apart & ~seen
        if alike.any():  # what one slice has crossed is known not to belong
            pieces = ndimage.label(alike)[0]
            alike &= ~np.isin(pieces, pieces[ndimage.binary_dilation(seen)])
        return self._profiles(alike * (_CHANCE_OF_ANOTHER_PART / max(alike.sum(), inside.sum(), 1)))

    def _seen(self, slices: Sequence[DrawnSlice]) -> np.ndarray:
        seen = np.zeros(self._looks.shape, bool)
        for plane in (drawn.plane for drawn in slices):
            across = np.meshgrid(*(at for axis, at in enumerate(self._middles) if axis != plane.axis), indexing="ij")
            voxels = plane.voxels_at(np.stack(across, -1).reshape(-1, 2))
            seen[*(voxels[((voxels >= 0) & (voxels < self._blocks.shape)).all(1)] // self._blocks.factors).T] = True
        return seen

    def _counts(self, where: np.ndarray) -> np.ndarray:
        counts = np.bincount(self._looks[where], minlength=np.prod(self._table_shape)).reshape(self._table_shape)
        return ndimage.gaussian_filter(counts.astype(float), 1, mode="nearest")

    def _profiles(self, chance: np.ndarray) -> list[np.ndarray]:
        profiles = []
        for axis, (n, factor) in enumerate(zip(self._blocks.shape, self._blocks.factors, strict=True)):
            sums = chance.sum(tuple({0, 1, 2} - {axis})) / factor
            profiles.append(np.interp(np.arange(n), self._middles[axis], sums))
        return profiles
