"""A module's state as one versioned JSON text in a plain node, so that it is saved with the scene."""

from __future__ import annotations

import json
from typing import Any

import slicer

from uqseg.errors import InputError

_KIND = "UQSegmentation.kind"


def new_state_node(kind: str, name: str) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.SetAttribute(_KIND, kind)
    return node


def state_nodes(kind: str) -> list[Any]:
    nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    return [node for node in nodes if node.GetAttribute(_KIND) == kind and node.GetParameter("state")]


def write_state(node: Any, state: dict[str, Any], format_version: int) -> None:
    node.SetParameter("state", json.dumps({**state, "format_version": format_version}))


def read_state(node: Any, format_version: int) -> dict[str, Any]:
    state = json.loads(node.GetParameter("state"))
    if state.pop("format_version") > format_version:
        raise InputError(f"{node.GetName()} was saved by a later UQSegmentation; update the extension to open it.")
    return state


def remove_nodes(*nodes: Any) -> None:
    """When a segmentation goes, Slicer's slice controllers move on to another, and may hide one of its segments."""
    going = [node for node in nodes if node is not None and slicer.mrmlScene.IsNodePresent(node)]
    staying = []
    if any(node.IsA("vtkMRMLSegmentationNode") for node in going):
        staying = [node for node in segmentations() if node not in going and node.GetDisplayNode()]
    shown = [(node.GetDisplayNode(), _visibilities(node)) for node in staying]
    for node in going:
        slicer.mrmlScene.RemoveNode(node)
    for display, visibilities in shown:
        for segment_id, visible in visibilities.items():
            if display.GetSegmentVisibility(segment_id) != visible:
                display.SetSegmentVisibility(segment_id, visible)


def segmentations() -> list[Any]:
    return slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def _visibilities(node: Any) -> dict[str, bool]:
    return {each: node.GetDisplayNode().GetSegmentVisibility(each) for each in node.GetSegmentation().GetSegmentIDs()}
