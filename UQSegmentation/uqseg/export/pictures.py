"""Pictures of a result as RGB arrays, in the radiologist's view: the patient's right on the left."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from uqseg.export.colours import OOD_SHOWN, Colour, colour_at
from uqseg.findings.kinds import MapName
from uqseg.findings.lesion import Region
from uqseg.findings.result import Result
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import sample
from uqseg.imaging.values import ValueRange
from uqseg.imaging.volume import Volume

PET_TOP_SUV = 8
CT_WINDOW_HU = (-160, 240)
_TALLEST_PIXELS, _WIDEST_PIXELS, _CLOSE_UP_PIXELS = 720, 480, 112
_SMALLEST_VIEW_MM = 70
STRIPES = (0.55, 0.35, 0.65)


class Painter:
    def __init__(self, result: Result) -> None:
        self._result, self._grid = result, result.grid
        images = result.study.images
        self._pet = images.get("pet")
        self._anatomy = images.get("ct") or images.get("image")
        self._windows = {}
        for role, volume in images.items():
            values = ValueRange.of(volume.array)
            known = {"ct": CT_WINDOW_HU, "pet": (0, PET_TOP_SUV) if volume.suv_source else (0, 6 * values.level)}
            self._windows[volume] = known.get(role, (values.low, values.high))

    def projection(self) -> np.ndarray:
        """Maximum intensity from the front. What was not examined is striped."""
        result, order = self._result, AxisOrder.towards(self._grid, "LPS")
        size = _projection_size(self._grid)
        picture = np.ones((*size, 3))
        if lead := next((v for v in (self._pet, self._anatomy) if v and v.grid.matches(self._grid)), None):
            brightest = _enlarged(order.view(lead.array).max(1).astype(np.float32), size, 1)
            if lead is self._pet:
                picture *= 1 - self._shade(lead, brightest)[..., None]
            else:  # bone would fill a soft-tissue window
                picture *= np.interp(brightest, (self._windows[lead][0], brightest.max()), (0, 1))[..., None]
        if MapName.EXAMINED in result.maps and result.totals and result.totals.partial:
            unseen = _enlarged(order.view(result.maps[MapName.EXAMINED].array).max(1) == 0, size)
            picture[unseen & (np.indices(unseen.shape).sum(0) % 10 < 2)] = STRIPES
        if result.withheld and MapName.OOD in result.maps:
            distances = order.view(result.maps[MapName.OOD].array)[:, ::2]
            unusual = _enlarged(np.percentile(distances, 90, axis=1), size, 1)
            share = np.interp(unusual, OOD_SHOWN, (0, 0.75))[..., None]
            picture += share * (colour_at(1) - picture)
        return _bytes(picture[::-1])

    def close_up(self, region: Region, colour: Colour) -> np.ndarray:
        """The axial slice through the region's middle, with its outline, on fused PET/CT."""
        points = self._grid.to_lps(region.voxels)
        middle = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
        view_mm = max(_SMALLEST_VIEW_MM, 2.4 * np.abs(points - middle)[:, :2].max())
        down, across = (np.indices((_CLOSE_UP_PIXELS,) * 2).reshape(2, -1) / (_CLOSE_UP_PIXELS - 1) - 0.5) * view_mm
        pixels = middle + np.stack([across, down, np.zeros_like(down)], 1)
        picture = np.zeros((len(pixels), 3))
        if self._anatomy:
            picture += self._shade(self._anatomy, sample(self._anatomy, pixels, fill=-np.inf))[:, None]
        if self._pet:
            uptake = self._shade(self._pet, sample(self._pet, pixels, fill=0))[:, None]
            picture = 0.55 * picture + np.clip(uptake * (1.6, 0.45, 1.9), 0, 1) * (0.6 if self._anatomy else 1)
        nearest = self._grid.to_index(pixels).round().astype(int)
        inside = region.outline.holds(nearest).reshape(_CLOSE_UP_PIXELS, -1)
        picture[(ndimage.binary_dilation(inside, iterations=2) & ~inside).ravel()] = colour
        return _bytes(picture.reshape(*inside.shape, 3))

    def _shade(self, volume: Volume, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self._windows[volume], (0, 1))


def with_lesions(projection: np.ndarray, grid: Grid, lesions: Sequence[tuple[Region, Colour]]) -> np.ndarray:
    """Later lesions lie on top."""
    turned = AxisOrder.towards(grid, "LPS").turn(grid)
    numbers = np.zeros(turned.shape[::2], np.int32)
    for number, (lesion, _) in enumerate(lesions, 1):
        numbers[*turned.to_index(grid.to_lps(lesion.voxels)).round().astype(int).T[::2]] = number
    numbers = _enlarged(numbers, projection.shape[:2])[::-1]
    colours = _bytes(np.array([(0, 0, 0), *(colour for _, colour in lesions)]))
    covered = ndimage.binary_dilation(numbers > 0)
    return np.where(covered[..., None], colours[numbers], projection)


def _projection_size(grid: Grid) -> list[int]:
    turned = AxisOrder.towards(grid, "LPS").turn(grid)
    height_mm, _, width_mm = turned.shape * turned.spacing_mm
    pixel_mm = max(height_mm / _TALLEST_PIXELS, width_mm / _WIDEST_PIXELS)
    return [max(1, round(side_mm / pixel_mm)) for side_mm in (height_mm, width_mm)]


def _enlarged(flat: np.ndarray, size: Sequence[int], order: int = 0) -> np.ndarray:
    return ndimage.zoom(flat, np.divide(size, flat.shape), order=order, mode="nearest", grid_mode=True)


def _bytes(picture: np.ndarray) -> np.ndarray:
    return (255 * picture.clip(0, 1)).round().astype(np.uint8)
