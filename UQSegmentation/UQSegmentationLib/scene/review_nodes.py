"""Put a result into the scene, as new nodes that replace nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer

from uqseg.report import decisions
from uqseg.report.result import Result
from uqseg.report.segments import lesion_segment, missed_segment
from UQSegmentationLib.scene import colouring
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import add_segments, new_segmentation
from UQSegmentationLib.scene.state import new_state_node, write_state
from UQSegmentationLib.scene.table import fill_table

FORMAT_VERSION = 1
KIND = "review"
ROW_FIELDS = ("summary", "table", "columns", "missed", "missed_columns")
# The role of each volume's node is its name in a result.
MAP_ROLES = {
    "labels": "classes",
    "uncertainty": "uncertainty",
    "probability_percent": "probability",
    "strangeness": "strangeness",
    "examined": "examined",
}
_STRANGE_FROM, _STRANGEST = 1.5, 4.0


def add_result(result: Result, frame: Frame, name: str, inputs: Mapping[str, Any], request: dict[str, Any]) -> Any:
    """Returns the node that holds the review. `inputs` has the scan's nodes by role."""
    name += " (flagged)" * result.flagged + " (trial model)" * bool(result.summary["provenance"]["model"]["notice"])
    node = new_state_node(KIND, name)
    state = {"request": request, "matrix": frame.matrix.tolist(), "method": result.summary.get("method")}
    state |= {"segments": {}, "outlines": {}}
    own = {
        role: frame.add_volume(volume, f"{name} {title}", _kind_of(role))
        for role, title in MAP_ROLES.items()
        if (volume := getattr(result, role)) is not None
    }
    if "uncertainty" in own:
        top = result.summary["measures"][result.summary["method"]]["map_top"]
        colouring.colour_map(own["uncertainty"], top, hidden_below=0.1 * top)
    if "strangeness" in own:
        colouring.colour_map(own["strangeness"], _STRANGEST, hidden_below=_STRANGE_FROM)
    if not result.withheld:
        own |= _add_lesions(result, frame, name, state)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), node.GetName())
    for made in own.values():
        hierarchy.CreateItem(folder, made)
    for role, other in {**inputs, **own}.items():
        node.SetNodeReferenceID(role, other and other.GetID())
    write_state(node, state | {"result": {field: getattr(result, field) for field in ROW_FIELDS}}, FORMAT_VERSION)
    return node


def _kind_of(role: str) -> str:
    return "vtkMRMLLabelMapVolumeNode" if role in ("labels", "examined") else "vtkMRMLScalarVolumeNode"


def _add_lesions(result: Result, frame: Frame, name: str, state: dict[str, Any]) -> dict[str, Any]:
    assert result.lesions is not None
    decisions.begin_review(result)
    grid, nothing = result.lesions.grid, np.zeros((0, 3), np.intp)
    found = decisions.voxels_by_id(result.lesions, result.rejected)
    voxels = [found.get(row["id"], nothing) for row in result.table]
    segments = [lesion_segment(result, row) for row in result.table]
    lesions = new_segmentation(frame, grid, f"{name} lesions")
    add_segments(lesions, frame, grid, segments, voxels, surfaces=True)
    lesions.GetDisplayNode().SetOpacity2DFill(0.35)
    for row, segment, part in zip(result.table, segments, voxels, strict=True):
        outline = decisions.fingerprint(part)
        state["segments"][str(row["id"])] = segment.id
        state["outlines"][str(row["id"])] = [None if row["edited"] else outline, outline]
        if row["decision"] == decisions.REJECTED:
            lesions.GetDisplayNode().SetSegmentVisibility(segment.id, False)

    table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(f"{name} table"))
    fill_table(table, result.columns, result.table)
    nodes = {"Segmentation": lesions, "Table": table}
    if result.missed:
        found = decisions.voxels_by_id(result.possibly_missed)
        nodes["Missed"] = missed = new_segmentation(frame, grid, f"{name} possibly missed")
        voxels = [found.get(row["id"], nothing) for row in result.missed]
        add_segments(missed, frame, grid, list(map(missed_segment, result.missed)), voxels, surfaces=False)
        missed.GetDisplayNode().SetVisibility2DFill(False)
        for row in result.missed:
            missed.GetDisplayNode().SetSegmentVisibility(missed_segment(row).id, not row.get("decision"))
    return nodes
