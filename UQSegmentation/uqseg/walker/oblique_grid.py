"""A flat grid in an oblique plane. Painting on the scan's own grid at an angle would leave stripes."""

from __future__ import annotations

import numpy as np

from uqseg.imaging.grid import Grid
from uqseg.walker.plane import Plane


class ObliqueGrid:
    """One layer of square pixels, fine enough that each of the plane's voxels has a pixel of its own."""

    def __init__(self, scan: Grid, plane: Plane) -> None:
        self._shape = tuple(np.delete(scan.shape, plane.axis).tolist())
        origin, *ends = (
            scan.to_lps(plane.point_mm(step, np.ones(3)))
            for step in (np.zeros(3), *np.delete(np.eye(3), plane.axis, 0))
        )
        steps = np.array(ends) - origin
        basis = np.linalg.qr(steps.T)[0]
        self._to_pixels = steps @ basis
        pixel_mm = np.linalg.svd(self._to_pixels, compute_uv=False).min() / 1.5
        self._to_pixels /= pixel_mm
        corners = np.array([(u, v) for u in (0, self._shape[0] - 1) for v in (0, self._shape[1] - 1)]) @ self._to_pixels
        self._first = np.floor(corners.min(0)) - 1
        size = (np.ceil(corners.max(0)) + 2 - self._first).astype(int).tolist()
        direction = np.column_stack([np.cross(*basis.T[::-1]), basis])
        spacing = np.array([scan.spacing_mm.min(), pixel_mm, pixel_mm])
        self.grid = Grid((1, *size), spacing, direction, origin + basis @ self._first * pixel_mm)

    def draw(self, labels: np.ndarray) -> np.ndarray:
        """What lies on the plane, as an array on `grid`. `read` gives it back exactly."""
        pixels = np.moveaxis(np.indices(self.grid.shape[1:]), 0, -1) + self._first
        nearest = (pixels @ np.linalg.inv(self._to_pixels)).round().astype(int)
        inside = ((nearest >= 0) & (nearest < self._shape)).all(-1)
        return (inside * labels[*np.moveaxis(nearest * inside[..., None], -1, 0)])[None]

    def read(self, painted: np.ndarray) -> np.ndarray:
        pixels = (np.moveaxis(np.indices(self._shape), 0, -1) @ self._to_pixels - self._first).round().astype(int)
        return painted[0, *np.moveaxis(pixels, -1, 0)]
