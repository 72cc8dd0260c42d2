"""Where the network's grid lies in a scan, and the way back."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from uqseg.errors import InputError
from uqseg.imaging.grid import Box, Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import bounding_box, resample
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import MAX_VOXELS, Volume
from uqseg.model.plans import Interpolation, Plans
from uqseg.model.resize import Resize


@dataclass(frozen=True, eq=False)
class Placement:
    """Scan grid -> `upright` (the same, unless sheared) -> turned by `order` -> cut to `box` -> resized to `grid`."""

    scan_grid: Grid
    upright: Grid
    order: AxisOrder
    box: Box
    grid: Grid
    plans: Plans

    @classmethod
    def of(cls, scan: Scan, plans: Plans, orientation: str) -> Placement:
        upright = scan.grid.without_shear() if scan.grid.is_sheared else scan.grid
        order = AxisOrder.towards(upright, orientation, plans.transpose)
        box = _box_with_data(scan, upright, order)
        cropped = order.turn(upright).cropped(box)
        ratios = cropped.spacing_mm / _target_spacing(cropped, plans)
        grid = cropped.resized([max(1, round(ratio * n)) for ratio, n in zip(ratios, cropped.shape, strict=True)])
        if grid.size > MAX_VOXELS:
            raise InputError(
                f"At the model's spacing the scan would have {grid.size:,} voxels, and the limit is {MAX_VOXELS:,}; "
                f"check that its spacing ({upright.spacing_mm[::-1].round(3).tolist()} mm) is right, or crop it."
            )
        return cls(scan.grid, upright, order, box, grid, plans)

    @functools.cached_property
    def cropped(self) -> Grid:
        return self.order.turn(self.upright).cropped(self.box)

    def separate_axis(self, interpolation: Interpolation, *, back: bool = False) -> int | None:
        spacings = self.cropped.spacing_mm, _target_spacing(self.cropped, self.plans)
        return interpolation.separate_axis(*(spacings[::-1] if back else spacings))

    @functools.cached_property
    def resize_back(self) -> Resize:
        interpolation = self.plans.logit_interpolation
        orders = interpolation.orders(self.separate_axis(interpolation, back=True))
        return Resize(self.grid.shape, self.cropped.shape, orders)

    def window(self, array: np.ndarray) -> np.ndarray:
        """The part of an array on `upright` that the network sees, in the network's axis order."""
        return self.order.view(array)[self.box]

    def blank(self, dtype: DTypeLike) -> np.ndarray:
        return np.zeros(self.upright.shape, dtype)

    def onto_scan(self, array: np.ndarray) -> np.ndarray:
        """From `upright` to the scan's own grid."""
        return resample(Volume(array, self.upright), self.scan_grid, order=int(array.dtype.kind == "f"))

    def restore(self, array: np.ndarray) -> np.ndarray:
        """A map on the network's grid, as float32 on the scan's."""
        result = self.blank(np.float32)
        self.resize_back.into(self.window(result), array, lambda part: part.astype(np.float32, order="C"))
        return self.onto_scan(result)


def _target_spacing(cropped: Grid, plans: Plans) -> np.ndarray:
    """A 2d network leaves the slices where they are."""
    if plans.keeps_voxels:
        return cropped.spacing_mm
    return np.array([cropped.spacing_mm[0], *plans.spacing_mm][-3:])


def _box_with_data(scan: Scan, upright: Grid, order: AxisOrder) -> Box:
    """nnU-Net's crop to what is not zero in some channel, less what some channel does not cover."""
    whole = tuple(slice(0, n) for n in order.turn(upright).shape)
    if upright is not scan.grid:
        return whole
    if all(channel.grid.matches(upright) for channel in scan.channels):
        mask = functools.reduce(np.logical_or, (channel.array != 0 for channel in scan.channels))
        if scan.examined is not None:
            mask &= scan.examined
    elif scan.examined is not None:
        mask = scan.examined
    else:
        return whole
    return bounding_box(order.view(mask)) or whole
