"""Bring a PET node to SUV, once."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import slicer

from uqseg.errors import InputError
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.files import read_volume
from uqseg.imaging.volume import Volume
from UQSegmentationLib.scene.frame import is_suv, mark_as_suv, units_of
from UQSegmentationLib.scene.placement import has_voxels, is_acquisition_transform, placement, stored_grid
from UQSegmentationLib.scene.scans import CONVERTED

_CHANGED = "The PET was changed after it was loaded from DICOM; load it again, or say that it is in SUV."


def dicom_files(node: Any) -> list[str] | None:
    """Slice by slice. None if the volume did not come from DICOM, and empty if Slicer's database has lost it."""
    database, uids = getattr(slicer, "dicomDatabase", None), (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    if not uids:
        return None
    files = [database.fileForInstance(uid) for uid in uids] if database else []
    return files if all(files) else []


def needs_confirming(node: Any) -> bool:
    """Whether only the user can say that the node is in SUV."""
    return not is_suv(node) and not dicom_files(node) and node.GetNodeReference(CONVERTED) is None


def in_suv(node: Any, *, confirmed: bool = False, **facts: Any) -> Any:
    """The node itself, or for a DICOM PET without SUV a converted copy. `facts` are those of `uqseg.Dicom`.

    An earlier copy serves again, unless either has been moved since.
    """
    if is_suv(node):
        return node
    if "SUV" in (units := units_of(node) or ""):
        raise InputError(f"The PET is in {units}, not SUV by body weight; load it as SUVbw.")
    if confirmed or not has_voxels(node):
        return node
    earlier: Any = None if facts else node.GetNodeReference(CONVERTED)
    parent, grid = placement(node)
    if has_voxels(earlier) and earlier.GetParentTransformNode() is parent and stored_grid(earlier).matches(grid):
        return earlier
    if not (files := dicom_files(node)):
        return node
    # The values are read again, since Slicer's own reader can round a PET's slice-by-slice scaling.
    pet = read_volume(Dicom(files, **facts), role="pet")
    if _is_slice_by_slice(pet):
        array = _in_order_of(files, pet, node)
    else:
        _check_still_in_place(node, pet)
        array, grid = pet.array, pet.grid
        parent = parent.GetParentTransformNode() if is_acquisition_transform(parent) else parent
    converted = _node_in_suv(node, array)
    converted.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    converted.SetAndObserveTransformNodeID(parent and parent.GetID())
    node.SetNodeReferenceID(CONVERTED, None if facts else converted.GetID())
    return converted


def _is_slice_by_slice(pet: Volume) -> bool:
    """Whether each plane is one file's, as in Slicer's node: not a frame, and not interpolated."""
    from uqseg.imaging.dicom.stack import stack  # slow to load

    return "ReferencedFrameNumber" not in pet.dicom_headers[0] and stack(pet.dicom_headers).places is None


def _in_order_of(files: list[str], pet: Volume, node: Any) -> np.ndarray:
    places = {str(header.filename): at for at, header in enumerate(pet.dicom_headers)}
    if pet.array.shape != slicer.util.arrayFromVolume(node).shape or len(places) != len(files):
        raise InputError(_CHANGED)
    return np.take(pet.array, [places[str(Path(file))] for file in files], 0)


def _check_still_in_place(node: Any, pet: Volume) -> None:
    """The node must have the series' size, and begin at one of its slices."""
    stored = stored_grid(node)
    positions = np.array([header.ImagePositionPatient for header in pet.dicom_headers], float)
    is_at_a_slice = np.abs(positions - stored.origin_mm).max(1).min() < 0.01
    is_unturned = np.allclose(stored.direction[:, 1:], pet.grid.direction[:, 1:], atol=1e-3)
    if stored.shape != (len(positions), *pet.grid.shape[1:]) or not (is_at_a_slice and is_unturned):
        raise InputError(_CHANGED)


def _node_in_suv(node: Any, array: np.ndarray) -> Any:
    converted = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", f"{node.GetName()} SUVbw")
    converted.SetAttribute("DICOM.instanceUIDs", node.GetAttribute("DICOM.instanceUIDs"))
    slicer.util.updateVolumeFromArray(converted, array)
    converted.CreateDefaultDisplayNodes()
    mark_as_suv(converted)
    return converted
