"""The uncertainty as a thin line around the doubtful zone, which hides neither the scan nor the edge."""

from __future__ import annotations

from typing import Any

import slicer

from uqseg.export.colours import colour_at
from uqseg.imaging.volume import Volume
from UQSegmentationLib.scene import colouring
from UQSegmentationLib.scene.frame import Frame, grid_of, in_scene
from UQSegmentationLib.scene.outlines import new_outline, surface
from UQSegmentationLib.scene.state import remove_nodes

_LEVEL_PERCENT = 25  # of the highest uncertainty


def store_uncertainty(owner: Any, frame: Frame, uncertainty: Volume) -> None:
    """In a volume node of the correction's own, which is saved with the scene."""
    if (node := owner.GetNodeReference("Uncertainty")) is None:
        node = frame.add_volume(uncertainty, f"{owner.GetName()} uncertainty")
        colouring.colour_map(node, 100, hidden_below=12)
        owner.SetNodeReferenceID("Uncertainty", node.GetID())
    else:
        frame.put_volume(node, uncertainty)


class DoubtLine:
    """No saved node refers to its model, whose id could be another model's in a reopened scene."""

    def __init__(self) -> None:
        self._model: Any = None

    def show(self, uncertainty: Any) -> None:
        """From a volume node. None removes the line."""
        if uncertainty is None:
            remove_nodes(self._model)
            return
        if not in_scene(self._model):
            self._model = new_outline("Doubtful zone", colour_at(1), 1)
        self._model.SetAndObserveTransformNodeID(uncertainty.GetTransformNodeID())
        values = slicer.util.arrayFromVolume(uncertainty)
        self._model.SetAndObservePolyData(surface(values, _LEVEL_PERCENT, grid_of(uncertainty).ijk_to_ras))
