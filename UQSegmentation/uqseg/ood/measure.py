"""What an out-of-distribution (OOD) measure is."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from uqseg.model.model import Fold

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Measure:
    """`describe` reduces a prepared image to what the measure needs of it.

    `fit` takes the descriptions of good scans, with weights that sum to 1, and gives the state that a reference stores;
    it must hold no image. `score` is positive, and higher for a more unusual scan.
    With `thick_copies`, commissioning also describes each scan as if its slices were thicker.
    """

    title: str
    describe: Callable[[Fold, torch.Tensor], Arrays]
    fit: Callable[[Sequence[Arrays], np.ndarray], Arrays]
    score: Callable[[Fold, Arrays, Arrays], float]
    thick_copies: bool = False


def get_measure(name: str) -> Measure:
    return importlib.import_module(f"uqseg.ood.measures.{name.replace('-', '_')}").MEASURE
