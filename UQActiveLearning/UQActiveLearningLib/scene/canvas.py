"""The working segments that the user paints in, and the reformat that stands in for them on an oblique slice."""

from __future__ import annotations

from typing import Any

import slicer

from UQActiveLearningLib.scene.correction_state import CorrectionState
from uqseg.export.segments import Segment
from uqseg.imaging.grid import Grid
from uqseg.walker.oblique_grid import ObliqueGrid
from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import new_segmentation, read_labels, write_labels
from UQSegmentationLib.scene.state import remove_nodes

REFORMAT_ROLE = "Sheet"  # as scenes store it
_OFF_REFORMAT = "UQActiveLearning.offSheet"  # set while the working segments have the latest strokes


def working_id(structure: int) -> str:
    return "Working" if structure == 1 else f"Working_{structure}"


class Canvas:
    """Its nodes hang on the correction's `node`. The reformat lies in the plane that `state` has staged."""

    def __init__(self, node: Any, frame: Frame, state: CorrectionState) -> None:
        self._node, self._frame, self._state, self._grid = node, frame, state, state.grid
        self._segments = [
            Segment(working_id(number), structure.name or "Working", number, structure.colour, {})  # type: ignore[arg-type]
            for number, structure in enumerate(state.structures, 1)
        ]

    @property
    def working(self) -> Any:
        return self._node.GetNodeReference("Working")

    @property
    def painted_node(self) -> Any:
        """Where strokes must go now."""
        return self._reformat if self._is_on_reformat else self.working

    def is_shown_in(self, view: Any) -> bool:
        return any(views.shows_segments(view, node) for node in (self.working, self._reformat) if node is not None)

    def read(self) -> Patch:
        """Each voxel's structure, with what was painted on the reformat."""
        labels, plane = self._read("Working", self._grid), self._state.staged
        if plane is None or not self._is_on_reformat:
            return labels
        reformat = ObliqueGrid(self._grid, plane)
        painted = reformat.read(self._read(REFORMAT_ROLE, reformat.grid).whole(reformat.grid.shape))
        return labels.with_slices([DrawnSlice(plane, painted * plane.voxels(self._grid.shape)[1])])

    def show(self, labels: Patch) -> None:
        self._write("Working", self._grid, labels)
        if self._reformat is not None:
            self._copy_to_reformat(labels)

    def stage(self, plane: Plane | None, view: Any) -> None:
        """An oblique plane gets a reformat in its view. The others keep the working segments. An earlier one goes."""
        self._lift_reformat()
        remove_nodes(self._reformat)
        self._node.RemoveAttribute(_OFF_REFORMAT)
        self._state.staged = plane
        if self.working is None:
            return
        display = self.working.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetVisibility(True)
            display.SetVisibility2D(True)
            display.RemoveAllViewNodeIDs()
            if plane is not None and plane.is_oblique and view is not None:
                self._copy_to_reformat(self.read())
                self._reformat.GetDisplayNode().AddViewNodeID(view.GetID())
                for other in views.slice_views():
                    if other is not view:
                        display.AddViewNodeID(other.GetID())

    def paint_in(self, view: Any) -> bool:
        """Send strokes to whichever of the two this view shows. Returns whether that changed `painted_node`."""
        if self._reformat is None:
            return False
        to_reformat = bool(self._reformat.GetDisplayNode().IsDisplayableInView(view.GetID()))
        if to_reformat == self._is_on_reformat:
            return False
        if to_reformat:
            self._copy_to_reformat(self.read())
            self._node.RemoveAttribute(_OFF_REFORMAT)
        else:
            self._lift_reformat()
            self._node.SetAttribute(_OFF_REFORMAT, "yes")
        return True

    @property
    def _reformat(self) -> Any:
        return self._node.GetNodeReference(REFORMAT_ROLE)

    @property
    def _is_on_reformat(self) -> bool:
        return self._reformat is not None and not self._node.GetAttribute(_OFF_REFORMAT)

    def _lift_reformat(self) -> None:
        if self._is_on_reformat:
            self._write("Working", self._grid, self.read())

    def _copy_to_reformat(self, labels: Patch) -> None:
        if (plane := self._state.staged) is not None:
            reformat = ObliqueGrid(self._grid, plane)
            drawn = reformat.draw(labels.slice_on(plane, self._grid.shape).labels)
            self._write(REFORMAT_ROLE, reformat.grid, Patch.of((0, 0, 0), drawn))

    def _read(self, role: str, grid: Grid) -> Patch:
        node = self._node.GetNodeReference(role)
        return Patch() if node is None else read_labels(node, self._segments, self._frame, grid)

    def _write(self, role: str, grid: Grid, labels: Patch) -> None:
        node = self._node.GetNodeReference(role)
        if node is None:
            node = new_segmentation(self._frame, grid, f"{self._node.GetName()} {role.lower()}")
            node.GetDisplayNode().SetOpacity2DFill(0.1)
            node.GetDisplayNode().SetSliceIntersectionThickness(2)
            self._node.SetNodeReferenceID(role, node.GetID())
        write_labels(node, self._segments, self._frame, grid, labels)
