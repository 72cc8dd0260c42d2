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


def network_input(scan: Scan, model: Model, options: Options, progress: Progress = silent) -> Prepared:
    prepared = prepare(scan, model)
    if model.previous is None:
        return prepared
    before = network_input(scan, model.previous, options, progress)
    labels = predict(model.previous, before, options, lambda _, done: progress("First stage", done)).labels
    marks = _one_hot(Volume(labels, scan.grid), model.dataset.foreground_labels, prepared.placement)
    return replace(prepared, image=torch.cat([prepared.image, marks]))


def _one_hot(labels: Volume, wanted: tuple[int, ...], placement: Placement) -> torch.Tensor:
    """On the network's grid. As in nnU-Net, each label is interpolated on its own, and the strongest wins."""
    window, interpolation = (
        placement.window(resample(labels, placement.upright, order=0)),
        placement.plans.label_interpolation,
    )
    resize = Resize(window.shape, placement.grid.shape, interpolation.orders(placement.separate_axis(interpolation)))
    shares = np.empty((len(wanted), *placement.grid.shape), np.float32)
    for out, label in zip(shares, wanted, strict=True):
        resize.into(out, window == label, lambda part: part.astype(np.float32, order="C"))
    marks = torch.from_numpy(shares)
    best, winner = marks.max(0)
    is_marked = best > 1 - marks.sum(0)
    for at, mark in enumerate(marks):
        mark.copy_(is_marked & (winner == at))
    return marks
