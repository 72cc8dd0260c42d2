"""Turn a scan into the network's input, as nnU-Net's preprocessor does."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from uqseg.imaging.resample import resample
from uqseg.imaging.scan import Scan
from uqseg.model.model import Model
from uqseg.model.normalise import Normalisation, fit_normalisation
from uqseg.model.placement import Placement
from uqseg.model.plans import ChannelPlan, Interpolation
from uqseg.model.resize import Resize

_LINEAR = Interpolation(order=1, order_z=1, force_separate_z=False, anisotropy=0)


@dataclass(frozen=True, eq=False)
class Prepared:
    """`image` is (channels, z, y, x), normalised, on `placement.grid`. `examined` is the scan's."""

    image: torch.Tensor
    placement: Placement
    examined: np.ndarray | None


def prepare(scan: Scan, model: Model) -> Prepared:
    """A channel on a grid of its own goes straight to the network's grid, so a fine CT keeps its detail."""
    plans = replace(model.plans, image_interpolation=_LINEAR) if model.settings.linear else model.plans
    placement = Placement.of(scan, plans, model.orientation)
    image = np.empty((len(scan.channels), *placement.grid.shape), np.float32)
    on_grid = [channel.grid.matches(placement.upright) for channel in scan.channels]
    windows = [placement.window(channel.array) for channel, on in zip(scan.channels, on_grid, strict=True) if on]
    masked = windows and any(plan.use_mask for plan in model.plans.channels)
    mask = _nonzero_mask(windows) if masked else None
    for out, channel, plan, on in zip(image, scan.channels, model.plans.channels, on_grid, strict=True):
        if on:
            _resize_channel(out, *_normalisation(placement.window(channel.array), plan, mask), placement)
        else:
            values = resample(channel, placement.grid, fill=float(channel.array.min()))
            values, normalise = _normalisation(values, plan, _nonzero_mask([values]) if plan.use_mask else None)
            out[:] = normalise(values)
    return Prepared(torch.from_numpy(image), placement, scan.examined)


def _nonzero_mask(arrays: list[np.ndarray]) -> np.ndarray:
    return ndimage.binary_fill_holes(functools.reduce(np.logical_or, (array != 0 for array in arrays)))


def _normalisation(values: np.ndarray, plan: ChannelPlan, mask: np.ndarray | None) -> tuple[np.ndarray, Normalisation]:
    """Values, and what is still to be done to them."""
    if not plan.use_mask or mask is None or not mask.any():
        return values, fit_normalisation(plan.scheme, plan.foreground, values)
    result = fit_normalisation(plan.scheme, plan.foreground, values[mask])(values)
    result[~mask] = 0
    return result, Normalisation()


def _resize_channel(out: np.ndarray, values: np.ndarray, normalise: Normalisation, placement: Placement) -> None:
    interpolation = placement.plans.image_interpolation
    separate = placement.separate_axis(interpolation)
    resize = Resize(values.shape, out.shape, interpolation.orders(separate))
    resize.into(out, values, normalise)
    # A cubic spline overshoots. nnU-Net clips to the input's range, slice by slice where it resized that way.
    across = tuple(axis for axis in range(3) if axis != separate)
    limits = [normalise(extreme(values, across, keepdims=True)) for extreme in (np.min, np.max)]
    if separate is not None:
        nearest = resize.matrices[separate].argmax(1).numpy()
        limits = [limit.take(nearest, separate) for limit in limits]
    np.clip(out, *limits, out=out)
