"""What each member made of the voxels that are in doubt. A member is one fold under one mirror."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from uqseg.model.tiles import Tile

_SETTLED_LOG_ODDS = 2.0
_LEAST_WEIGHT = 0.01
_STEPS_A_UNIT = 8


@dataclass(frozen=True, eq=False)
class Members:
    """Each member's blended log-odds of lesion less the mean of all, at `places`: sorted flat indices into `shape`.

    A tile adds nothing where all its members are settled on one side, so memory grows with the outlines.
    """

    shape: tuple[int, ...]
    places: np.ndarray
    steps: np.ndarray

    def find(self, voxels: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        wanted = np.ravel_multi_index(tuple(voxels.T), self.shape, mode="clip")
        rows = np.searchsorted(self.places, wanted)
        is_kept = rows < len(self.places)
        is_kept[is_kept] = self.places[rows[is_kept]] == wanted[is_kept]
        steps = np.zeros((len(voxels), self.steps.shape[1]), np.int8)
        steps[is_kept] = self.steps[rows[is_kept]]
        return steps > -_STEPS_A_UNIT * log_odds[:, None]


@dataclass(frozen=True, eq=False)
class TileMembers:
    """One tile's share of `Members`."""

    places: torch.Tensor
    deviations: torch.Tensor

    @classmethod
    def of(cls, tile: Tile, log_odds: torch.Tensor, shape: Sequence[int]) -> TileMembers:
        """`log_odds` is (members, *patch)."""
        inner, weights = log_odds[:, *tile.inner], tile.weights(log_odds.device)
        is_open = (inner.amax(0) > -_SETTLED_LOG_ODDS) & (inner.amin(0) < _SETTLED_LOG_ODDS) & (weights > _LEAST_WEIGHT)
        z, y, x = is_open.nonzero(as_tuple=True)
        values = inner[:, z, y, x].float().T
        deviations = (values - values.mean(1, keepdim=True)) * weights[z, y, x][:, None]
        z, y, x = (index + side.start for index, side in zip((z, y, x), tile.box, strict=True))
        return cls(((z * shape[1] + y) * shape[2] + x).cpu(), deviations.half().cpu())


class MemberBlend:
    """Adds up the tiles' shares, which arrive in order along the first axis."""

    def __init__(self, shape: tuple[int, ...], count: int) -> None:
        self._shape = shape
        self._open = [TileMembers(torch.zeros(0, dtype=torch.int64), torch.zeros((0, count), dtype=torch.float16))]
        self._done: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, share: TileMembers) -> None:
        self._open.append(share)

    def close(self, slices: int) -> None:
        """No further tile touches the first so many slices."""
        places, rows = torch.cat([share.places for share in self._open]).unique(return_inverse=True)
        deviations = torch.cat([share.deviations for share in self._open])
        sums = deviations.new_zeros((len(places), deviations.shape[1])).index_add_(0, rows, deviations)
        count = int(torch.searchsorted(places, slices * math.prod(self._shape[1:])))
        steps = (sums[:count] * _STEPS_A_UNIT).round_().clamp_(-127, 127).to(torch.int8)
        self._done.append((places[:count].numpy(), steps.numpy()))
        self._open = [TileMembers(places[count:], sums[count:])]

    @property
    def members(self) -> Members:
        places, steps = map(np.concatenate, zip(*self._done, strict=True))
        return Members(self._shape, places, steps)
