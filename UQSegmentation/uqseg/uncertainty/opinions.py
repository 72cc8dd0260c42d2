"""Several maps, masks or models as the members of one prediction. Their probabilities are averaged, as in nnU-Net."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch

from uqseg.imaging.grid import Grid
from uqseg.model.classes import Classes
from uqseg.model.predict import Prediction

_SLAB = 16


@dataclass(frozen=True, eq=False)
class FoundBy:
    """Each member's lesion voxels, as sorted flat indices into `shape`."""

    shape: tuple[int, ...]
    places: list[np.ndarray]

    def find(self, voxels: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        wanted = np.ravel_multi_index(tuple(voxels.T), self.shape, mode="clip")
        return np.stack([np.isin(wanted, places) for places in self.places], 1)


@dataclass(eq=False)
class Opinions:
    """Takes one at a time, so that memory does not grow with their number."""

    classes: Classes
    grid: Grid
    count: int = 0
    _sums: torch.Tensor = field(default_factory=lambda: torch.zeros(()))
    _moments: torch.Tensor = field(default_factory=lambda: torch.zeros(()))
    _found: list[np.ndarray] = field(default_factory=list)

    def add(self, probabilities: np.ndarray, members: list[np.ndarray] | None = None) -> None:
        """(heads, z, y, x), which is used up. `members` are the flat indices that each of its own passes found."""
        given = torch.from_numpy(probabilities)
        labels, lesion = self._read(given)
        self._found += members or [np.flatnonzero(self.classes.is_lesion(labels))]
        self._sums, self._moments = given.add_(self._sums), torch.stack([lesion, lesion.square()]).add_(self._moments)
        self.count += 1

    def prediction(self, mirror_std: np.ndarray | None = None, tiles: dict[str, int] | None = None) -> Prediction:
        labels, probability = self._read(self._sums.div_(self.count))
        std = votes = members = None
        if self.count > 1:
            mean, square = self._moments.div_(self.count)
            std = square.sub_(mean.square_()).clamp_(min=0).sqrt_().numpy()
        if len(self._found) > 1:
            members, votes = FoundBy(self.grid.shape, self._found), np.zeros(self.grid.shape, np.float16)
            places, counts = np.unique(np.concatenate(self._found), return_counts=True)
            votes.flat[places] = counts / len(self._found)
        return Prediction(labels, probability.numpy(), tiles, mirror_std, std, votes, members)

    def _read(self, probabilities: torch.Tensor) -> tuple[np.ndarray, torch.Tensor]:
        """The labels, and the probability of lesion."""
        classes = self.classes
        labels, lesion = np.empty(self.grid.shape, classes.label_type), torch.empty(self.grid.shape)
        for first in range(0, len(labels), _SLAB):
            rows = slice(first, first + _SLAB)
            logits = classes.logits(probabilities[:, rows])
            labels[rows], lesion[rows] = classes.labels(logits).numpy(), classes.lesion_log_odds(logits).sigmoid_()
        return labels, lesion
