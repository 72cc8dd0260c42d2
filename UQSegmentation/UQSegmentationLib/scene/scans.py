"""Which of the scene's volumes are the CT and the PET. A role is never guessed from the values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import slicer

from uqseg.findings.kinds import MapName
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import is_suv

CONVERTED = "UQSegmentation.suv"  # the role in which a DICOM PET refers to its copy in SUV
_MADE_BY_US = (CONVERTED, *(name.value for name in MapName), "Uncertainty")
_MODALITIES = {"CT": "ct", "PT": "pet"}
_WORDS = {"ct": "ct", "ctres": "ct", "pet": "pet", "pt": "pet", "suv": "pet", "suvbw": "pet"}


def role_of(node: Any, channels: Sequence[str] = ()) -> str | None:
    """By its units, DICOM modality or name. With a model's `channels`, nnU-Net's `CASE_0001` is a name too."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    if is_suv(node):
        return "pet"
    if modality := item and hierarchy.GetItemAttribute(item, "DICOM.Modality"):
        return _MODALITIES.get(modality)
    named = [role for at, role in enumerate(channels) if node.GetName().endswith(f"_{at:04d}")]
    named += [_WORDS[word] for word in re.findall("[a-z]+", node.GetName().lower()) if word in _WORDS][-1:]
    return named[0] if named else None


def loaded_volumes() -> list[Any]:
    """Grey volumes that the user loaded, oldest first."""
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    owners = [*volumes, *slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")]
    ours = {owner.GetNodeReference(role) for owner in owners for role in _MADE_BY_US}
    grey = (node for node in volumes if node.GetClassName() == "vtkMRMLScalarVolumeNode")
    return [node for node in grey if node not in ours and not node.GetHideFromEditors()]


def evident_scans(chosen: dict[str, Any], channels: Sequence[str] = ()) -> dict[str, Any]:
    """Fill the gaps in `chosen`, by role, with the only volume of that role or the only one on show.

    Series of different DICOM studies are never paired.
    """
    found = dict(chosen)
    for role in [role for role in ("pet", "ct") if found.get(role) is None]:
        studies = {_study_of(node) for node in found.values() if node is not None} - {None}
        fitting = [node for node in loaded_volumes() if role_of(node, channels) == role and node not in found.values()]
        fitting = [node for node in fitting if not studies or _study_of(node) in (*studies, None)]
        if len(fitting) > 1:
            fitting = [node for node in fitting if any(views.shows(view, node) for view in views.on_screen())]
        found[role] = fitting[0] if len(fitting) == 1 else None
    return found


def _study_of(node: Any) -> str | None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return (item and hierarchy.GetItemUID(hierarchy.GetItemParent(item), "DICOM")) or None
