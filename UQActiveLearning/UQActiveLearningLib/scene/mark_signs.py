"""Clicks and scribbles in the slice views: a ring in the structure's colour for inside, a red square for outside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import slicer
import vtk

from UQActiveLearningLib.scene.correction_state import CorrectionState
from uqseg.export.colours import TO_BE_REJECTED
from uqseg.imaging.grid import Grid
from uqseg.walker.prompts import Mark
from UQSegmentationLib.scene.frame import Frame, in_scene
from UQSegmentationLib.scene.outlines import around_voxels, ball, joined, new_outline
from UQSegmentationLib.scene.state import remove_nodes

_RADIUS_PIXELS = 1.5
_LEAST_RADIUS_SLICES = 0.7  # so that any view through its voxel cuts a sign


class MarkSigns:
    """Its models are not saved: the correction holds the marks."""

    def __init__(self) -> None:
        self._models: dict[int, Any] = {}
        self._shapes: dict[Mark, Any] = {}

    def show(self, marks: Sequence[Mark], frame: Frame, state: CorrectionState) -> None:
        if list(marks) == list(self._shapes) and all(map(in_scene, self._models.values())):
            return
        self._shapes = {mark: self._shapes.get(mark) or _shape(mark, frame, state.grid) for mark in marks}
        present = {mark.structure for mark in marks}
        remove_nodes(*(self._models.pop(structure) for structure in self._models.keys() - present))
        for structure in present:
            if not in_scene(self._models.get(structure)):
                colour: Any = state.structures[structure - 1].colour if structure else TO_BE_REJECTED
                self._models[structure] = new_outline("Clicks inside" if structure else "Clicks outside", colour, 3)
            shapes = (shape for mark, shape in self._shapes.items() if mark.structure == structure)
            self._models[structure].SetAndObserveTransformNodeID(frame.parent and frame.parent.GetID())
            self._models[structure].SetAndObservePolyData(joined(*shapes))

    def clear(self) -> None:
        remove_nodes(*self._models.values())
        self._models, self._shapes = {}, {}


def _shape(mark: Mark, frame: Frame, grid: Grid) -> Any:
    """A scribble has the sign at its start, and a line around its voxels."""
    centre = (slicer.util.arrayFromVTKMatrix(frame.ijk_to_parent(grid)) @ [*mark.voxels[0, ::-1], 1])[:3]
    radius_mm = max(_RADIUS_PIXELS * grid.spacing_mm.min(), _LEAST_RADIUS_SLICES * grid.spacing_mm.max())
    if mark.structure:
        sign = ball(centre, radius_mm)
    else:
        cube = vtk.vtkCubeSource()
        cube.SetBounds([end for middle in centre for end in (middle - radius_mm, middle + radius_mm)])
        cube.Update()
        sign = cube.GetOutput()
    return joined(sign, around_voxels(frame, grid, mark.voxels)) if len(mark.voxels) > 1 else sign
