"""The settings nodes of Segment Editors: Slicer's own, and the one that corrections paint through."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import slicer


def editor_node(tag: str) -> Any:
    """Made if the scene has none."""
    node = slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag(tag)
        node = slicer.mrmlScene.AddNode(node)
    return node


def open_editor_on(segmentation: Any, segment_id: str, source: Any, ours: Collection[Any]) -> None:
    """For when the user goes to the Segment Editor module, unless it is at work on a segmentation not in `ours`."""
    node = editor_node("SegmentEditor")
    if node.GetSegmentationNode() in (None, *ours):
        with slicer.util.NodeModify(node):
            if node.GetSegmentationNode() is not segmentation:
                node.SetAndObserveSegmentationNode(segmentation)
                node.SetAndObserveSourceVolumeNode(source)
            node.SetSelectedSegmentID(segment_id)
