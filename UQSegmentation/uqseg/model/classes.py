"""The model's classes, and how its logits become labels and a probability of lesion."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from uqseg.model.nnunet.dataset import Dataset


@dataclass(frozen=True)
class Classes:
    """Logits are (..., heads, z, y, x). Plain labels compete; regions are painted over each other in order."""

    head_labels: tuple[int, ...]
    has_regions: bool
    lesion_labels: frozenset[int]
    lesion_classes: tuple[frozenset[int], ...]

    @classmethod
    def of(cls, dataset: Dataset, lesion_labels: tuple[int, ...]) -> Classes:
        """Each lesion label is a class of its own, unless the dataset names several as parts of one lesion."""
        classes = [frozenset([label]) for label in sorted(lesion_labels)]
        for parts in map(frozenset, dataset.members.values()):
            if parts <= set(lesion_labels):
                whole = parts.union(*(each for each in classes if each & parts))
                classes = [*(each for each in classes if not each & parts), whole]
        return cls(dataset.head_labels, dataset.has_regions, frozenset(lesion_labels), tuple(classes))

    @property
    def count(self) -> int:
        """How many answers a voxel can get, background included."""
        return len({0, *self.head_labels})

    @property
    def label_type(self) -> np.dtype:
        return np.min_scalar_type(max(self.head_labels))

    def probabilities(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.sigmoid() if self.has_regions else logits.softmax(-4)

    def logits(self, probabilities: torch.Tensor) -> torch.Tensor:
        """The reverse, as far as labels and log-odds can tell."""
        return probabilities.logit(1e-7) if self.has_regions else probabilities.clamp(min=1e-30).log_()

    def is_lesion(self, labels: np.ndarray) -> np.ndarray:
        return _has_any(labels, self.lesion_labels)

    def lesion_masks(self, labels: np.ndarray) -> Iterator[np.ndarray]:
        """One for each class of lesion."""
        return (_has_any(labels, each) for each in self.lesion_classes)

    def labels(self, logits: torch.Tensor) -> torch.Tensor:
        heads = logits.unbind(-4)
        labels = torch.zeros_like(heads[0], dtype=torch.int16)
        best = heads[0]
        for label, head in zip(self.head_labels, heads, strict=True):
            if self.has_regions:
                labels.masked_fill_(head > 0, label)
            elif label:  # a running maximum is several times faster than argmax across so few channels
                labels.masked_fill_(head > best, label)
                best = torch.maximum(best, head)
        return labels

    def foreground_log_odds(self, logits: torch.Tensor) -> torch.Tensor:
        """The strongest class against the background."""
        return logits.amax(-4) if self.has_regions else logits[..., 1:, :, :, :].amax(-4) - logits.select(-4, 0)

    def lesion_log_odds(self, logits: torch.Tensor) -> torch.Tensor:
        """The logit of "this voxel has one of the lesion labels"."""
        heads = list(zip(self.head_labels, logits.unbind(-4), strict=True))
        if not self.has_regions:
            inside = functools.reduce(torch.logaddexp, (h for label, h in heads if label in self.lesion_labels))
            outside = functools.reduce(torch.logaddexp, (h for label, h in heads if label not in self.lesion_labels))
            return inside - outside
        # Regions are nested, not independent: "or" is a maximum and "and not" a minimum, so the sign is the mask.
        odds = torch.full_like(heads[0][1], -torch.inf)
        for label, head in heads:
            odds = torch.maximum(odds, head) if label in self.lesion_labels else torch.minimum(odds, -head)
        return odds


def _has_any(labels: np.ndarray, wanted: frozenset[int]) -> np.ndarray:
    return functools.reduce(np.logical_or, (labels == label for label in wanted))
