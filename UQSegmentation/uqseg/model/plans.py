"""How a scan is prepared for a network, and cut into patches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Interpolation:
    """Spline orders. The coarse axis of a very anisotropic scan gets `order_z`."""

    order: int
    order_z: int
    force_separate_z: bool | None
    anisotropy: float

    def separate_axis(self, spacing_from: np.ndarray, spacing_to: np.ndarray) -> int | None:
        if self.force_separate_z is False:
            return None
        for spacing in (spacing_from, spacing_to):
            if self.force_separate_z or spacing.max() / spacing.min() > self.anisotropy:
                coarsest = np.flatnonzero(spacing == spacing.max())
                return int(coarsest[0]) if len(coarsest) == 1 else None
        return None

    def orders(self, separate_axis: int | None) -> list[int]:
        return [self.order_z if axis == separate_axis else self.order for axis in range(3)]


@dataclass(frozen=True)
class ChannelPlan:
    scheme: str
    use_mask: bool
    foreground: dict[str, float]


@dataclass(frozen=True)
class Plans:
    """Axes are the network's, after `transpose`. A 2d network has `rank` 2, a patch one slice deep and two spacings."""

    rank: int
    patch: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    training_spacing_mm: tuple[float, ...]
    training_extent_mm: tuple[float, ...] | None
    transpose: tuple[int, ...]
    channels: tuple[ChannelPlan, ...]
    image_interpolation: Interpolation
    logit_interpolation: Interpolation
    label_interpolation: Interpolation
    keeps_voxels: bool  # true for a model that takes each scan at its own spacing
    reader_orientation: str | None
    are_files_axial: bool  # false where the training files' spacing or shape hints at another axis order
