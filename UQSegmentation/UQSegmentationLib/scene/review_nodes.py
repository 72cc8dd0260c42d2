"""Put a review into the scene, as new nodes that replace nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import slicer

from uqseg.export.colours import OOD_SHOWN
from uqseg.export.segments import missed_segment
from uqseg.findings.kinds import MapName, Origin
from uqseg.findings.result import Result
from uqseg.findings.review import Review
from UQSegmentationLib.scene import colouring
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import add_segments, new_segmentation
from UQSegmentationLib.scene.review_state import KIND, ReviewState, write_review
from UQSegmentationLib.scene.state import new_state_node

_MAP_TITLES = {
    MapName.LABELS: "classes",
    MapName.UNCERTAINTY: "uncertainty",
    MapName.PROBABILITY: "probability",
    MapName.OOD: "unusual",
    MapName.EXAMINED: "examined",
    MapName.ORGANS: "organs",
}


def add_review(review: Review, frame: Frame, name: str, inputs: Mapping[str, Any], request: dict[str, Any]) -> Any:
    """Returns the node that holds it. `inputs` has the scan's nodes by role. Its mirror will add the lesions."""
    result = review.result
    if result.provenance.model.origin is Origin.THRESHOLD:
        name += f" at {result.provenance.model.name}"
    if result.flagged:
        name += " (flagged)"
    if result.provenance.model.notice:
        name += " (trial model)"
    node = new_state_node(KIND, name)
    own = _add_maps(result, frame, name)
    if not result.withheld:
        own |= _add_lists(result, frame, name)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), node.GetName())
    for made in own.values():
        hierarchy.CreateItem(folder, made)
    for role, other in {**inputs, **own}.items():
        node.SetNodeReferenceID(role, other and other.GetID())
    method = result.scoring.method if result.scoring else None
    write_review(node, ReviewState(request, frame.matrix.tolist(), method), review)
    return node


def _add_maps(result: Result, frame: Frame, name: str) -> dict[str, Any]:
    nodes = {}
    for role, volume in result.maps.items():
        is_labels = role in (MapName.LABELS, MapName.EXAMINED, MapName.ORGANS)
        kind = "vtkMRMLLabelMapVolumeNode" if is_labels else "vtkMRMLScalarVolumeNode"
        nodes[role.value] = frame.add_volume(volume, f"{name} {_MAP_TITLES[role]}", kind)
    if MapName.UNCERTAINTY in nodes and result.scoring and (top := result.scoring.chosen.map_top):
        colouring.colour_map(nodes[MapName.UNCERTAINTY], top, hidden_below=0.1 * top)
    if MapName.OOD in nodes:
        colouring.colour_map(nodes[MapName.OOD], OOD_SHOWN[1], hidden_below=OOD_SHOWN[0])
    return nodes


def _add_lists(result: Result, frame: Frame, name: str) -> dict[str, Any]:
    lesions = new_segmentation(frame, result.grid, f"{name} lesions")
    lesions.GetDisplayNode().SetOpacity2DFill(0.35)
    table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(f"{name} table"))
    nodes = {"Segmentation": lesions, "Table": table}
    if regions := result.candidates:
        nodes["Missed"] = missed = new_segmentation(frame, result.grid, f"{name} possibly missed")
        voxels = [region.voxels for region in regions]
        add_segments(missed, frame, result.grid, list(map(missed_segment, regions)), voxels, surfaces=False)
        missed.GetDisplayNode().SetVisibility2DFill(False)
    return nodes
