"""The colour scales of a PET and of the maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from uqseg.export.colours import colour_at
from UQSegmentationLib.scene.frame import is_suv

_ROLE = "UQSegmentation.colours"
_PET_TOP_SUV = 8


def colour_pet(node: Any) -> None:
    """Purple to white, which none of the lesions' colours can be taken for. A PET that is not grey is left as it is."""
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    if display.GetColorNodeID() in (None, "vtkMRMLColorTableNodeGrey"):
        colours = _colour_node("PET", [(0, 0, 0), (0.45, 0.05, 0.55), (0.95, 0.35, 0.85), (1, 1, 1)])
        display.SetAndObserveColorNodeID(colours.GetID())
        if is_suv(node):
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(0, _PET_TOP_SUV)


def colour_map(node: Any, top: float, *, hidden_below: float) -> None:
    """On the fixed scale from 0 to `top`, and see-through where it is low."""
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetAndObserveColorNodeID(_colour_node("Uncertainty", [colour_at(at) for at in (0, 0.5, 1)]).GetID())
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(0, top)
        display.SetAutoThreshold(False)
        display.SetThreshold(hidden_below, vtk.VTK_FLOAT_MAX)
        display.SetApplyThreshold(True)


def _colour_node(name: str, stops: Sequence[Sequence[float]]) -> Any:
    for node in slicer.util.getNodesByClass("vtkMRMLProceduralColorNode"):
        if node.GetAttribute(_ROLE) == name:
            return node
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLProceduralColorNode", f"UQSegmentation {name}")
    node.SetAttribute(_ROLE, name)
    for at, colour in zip(np.linspace(0, 255, len(stops)), stops, strict=True):
        node.GetColorTransferFunction().AddRGBPoint(at, *colour)
    return node
