"""A set of voxels that can be compared, hashed and stored."""

from __future__ import annotations

import base64
import functools
import hashlib
import math
import zlib
from dataclasses import dataclass, field

import numpy as np

from uqseg.imaging.grid import Box, Grid

NO_VOXELS = np.zeros((0, 3), np.intp)


@dataclass(frozen=True)
class Outline:
    """Some voxels of a grid, as one bit for each voxel of the smallest box that holds them.

    Attributes:
        corner: The box's first voxel, as array indices.
        shape: The box's size in voxels.

    Example:
        >>> outline = uqseg.Outline.of(np.array([[4, 5, 6], [4, 5, 8]]))
        >>> len(outline), outline.corner, outline.mask.tolist()
        (2, (4, 5, 6), [[[True, False, True]]])
    """

    corner: tuple[int, ...] = (0, 0, 0)
    shape: tuple[int, ...] = (0, 0, 0)
    _bits: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, voxels: np.ndarray) -> Outline:
        """From array indices, one voxel a row."""
        if not len(voxels):
            return cls()
        corner = voxels.min(0)
        mask = np.zeros(voxels.max(0) - corner + 1, bool)
        mask[*(voxels - corner).T] = True
        return cls(tuple(corner.tolist()), mask.shape, np.packbits(mask).tobytes())

    @classmethod
    def from_json(cls, text: str) -> Outline:
        *numbers, packed = text.split(" ")
        corner, shape = tuple(map(int, numbers[:3])), tuple(map(int, numbers[3:]))
        try:
            bits = zlib.decompress(base64.b64decode(packed))
        except zlib.error as error:
            raise ValueError("an outline cannot be unpacked") from error
        if len(shape) != 3 or min(*corner, *shape) < 0 or len(bits) != math.ceil(math.prod(shape) / 8):
            raise ValueError("an outline does not fit its box")
        return cls(corner, shape, bits)

    def to_json(self) -> str:
        return self._text

    def __len__(self) -> int:
        return len(self.voxels)

    @property
    def box(self) -> Box:
        """Where `mask` lies in the grid's array."""
        return tuple(slice(start, start + size) for start, size in zip(self.corner, self.shape, strict=True))

    @property
    def mask(self) -> np.ndarray:
        """A boolean array of `shape`."""
        bits = np.unpackbits(np.frombuffer(self._bits, np.uint8), count=math.prod(self.shape))
        return bits.view(bool).reshape(self.shape)

    @functools.cached_property
    def voxels(self) -> np.ndarray:
        """Array indices, one voxel a row, in the array's order."""
        voxels = np.argwhere(self.mask) + self.corner
        voxels.flags.writeable = False
        return voxels

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.corner, self.shape)).encode() + self._bits).hexdigest()[:32]

    def holds(self, voxels: np.ndarray) -> np.ndarray:
        """For voxels, one a row: whether each is one of these."""
        local = voxels - self.corner
        held = ((local >= 0) & (local < self.shape)).all(1)
        held[held] = self.mask[*local[held].T]
        return held

    def moved(self, source: Grid, target: Grid) -> Outline:
        """The voxels of `target` that are nearest to these of `source`."""
        if source.matches(target):
            return self
        nearest = target.to_index(source.to_lps(self.voxels)).round().astype(np.intp)
        return Outline.of(nearest[((nearest >= 0) & (nearest < target.shape)).all(1)])

    @functools.cached_property
    def _text(self) -> str:
        packed = base64.b64encode(zlib.compress(self._bits)).decode()
        return " ".join(map(str, (*self.corner, *self.shape, packed)))
