"""The working segment that the user paints in, and the reformat that stands in for it on an oblique slice."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer

from uqseg.export.colours import SELECTED
from uqseg.export.segments import Segment
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import NO_VOXELS
from uqseg.walker.oblique_grid import ObliqueGrid
from uqseg.walker.plane import Plane
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import (
    add_segments,
    labelmap_of,
    new_segmentation,
    read_segments,
    replace_segment,
)
from UQSegmentationLib.scene.state import remove_nodes

REFORMAT_ROLE = "Sheet"  # as scenes store it
WORKING = Segment("Working", "Working", 1, SELECTED, {})
_OFF_REFORMAT = "UQActiveLearning.offSheet"  # set while the working segment has the latest strokes


class Canvas:
    """Its nodes hang on the correction's `node`. Voxels are those of `grid`, one a row."""

    def __init__(self, node: Any, frame: Frame, grid: Grid) -> None:
        self._node, self._frame, self._grid = node, frame, grid

    @property
    def working(self) -> Any:
        return self._node.GetNodeReference("Working")

    @property
    def painted_node(self) -> Any:
        """Where strokes must go now."""
        return (
            self._reformat
            if self._reformat is not None and not self._node.GetAttribute(_OFF_REFORMAT)
            else self.working
        )

    def is_shown_in(self, view: Any) -> bool:
        return any(views.shows_segments(view, node) for node in (self.working, self._reformat) if node is not None)

    def voxels(self) -> np.ndarray:
        return self._read("Working", self._grid)

    def show(self, voxels: np.ndarray) -> None:
        self._write("Working", self._grid, voxels)

    def lay_reformat(self, plane: Plane | None, view: Any) -> None:
        """Only for an oblique plane, in its view. The others keep the working segment. An earlier one goes."""
        remove_nodes(self._reformat)
        self._node.RemoveAttribute(_OFF_REFORMAT)
        if self.working is None:
            return
        display = self.working.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetVisibility(True)
            display.SetVisibility2D(True)
            display.RemoveAllViewNodeIDs()
            if plane is not None and plane.is_oblique and view is not None:
                self._copy_to_reformat(plane)
                self._reformat.GetDisplayNode().AddViewNodeID(view.GetID())
                for other in views.slice_views():
                    if other is not view:
                        display.AddViewNodeID(other.GetID())

    def lift_reformat(self, plane: Plane | None) -> None:
        """Carry what was painted on the reformat into the working segment."""
        if plane is not None and self._reformat is not None and self.painted_node is self._reformat:
            reformat, (on_plane, inside), voxels = (
                ObliqueGrid(self._grid, plane),
                plane.voxels(self._grid.shape),
                self.voxels(),
            )
            painted = on_plane[:, inside & reformat.read(self._read(REFORMAT_ROLE, reformat.grid))].T
            self.show(np.concatenate([voxels[~plane.holds(voxels)], painted]))

    def paint_in(self, view: Any, plane: Plane | None) -> bool:
        """Send strokes to whichever of the two this view shows. Returns whether that changed `painted_node`."""
        if plane is None or self._reformat is None:
            return False
        to_reformat = bool(self._reformat.GetDisplayNode().IsDisplayableInView(view.GetID()))
        if to_reformat == (self.painted_node is self._reformat):
            return False
        if to_reformat:
            self._copy_to_reformat(plane)
            self._node.RemoveAttribute(_OFF_REFORMAT)
        else:
            self.lift_reformat(plane)
            self._node.SetAttribute(_OFF_REFORMAT, "yes")
        return True

    @property
    def _reformat(self) -> Any:
        return self._node.GetNodeReference(REFORMAT_ROLE)

    def _copy_to_reformat(self, plane: Plane) -> None:
        reformat = ObliqueGrid(self._grid, plane)
        self._write(REFORMAT_ROLE, reformat.grid, reformat.draw(plane.mask_of(self.voxels(), self._grid.shape)))

    def _read(self, role: str, grid: Grid) -> np.ndarray:
        node = self._node.GetNodeReference(role)
        return NO_VOXELS if node is None else read_segments(node, self._frame, grid).get(WORKING.id, NO_VOXELS)

    def _write(self, role: str, grid: Grid, voxels: np.ndarray) -> None:
        node = self._node.GetNodeReference(role)
        if node is None:
            node = new_segmentation(self._frame, grid, f"{self._node.GetName()} {role.lower()}")
            node.GetDisplayNode().SetOpacity2DFill(0.1)
            node.GetDisplayNode().SetSliceIntersectionThickness(2)
            self._node.SetNodeReferenceID(role, node.GetID())
        if node.GetSegmentation().GetSegment(WORKING.id) is None:
            add_segments(node, self._frame, grid, [WORKING], [voxels], surfaces=False)
        else:
            replace_segment(node, WORKING.id, labelmap_of(self._frame, grid, voxels))
