"""Make the selected lesion unmistakable, and tell whether the reader can see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from uqseg.export.colours import Colour
from uqseg.findings.kinds import Concern
from uqseg.findings.lesion import Lesion, Region
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import in_scene
from UQSegmentationLib.scene.outlines import around_voxels, ball, joined, new_outline
from UQSegmentationLib.scene.review import SceneReview
from UQSegmentationLib.scene.state import remove_nodes

_RING_MARGIN_MM = 8.0
_WIDEST_VIEW_MM = 260.0  # at first, so that a lesion of one PET voxel is several pixels wide


class Spotlight:
    """Rings around lesions or possibly missed regions, in every view. One alone gets its outline too."""

    def __init__(self, name: str, colour: Colour) -> None:
        self._name, self._colour = name, colour
        self._models: list[Any] = []
        self._marked: Sequence[np.ndarray] = ()

    def mark(self, review: SceneReview, *lesions: np.ndarray) -> None:
        """Each is given as its voxels. No view moves."""
        lesions = tuple(voxels for voxels in lesions if len(voxels))
        if not lesions or not all(map(in_scene, self._models)):
            self.clear()
        if list(map(id, lesions)) == list(map(id, self._marked)):
            return
        self._models = self._models or [new_outline(self._name, self._colour, 2, in_3d=side) for side in (False, True)]
        self._marked, frame = lesions, review.frame
        to_parent = slicer.util.arrayFromVTKMatrix(frame.ijk_to_parent(review.grid))
        balls = [((to_parent @ [*voxels.mean(0)[::-1], 1])[:3], _radius_mm(review, voxels)) for voxels in lesions]
        outline = [around_voxels(frame, review.grid, lesions[0])] if len(lesions) == 1 else []
        in_slices = joined(*outline, *(ball(*each) for each in balls))
        in_3d = joined(*(_ring(*each, normal) for each in balls for normal in np.eye(3)))
        for model, shape in zip(self._models, (in_slices, in_3d), strict=True):
            with slicer.util.NodeModify(model):
                model.SetAndObserveTransformNodeID(frame.parent and frame.parent.GetID())
                model.SetAndObservePolyData(shape)

    def clear(self) -> None:
        remove_nodes(*self._models)
        self._models, self._marked = [], ()


def weakest_spot(region: Region) -> np.ndarray | None:
    """In LPS, if it is a lesion whose outline is still to be checked."""
    if not isinstance(region, Lesion) or region.edited or region.trust.concern is not Concern.OUTLINE:
        return None
    return None if (spot := region.trust.weakest_ras_mm) is None else np.multiply(spot, (-1, -1, 1))


def go_to(review: SceneReview, region: Region, voxels: np.ndarray) -> None:
    """Centre every view on a lesion or region, or on its weakest spot, and zoom out where it would not fit."""
    if not len(voxels):
        return
    views.ensure_a_slice_view()
    spot = weakest_spot(region)
    if spot is not None:
        views.centre_on(review.frame.to_world(spot))
    elif (voxels == voxels.mean(0).round()).all(1).any():
        review.centre_on(region)
    else:  # the centre of a crescent lies outside it
        nearest = voxels[np.linalg.norm((voxels - voxels.mean(0)) * review.grid.spacing_mm, axis=1).argmin()]
        views.centre_on(review.frame.to_world(review.grid.to_lps(nearest)))
    for view in views.on_screen():
        views.zoom(view, (2.1 if spot is None else 4) * _radius_mm(review, voxels))


def go_to_scan(review: SceneReview) -> None:
    """To its middle, and near enough to see its lesions, if it has any."""
    views.centre_on(review.frame.to_world(review.grid.corners_lps().mean(0)))
    for view in views.slice_views() if review.result.lesions else ():
        views.zoom(view, 0, _WIDEST_VIEW_MM)


def showing_views(review: SceneReview) -> list[Any]:
    """The slice views on screen that have this review's lesions over its scan."""
    return [
        view
        for view in views.on_screen()
        if views.shows_segments(view, review.segmentation)
        and (not review.scans or any(views.shows(view, scan) for scan in review.scans))
    ]


def is_on_screen(review: SceneReview, voxels: np.ndarray) -> bool:
    to_ras = review.frame.index_to_world(review.grid, voxels.mean(0))
    return any(views.cuts(view, to_ras, voxels) for view in showing_views(review))


def _radius_mm(review: SceneReview, voxels: np.ndarray) -> float:
    spacing_mm = review.grid.spacing_mm
    farthest_mm = np.linalg.norm((voxels - voxels.mean(0)) * spacing_mm, axis=1).max()
    return float(farthest_mm + spacing_mm.max() + _RING_MARGIN_MM)


def _ring(centre: np.ndarray, radius: float, normal: np.ndarray) -> Any:
    ring = vtk.vtkRegularPolygonSource()
    ring.SetCenter(*centre)
    ring.SetRadius(radius)
    ring.SetNormal(*normal)
    ring.SetNumberOfSides(48)
    ring.GeneratePolygonOff()
    ring.Update()
    return ring.GetOutput()
