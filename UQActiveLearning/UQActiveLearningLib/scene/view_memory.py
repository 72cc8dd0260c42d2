"""Note how the views are, and put them back. The note is JSON, so that it is saved with the scene."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer

from UQSegmentationLib.scene import views

_LAYERS = ("Background", "Foreground")


def note_views(owner: Any) -> dict[str, Any]:
    """The volumes on show become references of `owner`, since their ids can change when a scene is loaded."""
    slices, layout = {}, views.layout()
    for view in views.slice_views():
        name, layers = view.GetLayoutName(), views.layers_of(view)
        slices[name] = {
            "to_ras": slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()).tolist(),
            "origin": view.GetXYZOrigin(),
            "side_mm": min(view.GetFieldOfView()[:2]),
            "opacity": layers.GetForegroundOpacity(),
        }
        for layer in _LAYERS:
            owner.SetNodeReferenceID(name + layer, getattr(layers, f"Get{layer}VolumeID")())
    cameras = {
        camera.GetLayoutName(): [camera.GetPosition(), camera.GetFocalPoint(), camera.GetViewUp()]
        for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode")
    }
    # A layout is ours to put back only if we must change it to get a slice view.
    arrangement = layout.GetViewArrangement() if layout and not views.on_screen() else None
    return {"slices": slices, "cameras": cameras, "arrangement": arrangement}


def restore_views(owner: Any, note: dict[str, Any]) -> None:
    if note["arrangement"] is not None:
        views.layout().SetViewArrangement(note["arrangement"])
    for view in views.slice_views():
        if noted := note["slices"].get(name := view.GetLayoutName()):
            with slicer.util.NodeModify(view):
                slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), np.array(noted["to_ras"]))
                view.SetSliceOrigin(*noted["origin"])
                views.zoom(view, noted["side_mm"], noted["side_mm"])
                view.UpdateMatrices()
            with slicer.util.NodeModify(layers := views.layers_of(view)):
                layers.SetForegroundOpacity(noted["opacity"])
                for layer in _LAYERS:
                    getattr(layers, f"Set{layer}VolumeID")(owner.GetNodeReferenceID(name + layer))
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        if noted := note["cameras"].get(camera.GetLayoutName()):
            with slicer.util.NodeModify(camera):
                camera.SetPosition(*noted[0])
                camera.SetFocalPoint(*noted[1])
                camera.SetViewUp(*noted[2])
            camera.ResetClippingRange()
