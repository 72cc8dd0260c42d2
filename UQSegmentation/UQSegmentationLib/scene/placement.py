"""Where a volume node's voxels lie, seeing through the transform that Slicer's DICOM import may have added."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
import vtk

from uqseg.imaging.grid import POSITION_TOLERANCE, Grid


def is_acquisition_transform(transform: Any) -> bool:
    """It moves each slice to the position in its header."""
    return transform is not None and not transform.IsLinear() and "acquisition transform" in transform.GetName()


def placement(node: Any) -> tuple[Any, Grid]:
    """The transform node that a volume lies under, or None, and its grid there.

    Slicer adds an acquisition transform for as little as 0.001 mm. If the slices are as even as the command line
    demands, the grid is the command line's, from the first slice to the last, and nothing needs resampling.
    """
    parent, stored = node.GetParentTransformNode(), stored_grid(node)
    ijk_to_ras, shape = stored.ijk_to_ras, stored.shape
    if is_acquisition_transform(parent) and shape[0] > 1:
        bend = parent.GetTransformToParent()
        corners = np.array([[(i, j, k, 1) for i, j in ((0, 0), (shape[2], 0), (0, shape[1]))] for k in range(shape[0])])
        true = np.array([[bend.TransformDoublePoint(*point[:3]) for point in ras] for ras in corners @ ijk_to_ras.T])
        even = ijk_to_ras.copy()
        even[:3, 2], even[:3, 3] = (true[-1, 0] - true[0, 0]) / (shape[0] - 1), true[0, 0]
        grid = Grid.from_ijk_to_ras(shape, even)
        off_mm = np.abs(corners @ even[:3].T - true).max()
        if off_mm <= POSITION_TOLERANCE * grid.spacing_mm[0] and not grid.is_sheared:
            return parent.GetParentTransformNode(), grid
    return parent, stored


def stored_grid(node: Any) -> Grid:
    """Without any transform."""
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return Grid.from_ijk_to_ras(node.GetImageData().GetDimensions()[::-1], slicer.util.arrayFromVTKMatrix(matrix))


def has_voxels(node: Any) -> bool:
    return node is not None and node.GetImageData() is not None and node.GetImageData().GetNumberOfPoints() > 0
