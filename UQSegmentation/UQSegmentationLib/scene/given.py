"""The scene's segmentations and label maps, as lesions to review or as organs."""

from __future__ import annotations

from typing import Any

import slicer

from uqseg.errors import InputError
from uqseg.findings.kinds import MapName
from uqseg.imaging.grid import Grid
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.imaging.volume import Volume
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import LABELMAP, move_labelmap, set_geometry

_MADE_BY_US = ("Segmentation", "Missed", "Working", *(name.value for name in MapName))
_KINDS = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")


def loaded_segmentations() -> list[Any]:
    """Those that are no part of a review or a correction."""
    owners = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    ours = {owner.GetNodeReference(role) for owner in owners for role in _MADE_BY_US}
    nodes = (node for kind in _KINDS for node in slicer.util.getNodesByClass(kind))
    return [node for node in nodes if node not in ours and not node.GetHideFromEditors()]


def is_node(source: Any) -> bool:
    return hasattr(source, "IsA")


def read_given(node: Any, frame: Frame, grid: Grid, *, shown_only: bool) -> Segmentation:
    """The node is left as it is. Contours, as of an RTSTRUCT, are filled on `grid`."""
    if node.IsA("vtkMRMLVolumeNode"):
        return Segmentation.of(frame.volume(node), _names_of_colours(node), node.GetName())
    display, own = node.GetDisplayNode(), node.GetSegmentation()
    ids = [each for each in own.GetSegmentIDs() if not (shown_only and display) or display.GetSegmentVisibility(each)]
    if own.GetNumberOfSegments() and not ids:
        raise InputError(f"Every segment of {node.GetName()} is hidden; show those that are to be reviewed.")
    if ids and own.GetSourceRepresentationName() != LABELMAP:
        own = _filled(node, frame, grid)
    names: dict[Any, dict[int, str | None]] = {}
    for segment in map(own.GetSegment, ids):
        names.setdefault(segment.GetRepresentation(LABELMAP), {})[segment.GetLabelValue()] = segment.GetName()
    layers = []
    for image, labels in names.items():
        if image is not None and not image.IsEmpty() and image.GetPointData().GetScalars() is not None:
            moved = slicer.vtkOrientedImageData()
            moved.DeepCopy(image)
            move_labelmap(moved, node.GetParentTransformNode(), frame.parent)
            array, own_grid = frame.oriented(moved)
            layers.append(Layer(Volume(array.astype("uint16"), own_grid), labels))
    return Segmentation(tuple(layers))


def _filled(node: Any, frame: Frame, grid: Grid) -> Any:
    copy = slicer.vtkMRMLSegmentationNode()
    copy.GetSegmentation().DeepCopy(node.GetSegmentation())
    copy.GetSegmentation().RemoveRepresentation(LABELMAP)
    set_geometry(copy, frame, grid)
    if not copy.GetSegmentation().CreateRepresentation(LABELMAP):
        raise InputError(f"The segmentation {node.GetName()} has no labelmap; convert it in the Segmentations module.")
    filled = slicer.vtkSegmentation()
    filled.DeepCopy(copy.GetSegmentation())
    return filled


def _names_of_colours(node: Any) -> dict[int, str]:
    """Only from a table that came with it. Slicer's own would call any label 1 tissue, and any 2 bone."""
    display = node.GetDisplayNode()
    colours = display and display.GetColorNode()
    if not colours or colours.GetSingletonTag():
        return {}
    return {label: colours.GetColorName(label) for label in range(1, colours.GetNumberOfColors())}
