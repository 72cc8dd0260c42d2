"""A network's whole input: the scan, and for a cascade what the stage before made of it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from uqseg.imaging.resample import resample
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.model.model import Model
from uqseg.model.placement import Placement
from uqseg.model.predict import predict
from uqseg.model.prepare import Prepared, prepare
from uqseg.model.resize import Resize
from uqseg.options import Options
from uqseg.progress import Progress, silent

_TIE = np.float32(1e-5)


def network_input(scan: Scan, model: Model, options: Options, progress: Progress = silent) -> Prepared:
    prepared = prepare(scan, model)
    if model.previous is None:
        return prepared
    before = network_input(scan, model.previous, options, progress)
    labels = predict(model.previous, before, options, lambda _, done: progress("First stage", done)).labels
    marks = _one_hot(Volume(labels, scan.grid), model.dataset.foreground_labels, prepared.placement)
    return replace(prepared, image=torch.cat([prepared.image, marks]))


def _one_hot(labels: Volume, wanted: tuple[int, ...], placement: Placement) -> torch.Tensor:
    """As in nnU-Net, each label is interpolated alone, and the strongest, then the nearest, wins."""
    window, shape = placement.window(resample(labels, placement.upright, order=0)), placement.grid.shape
    interpolation = placement.plans.label_interpolation

    def resized(array: np.ndarray, orders: list[int]) -> np.ndarray:
        out = np.empty(shape, np.float32)
        Resize(window.shape, shape, orders).into(out, array, lambda part: part.astype(np.float32, order="C"))
        return out

    nearest, orders = resized(window, [0, 0, 0]), interpolation.orders(placement.separate_axis(interpolation))
    best, winners = np.zeros(shape, np.float32), np.zeros(shape, window.dtype)
    for label in (0, *wanted):
        share = resized(window == label, orders) + _TIE * (nearest == label)
        winners[share > best] = label
        np.maximum(best, share, out=best)
    return torch.from_numpy(np.stack([winners == label for label in wanted])).float()
