"""Thin lines over the views, drawn from models that no list shows and no scene saves."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from uqseg.export.colours import Colour
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import Outline
from UQSegmentationLib.scene.frame import Frame


def new_outline(name: str, colour: Colour, width_px: int, *, in_3d: bool = False) -> Any:
    """A model that shows either where the slices cut it, or in the 3D views."""
    model, display = slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelDisplayNode()
    display.SetColor(*colour)
    display.SetLighting(False)
    display.SetLineWidth(width_px)
    display.SetSliceIntersectionThickness(width_px)
    display.SetVisibility2D(not in_3d)
    display.SetVisibility3D(in_3d)
    model.SetName(name)
    model.SetSelectable(False)
    model.SetAndObservePolyData(vtk.vtkPolyData())
    for node in (display, model):
        node.SetSaveWithScene(False)
        node.SetHideFromEditors(True)
        slicer.mrmlScene.AddNode(node)
    model.SetAndObserveDisplayNodeID(display.GetID())
    return model


def surface(values: np.ndarray, level: float, ijk_to_ras: np.ndarray) -> Any:
    """The closed surface around the values above `level`, as `vtkPolyData`."""
    padded, image = np.pad(values.astype(np.float32), 1), vtk.vtkImageData()
    image.SetDimensions(padded.shape[::-1])
    image.SetOrigin(-1, -1, -1)
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(padded.ravel()))
    contour = vtk.vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    found = contour.GetOutput()
    if found.GetNumberOfPoints():
        points = numpy_support.vtk_to_numpy(found.GetPoints().GetData())
        points[:] = points @ ijk_to_ras[:3, :3].T + ijk_to_ras[:3, 3]
        found.GetPoints().Modified()
    return found


def around_voxels(frame: Frame, grid: Grid, voxels: np.ndarray) -> Any:
    """The surface of some voxels, one a row, under the frame's parent."""
    outline = Outline.of(voxels)
    return surface(outline.mask, 0.5, slicer.util.arrayFromVTKMatrix(frame.ijk_to_parent(grid.cropped(outline.box))))


def ball(centre: np.ndarray, radius: float) -> Any:
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(*centre)
    sphere.SetRadius(radius)
    sphere.SetThetaResolution(32)
    sphere.SetPhiResolution(17)
    sphere.Update()
    return sphere.GetOutput()


def joined(*shapes: Any) -> Any:
    joiner = vtk.vtkAppendPolyData()
    for shape in shapes:
        joiner.AddInputData(shape)
    joiner.Update()
    return joiner.GetOutput()
