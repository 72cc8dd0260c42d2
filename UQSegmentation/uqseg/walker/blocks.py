"""A coarse grid, each of whose voxels is a block of the image's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from uqseg.imaging.grid import Box
from uqseg.walker.linear import interpolated


@dataclass(frozen=True)
class Blocks:
    """`shape` is the fine one, and `factors` a block's. The last block on an axis may be short."""

    shape: tuple[int, ...]
    factors: tuple[int, ...]

    @classmethod
    def within(cls, most: int, shape: Sequence[int], spacing_mm: np.ndarray) -> Blocks:
        """The finest grid of at most so many blocks, which are as near to cubes as they can be."""
        side_mm = spacing_mm.min()
        while True:
            factors = np.clip(np.round(side_mm / spacing_mm), 1, shape).astype(int)
            if np.prod(-(-np.array(shape) // factors)) <= most:
                return cls(tuple(shape), tuple(factors.tolist()))
            side_mm *= 1.03

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over the last three axes, in float32."""
        for axis, factor in zip((-3, -2, -1), self.factors, strict=True):
            values = np.moveaxis(values, axis, 0)
            total: np.ndarray = values[::factor].astype(
                np.uint8 if values.dtype == bool and 1 < factor < 256 else np.float32
            )
            for offset in range(1, factor):
                part = values[offset::factor]
                total[: len(part)] += part
            values = np.moveaxis(total, 0, axis)
        return values

    def means(self, values: np.ndarray) -> np.ndarray:
        sizes = (
            np.diff(np.r_[0:n:factor, n]).astype(np.float32) for n, factor in zip(self.shape, self.factors, strict=True)
        )
        return self.sums(values) / np.einsum("i,j,k", *sizes)

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """On the fine grid, interpolated."""
        if max(self.factors) == 1:
            return values.astype(np.float32, order="C")
        positions = [(torch.arange(n) + 0.5) / factor - 0.5 for n, factor in zip(self.shape, self.factors, strict=True)]
        return interpolated(torch.from_numpy(np.ascontiguousarray(values, np.float32)), positions).numpy()

    def repeated(self, values: np.ndarray) -> np.ndarray:
        """On the fine grid, each voxel with its block's value."""
        for axis in (2, 1, 0):
            values = values.take(np.arange(self.shape[axis]) // self.factors[axis], axis)
        return values

    def fine_box(self, box: Box) -> Box:
        sides = zip(box, self.factors, self.shape, strict=True)
        return tuple(slice(side.start * factor, min(side.stop * factor, n)) for side, factor, n in sides)
