"""The uncertainty as a thin line around the doubtful zone, which hides neither the scan nor the edge."""

from __future__ import annotations

from typing import Any

import slicer

from uqseg.report.colours import colour_at
from UQSegmentationLib.scene.frame import grid_of
from UQSegmentationLib.scene.outlines import new_outline, surface

ROLE = "Doubt"
_LEVEL_PERCENT = 25  # of the highest uncertainty


def draw_doubt(owner: Any, *, visible: bool) -> None:
    """From the volume that `owner` refers to as its Uncertainty."""
    uncertainty, line = owner.GetNodeReference("Uncertainty"), owner.GetNodeReference(ROLE)
    if uncertainty is None:
        return
    if line is None:
        line = new_outline("Doubtful zone", colour_at(1), 1)
        owner.SetNodeReferenceID(ROLE, line.GetID())
    line.SetAndObserveTransformNodeID(uncertainty.GetTransformNodeID())
    if visible:
        values = slicer.util.arrayFromVolume(uncertainty)
        line.SetAndObservePolyData(surface(values, _LEVEL_PERCENT, grid_of(uncertainty).ijk_to_ras))
    line.SetDisplayVisibility(visible)
