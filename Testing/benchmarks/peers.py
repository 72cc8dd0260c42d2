"""Slicer's own tools for filling a structure, on arrays."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from uqseg.walker.seeds import Seeds


def as_image(array, spacing_mm):
    image = vtk.vtkImageData()
    image.SetDimensions(array.shape[::-1])
    image.SetSpacing(spacing_mm[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.ravel(), deep=True))
    return image


def output_of(tool, shape):
    tool.Update()
    return numpy_support.vtk_to_numpy(tool.GetOutput().GetPointData().GetScalars()).reshape(shape)


def grow_from_seeds(structure, prompts, *, with_rim=False):
    """`with_rim` also marks the four sides of the scan as background, since clicks inside alone would fill it all."""
    seeds = Seeds.of(prompts, 1, tuple(slice(0, n) for n in structure.truth.shape)).values.astype(np.int16)
    if with_rim:
        seeds[:, [0, -1]] = seeds[:, :, [0, -1]] = 1
    spare = [(0, max(0, 3 - len(seeds))), (0, 0), (0, 0)]  # it refuses fewer than three slices
    image, seeds = np.pad(structure.image[-1].astype(np.float32), spare, "edge"), np.pad(seeds, spare)
    tool = slicer.vtkImageGrowCutSegment()
    tool.SetIntensityVolume(as_image(image, structure.spacing_mm))
    tool.SetSeedLabelVolume(as_image(seeds, structure.spacing_mm))
    return output_of(tool, seeds.shape)[: len(structure.truth)] == 2


def fill_between_slices(structure, count, inset):
    """Evenly spaced axial slices. It is told where the structure begins and ends."""
    holding, drawn = np.flatnonzero(structure.truth.any((1, 2))), np.zeros(structure.truth.shape, np.int16)
    chosen = holding[(np.linspace(inset, 1 - inset, count) * (len(holding) - 1)).round().astype(int)]
    drawn[chosen] = structure.truth[chosen]
    tool = slicer.vtkITKMorphologicalContourInterpolator()
    tool.SetInputData(as_image(drawn, structure.spacing_mm))
    return output_of(tool, drawn.shape) > 0
