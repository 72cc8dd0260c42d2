"""Volumes out of the scene and into it, with their transforms accounted for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from uqseg.errors import InputError
from uqseg.imaging.grid import LPS_TO_RAS, Grid
from uqseg.imaging.volume import Volume, check_header
from UQSegmentationLib.scene.placement import has_voxels, is_acquisition_transform, placement, stored_grid

SUV_UNITS = ("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight")
_SUV_CODES = (SUV_UNITS[0], "g/ml{SUVbw}")


@dataclass(frozen=True, eq=False)
class Frame:
    """The space that the core works in: that of the nodes under `parent`, moved by `matrix` (RAS, 4 x 4)."""

    parent: Any
    matrix: np.ndarray

    @classmethod
    def of_scan(cls, node: Any) -> Frame:
        """The world, as it is now. A registration that bends a scan is left out: it would falsify the scan's volumes.

        The transform that DICOM import adds for uneven slices is the truth, so that one is applied.
        """
        parent, to_world = own_frame(node).parent, vtk.vtkMatrix4x4()
        if parent is None or is_acquisition_transform(parent):
            return cls(None, np.eye(4))
        if parent.IsTransformToWorldLinear():
            parent.GetMatrixTransformToWorld(to_world)
        return cls(parent, slicer.util.arrayFromVTKMatrix(to_world))

    def volume(self, node: Any) -> Volume:
        """A node's voxels, not copied unless a transform bends them."""
        data = node.GetImageData()
        if not has_voxels(node):
            raise InputError(f"The volume {node.GetName()} is empty; choose one with an image in it.")
        check_header(node.GetName(), data.GetDimensions(), components=data.GetNumberOfScalarComponents())
        image, (parent, own_grid) = slicer.vtkOrientedImageData(), self.placed(node)
        image.ShallowCopy(data)
        image.SetGeometryFromImageToWorldMatrix(slicer.util.vtkMatrixFromArray(own_grid.ijk_to_ras))
        transform = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parent, self.parent, transform)
        linear = vtk.vtkTransform()
        if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
            array, grid = self.oriented(image, slicer.util.arrayFromVTKMatrix(linear.GetMatrix()))
        else:
            bent = slicer.vtkOrientedImageData()
            bent.DeepCopy(image)
            air = [data.GetScalarRange()[0]] * 4
            slicer.vtkOrientedImageDataResample.TransformOrientedImage(bent, transform, False, False, True, air)
            array, grid = self.oriented(bent)
        return Volume(array, grid, "slicer" if is_suv(node) else None)

    def placed(self, node: Any) -> tuple[Any, Grid]:
        """As `placement`; but a frame under the volume's own transform, as in older scenes, takes it as it is."""
        parent = node.GetParentTransformNode()
        return (parent, stored_grid(node)) if parent is self.parent else placement(node)

    def oriented(self, image: Any, to_parent: np.ndarray | None = None) -> tuple[np.ndarray, Grid]:
        """The array and grid of a `vtkOrientedImageData`, whose extent need not start at 0."""
        matrix, start = vtk.vtkMatrix4x4(), np.eye(4)
        image.GetImageToWorldMatrix(matrix)
        start[:3, 3] = image.GetExtent()[::2]
        array = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        to_frame = self.matrix if to_parent is None else self.matrix @ to_parent
        return array, Grid.from_ijk_to_ras(array.shape, to_frame @ slicer.util.arrayFromVTKMatrix(matrix) @ start)

    def ijk_to_parent(self, grid: Grid) -> Any:
        return slicer.util.vtkMatrixFromArray(np.linalg.inv(self.matrix) @ grid.ijk_to_ras)

    def to_world(self, point_lps: np.ndarray) -> np.ndarray:
        """In RAS, under the parent transform as it is now."""
        transform = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(self.parent, None, transform)
        return np.array(transform.TransformPoint((np.linalg.inv(self.matrix) @ LPS_TO_RAS @ [*point_lps, 1])[:3]))

    def voxels_at(self, grid: Grid, points_ras: Sequence[Sequence[float]]) -> np.ndarray:
        """The grid's voxels at these points of the world, if it has any there: one a row, each once, and in order."""
        transform = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(None, self.parent, transform)
        points = np.array([(*transform.TransformPoint(point), 1) for point in points_ras])
        indices = grid.to_index((points @ (LPS_TO_RAS @ self.matrix).T)[:, :3])
        voxels = np.floor(indices.round(3) + 0.5).astype(np.intp)  # midway between two slices, Slicer shows the later
        voxels = voxels[((voxels >= 0) & (voxels < grid.shape)).all(1)]
        return voxels[np.sort(np.unique(voxels, axis=0, return_index=True)[1])]

    def index_to_world(self, grid: Grid, near_index: np.ndarray) -> np.ndarray:
        """From an array index to RAS, 4 x 4. Under a transform that bends, it holds only near that voxel."""
        point, *ends = (self.to_world(grid.to_lps(near_index + step)) for step in (np.zeros(3), *np.eye(3)))
        matrix = np.eye(4)
        matrix[:3, :3] = (np.array(ends) - point).T
        matrix[:3, 3] = point - matrix[:3, :3] @ near_index
        return matrix

    def add_node(self, kind: str, name: str) -> Any:
        node = slicer.mrmlScene.AddNewNodeByClass(kind, slicer.mrmlScene.GenerateUniqueName(name))
        node.SetAndObserveTransformNodeID(self.parent and self.parent.GetID())
        return node

    def add_volume(self, volume: Volume, name: str, kind: str = "vtkMRMLScalarVolumeNode") -> Any:
        node = self.add_node(kind, name)
        node.CreateDefaultDisplayNodes()
        self.put_volume(node, volume)
        if volume.suv_source is not None:
            mark_as_suv(node)
        return node

    def put_volume(self, node: Any, volume: Volume) -> None:
        with slicer.util.NodeModify(node):
            node.SetIJKToRASMatrix(self.ijk_to_parent(volume.grid))
            slicer.util.updateVolumeFromArray(node, volume.array)


WORLD = Frame(None, np.eye(4))


def own_frame(node: Any) -> Frame:
    """The space of a node's own voxels, before any transform."""
    if node is not None and node.IsA("vtkMRMLVolumeNode") and has_voxels(node):
        return Frame(placement(node)[0], np.eye(4))
    return Frame(node and node.GetParentTransformNode(), np.eye(4))


def grid_of(node: Any) -> Grid:
    """In the volume's own frame."""
    return placement(node)[1]


def world_grid(node: Any) -> Grid:
    """With any linear transform applied."""
    grid = grid_of(node)
    return Grid.from_ijk_to_ras(grid.shape, Frame.of_scan(node).matrix @ grid.ijk_to_ras)


def units_of(node: Any) -> str | None:
    units = node.GetVoxelValueUnits() if node.IsA("vtkMRMLScalarVolumeNode") else None
    return units.GetCodeValue() if units else None


def is_suv(node: Any) -> bool:
    return units_of(node) in _SUV_CODES


def mark_as_suv(node: Any) -> None:
    """The same mark that Slicer's PET DICOM extension sets. It is saved with the scene."""
    units = slicer.vtkCodedEntry()
    units.SetValueSchemeMeaning(*SUV_UNITS)
    node.SetVoxelValueUnits(units)


def in_scene(node: Any) -> bool:
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))
