"""Put a correction's question on screen, and tell which slices the user can see."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from UQActiveLearningLib.scene.canvas import Canvas
from UQActiveLearningLib.scene.slice_views import SliceViews
from uqseg.imaging.grid import Grid
from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane
from UQSegmentationLib.scene import colouring, views
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.scans import role_of

_NARROWEST_VIEW_MM, _ROOM_FOR_HANDLES = 80.0, 1.15


class Stage:
    """`scans` begins with the one that is drawn on. `box` is the working box, as a start and stop for each axis."""

    def __init__(self, frame: Frame, grid: Grid, scans: Sequence[Any], box: list[list[int]] | None) -> None:
        self._frame, self._grid, self._scans, self._box = frame, grid, scans, box

    def near(self, voxels: np.ndarray | None = None) -> SliceViews:
        """Near the middle of the voxels, or else of the working box."""
        box = self._box or [[0, size] for size in self._grid.shape]
        middle = voxels.mean(0) if voxels is not None and len(voxels) else np.mean(box, 1) - 0.5
        return SliceViews(self._frame, self._grid, middle.round())

    def show_scans(self) -> None:
        """A PET goes over its CT. Views that show the scans already are left alone."""
        scans = sorted(self._scans, key=lambda node: role_of(node) == "pet")
        if not all(views.shows(view, scan) for view in views.slice_views() for scan in scans):
            if len(scans) > 1 and role_of(scans[1]) == "pet":
                colouring.colour_pet(scans[1])
            views.show_layers(*scans)

    def prepare(self) -> None:
        """Give the user slices of the scan's own grid to draw on."""
        views.ensure_a_slice_view()
        self.show_scans()
        for view in views.slice_views():
            self.near().align(view)

    def go_to(self, plane: Plane, labels: Patch, *, zoom: bool) -> Any:
        """Centre the views on the structure there, and zoom to the working box. Returns the view that has the plane."""
        self.prepare()
        on_plane = labels.voxels_on(plane)
        slices = self.near(on_plane if len(on_plane) else labels.some_voxels())
        if (asking := slices.view_for(plane)) is not None:
            slices.turn(asking, plane)
        if zoom and self._box:
            box_mm = np.diff(self._box)[:, 0] * self._grid.spacing_mm
            side_mm = max(_NARROWEST_VIEW_MM, _ROOM_FOR_HANDLES * box_mm.max())
            for view in views.slice_views():
                views.zoom(view, side_mm, side_mm)
        views.centre_on(slices.point_on(plane))
        return asking

    def planes_on_screen(
        self, canvas: Canvas, labels: Patch, changed: np.ndarray, question: Plane | None
    ) -> dict[Any, Plane]:
        """By view. One counts only with the scan and the outline, and with some of what is on it in sight."""
        slices, found = self.near(np.concatenate([labels.some_voxels(), changed])), {}
        for view in views.on_screen():
            plane = slices.plane_in(view, question)
            if plane is not None and views.shows(view, self._scans[0]) and canvas.is_shown_in(view):
                on_plane = np.concatenate([labels.voxels_on(plane), changed[plane.holds(changed)]])
                if views.cuts(view, slices.index_to_ras, on_plane if len(on_plane) else slices.voxel_on(plane)[None]):
                    found[view] = plane
        return found
