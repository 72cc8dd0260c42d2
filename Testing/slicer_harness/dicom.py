"""Series as Slicer's DICOM module loads them: raw values, one step for all slices, and a transform for the rest."""

import subprocess
import sys
import tempfile
import types
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
import slicer
import vtk
from vtk.util import numpy_support

import uqseg
from uqseg.imaging.resample import resample

_SLICERS_TOLERANCE_MM = 1e-3
_TO_RAS = np.array([-1, -1, 1])


def load(folder):
    series, files = defaultdict(list), {}
    for file in Path(folder).rglob("*"):
        if (
            file.is_file()
            and pydicom.misc.is_dicom(file)
            and (header := pydicom.dcmread(file)).Modality in ("CT", "PT")
        ):
            series[header.SeriesInstanceUID].append(header)
            files[header.SOPInstanceUID] = str(file)
    slicer.dicomDatabase = types.SimpleNamespace(fileForInstance=lambda uid: files.get(uid, ""))
    return [_volume(sorted(slices, key=lambda s: float(s.ImagePositionPatient[2]))) for slices in series.values()]


def load_seg(file, grid):
    """Each segment's voxels of the grid, by dcmqi, which is the reader behind Slicer's import."""
    with tempfile.TemporaryDirectory() as folder:
        reader = Path(sys.executable).with_name("segimage2itkimage")
        subprocess.run([reader, "--inputDICOM", file, "--outputDirectory", folder], check=True, capture_output=True)
        masks = [uqseg.read_volume(path) for path in sorted(Path(folder).glob("*.nrrd"), key=lambda p: int(p.stem))]
    return [np.argwhere(resample(mask, grid, order=0, fill=0)) for mask in masks]


def _volume(slices):
    first = slices[0]
    positions = np.array([header.ImagePositionPatient for header in slices], float) * _TO_RAS
    directions = np.reshape(first.ImageOrientationPatient, (2, 3)) * _TO_RAS
    step = np.cross(*directions) * ((positions[1] - positions[0]) @ np.cross(*directions))
    matrix = np.eye(4)
    matrix[:3] = np.stack([*directions * np.array(first.PixelSpacing, float)[::-1, None], step, positions[0]], 1)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", f"{first.SeriesNumber}: Unnamed Series")
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(matrix))
    values = [header.pixel_array * float(header.RescaleSlope) + float(header.RescaleIntercept) for header in slices]
    slicer.util.updateVolumeFromArray(node, np.array(values, np.float32))
    node.CreateDefaultDisplayNodes()
    node.SetAttribute("DICOM.instanceUIDs", " ".join(header.SOPInstanceUID for header in slices))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "Study")
    hierarchy.SetItemUID(study, "DICOM", first.StudyInstanceUID)
    hierarchy.SetItemAttribute(hierarchy.CreateItem(study, node), "DICOM.Modality", first.Modality)
    shifts = positions - positions[0] - np.arange(len(slices))[:, None] * step
    if np.abs(shifts).max() > _SLICERS_TOLERANCE_MM:
        _add_acquisition_transform(node, shifts)
    return node


def _add_acquisition_transform(node, shifts):
    field, directions, bend = vtk.vtkImageData(), vtk.vtkMatrix4x4(), slicer.vtkOrientedGridTransform()
    field.SetDimensions(2, 2, len(shifts))
    field.SetOrigin(node.GetOrigin())
    field.SetSpacing(np.multiply(node.GetSpacing(), (*node.GetImageData().GetDimensions()[:2], 1)))
    field.GetPointData().SetScalars(numpy_support.numpy_to_vtk(shifts.repeat(4, 0), deep=True))
    node.GetIJKToRASDirectionMatrix(directions)
    bend.SetGridDirectionMatrix(directions)
    bend.SetDisplacementGridData(field)
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", f"{node.GetName()} acquisition transform")
    parent.SetAndObserveTransformToParent(bend)
    node.SetAndObserveTransformNodeID(parent.GetID())
