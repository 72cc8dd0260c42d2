"""NRRD and MetaImage through SimpleITK."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import SimpleITK

from uqseg.imaging.grid import Grid
from uqseg.imaging.volume import Volume, check_header


def read_itk(path: Path, *, with_layers: bool) -> tuple[list[Volume], dict[str, str]]:
    """With the fields of the header."""
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    layers = reader.GetNumberOfComponents()
    if with_layers:
        check_header(path.name, [layers * math.prod(reader.GetSize())])
    else:
        check_header(path.name, reader.GetSize(), components=layers)
    image = reader.Execute()
    rank = image.GetDimension()
    kept = min(rank, 3)
    size, spacing, origin, direction = np.ones(3, int), np.ones(3), np.zeros(3), np.eye(3)
    size[:kept], spacing[:kept] = image.GetSize()[:kept], image.GetSpacing()[:kept]
    origin[:kept] = image.GetOrigin()[:kept]
    direction[:kept, :kept] = np.reshape(image.GetDirection(), (rank, rank))[:kept, :kept]
    grid = Grid(tuple(size[::-1].tolist()), spacing[::-1], direction[:, ::-1], origin)
    array = np.moveaxis(SimpleITK.GetArrayFromImage(image).reshape(-1, *grid.shape, layers), -1, 0)
    fields = {key: reader.GetMetaData(key).encode(errors="replace").decode() for key in reader.GetMetaDataKeys()}
    return [Volume(layer, grid) for layer in array.reshape(-1, *grid.shape)], fields
