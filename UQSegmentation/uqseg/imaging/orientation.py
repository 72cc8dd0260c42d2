"""Turn an array to a stated anatomical order, without copying or interpolating it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.grid import Grid

_LETTERS = "LPSRAI"
_TOWARDS = dict(zip(_LETTERS, np.vstack([np.eye(3), -np.eye(3)]), strict=True))


def check_orientation(code: str) -> str:
    """A code names where a file's i, j and k axes point, as ITK's and nibabel's do."""
    if len(code) != 3 or {_LETTERS.find(letter) % 3 for letter in code if letter in _LETTERS} != {0, 1, 2}:
        raise InputError(f"The orientation {code!r} must be one each of L/R, P/A and S/I, such as LPS or RAS.")
    return code


@dataclass(frozen=True)
class AxisOrder:
    """New axis `n` is old axis `axes[n]`, reversed where `steps[n]` is -1."""

    axes: tuple[int, ...]
    steps: tuple[int, ...]

    @classmethod
    def towards(cls, grid: Grid, code: str, transpose: Sequence[int] = (0, 1, 2)) -> AxisOrder:
        """The order nearest to `code`, followed by nnU-Net's `transpose_forward`."""
        return cls._nearest(np.array([_TOWARDS[code[2 - axis]] for axis in transpose]) @ grid.direction)

    @classmethod
    def like(cls, grid: Grid, other: Grid) -> AxisOrder:
        """The order nearest to another grid's."""
        return cls._nearest(other.direction.T @ grid.direction)

    @classmethod
    def _nearest(cls, cosines: np.ndarray) -> AxisOrder:
        axes = max(itertools.permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(1 if cosine > 0 else -1 for cosine in cosines[range(3), axes]))

    def view(self, array: np.ndarray) -> np.ndarray:
        """Writing to the view writes to the array."""
        return array.transpose(self.axes)[tuple(slice(None, None, step) for step in self.steps)]

    def turn(self, grid: Grid) -> Grid:
        axes, first = list(self.axes), np.zeros(3)
        first[axes] = [0 if step > 0 else grid.shape[axis] - 1 for axis, step in zip(axes, self.steps, strict=True)]
        shape = tuple(grid.shape[axis] for axis in axes)
        return Grid(shape, grid.spacing_mm[axes], grid.direction[:, axes] * self.steps, grid.to_lps(first))
