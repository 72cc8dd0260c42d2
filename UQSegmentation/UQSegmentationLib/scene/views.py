"""What the slice and 3D views show. It works through nodes alone, so it needs no main window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer


def slice_views() -> list[Any]:
    return slicer.util.getNodesByClass("vtkMRMLSliceNode")


def slice_view(name: str) -> Any:
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def on_screen() -> list[Any]:
    """The slice views of the present layout."""
    return [view for view in slice_views() if view.IsViewVisibleInLayout()]


def layout() -> Any:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def ensure_a_slice_view() -> None:
    if not on_screen() and (node := layout()) is not None:
        node.RemoveAllMaximizedViewNodes()
        if not on_screen():
            node.SetViewArrangement(node.SlicerLayoutFourUpView)


def layers_of(view: Any) -> Any:
    return slicer.mrmlScene.GetSingletonNode(view.GetLayoutName(), "vtkMRMLSliceCompositeNode")


def shows(view: Any, volume: Any) -> bool:
    layers = layers_of(view)
    in_front = layers.GetForegroundVolumeID() == volume.GetID() and layers.GetForegroundOpacity() > 0
    return in_front or layers.GetBackgroundVolumeID() == volume.GetID()


def shows_segments(view: Any, segmentation: Any) -> bool:
    display = segmentation.GetDisplayNode()
    return bool(display.GetVisibility() and display.GetVisibility2D() and display.IsDisplayableInView(view.GetID()))


def cuts(view: Any, index_to_ras: np.ndarray, voxels: np.ndarray) -> bool:
    """Whether the view's plane passes through one of the voxels (one a row), within the view's edges."""
    to_view = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())) @ index_to_ras
    places, reach = voxels @ to_view[:3, :3].T + to_view[:3, 3], np.abs(to_view[:3, :3]).sum(1) / 2
    half_size = np.array([*view.GetDimensions()[:2], 0]) / 2
    return bool((np.abs(places - half_size) <= half_size + reach * 1.001).all(1).any())


def points_along(view: Any, start: tuple[int, int], end: tuple[int, int]) -> list[list[float]]:
    """In RAS, one for each pixel of a straight line in a view."""
    pixels = np.linspace(start, end, 1 + np.abs(np.subtract(start, end)).max())
    to_ras = slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())[:3]
    return (pixels @ to_ras[:, :2].T + to_ras[:, 3]).tolist()


def show_layers(background: Any, foreground: Any = None, opacity: float = 0.5) -> None:
    for composite in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        with slicer.util.NodeModify(composite):
            if background is not None:
                composite.SetBackgroundVolumeID(background.GetID())
            composite.SetForegroundVolumeID(foreground and foreground.GetID())
            composite.SetForegroundOpacity(opacity)


def centre_on(point_ras: Sequence[float] | np.ndarray) -> None:
    for view in slice_views():
        view.JumpSliceByCentering(*point_ras)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        shift = np.subtract(point_ras, camera.GetFocalPoint())
        with slicer.util.NodeModify(camera):
            camera.SetPosition(*np.add(camera.GetPosition(), shift))
            camera.SetFocalPoint(*point_ras)
        camera.ResetClippingRange()


def zoom(view: Any, least_mm: float, most_mm: float = np.inf) -> None:
    """Bring the view's shorter side between these lengths, by the least change."""
    width, height, depth = view.GetFieldOfView()
    scale = float(np.clip(min(width, height), least_mm, most_mm)) / min(width, height)
    if scale != 1:
        view.SetFieldOfView(width * scale, height * scale, depth)
