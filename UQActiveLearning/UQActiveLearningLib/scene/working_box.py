"""The working box as an ROI that the user can drag."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import slicer

from uqseg.imaging.grid import Box, Grid
from UQSegmentationLib.scene.frame import Frame


def show_box(owner: Any, frame: Frame, grid: Grid, box: Box) -> None:
    roi = owner.GetNodeReference("Box")
    if roi is None:
        roi = frame.add_node("vtkMRMLMarkupsROINode", "Working box")
        roi.CreateDefaultDisplayNodes()
        roi.SetDisplayVisibility(False)
        roi.GetDisplayNode().SetFillVisibility(False)
        owner.SetNodeReferenceID("Box", roi.GetID())
    part = grid.cropped(box)
    placed = slicer.util.arrayFromVTKMatrix(frame.ijk_to_parent(part.resized((1, 1, 1))))
    size = np.linalg.norm(placed[:3, :3], axis=0)
    placed[:3, :3] /= size
    roi.SetAndObserveObjectToNodeMatrix(slicer.util.vtkMatrixFromArray(placed))
    roi.SetSize(size.tolist())


def read_box(owner: Any, frame: Frame, grid: Grid) -> list[list[int]] | None:
    """The voxels that the ROI now spans, as a start and stop for each axis."""
    roi = owner.GetNodeReference("Box")
    if roi is None:
        return None
    corners = np.array([(*signs, 2) for signs in itertools.product((-1, 1), repeat=3)]) / 2 * (*roi.GetSize(), 1)
    to_ijk = np.linalg.inv(slicer.util.arrayFromVTKMatrix(frame.ijk_to_parent(grid)))
    edges = (corners @ (to_ijk @ slicer.util.arrayFromVTKMatrix(roi.GetObjectToNodeMatrix())).T)[:, 2::-1] + 0.5
    low = edges.min(0).round().clip(0, np.array(grid.shape) - 1)
    return np.stack([low, edges.max(0).round().clip(low + 1, grid.shape)], 1).astype(int).tolist()
