"""NIfTI through nibabel, because ITK reads a file cut short as zeros, turns NaN into 0 and drops shear."""

from __future__ import annotations

import gzip
import math
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from uqseg.imaging.grid import LPS_TO_RAS, Grid
from uqseg.imaging.volume import Volume, check_header

_SCANNER = 1
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres and microns; the rest are millimetres or unstated


def read_nifti(path: Path, *, with_layers: bool) -> tuple[list[Volume], dict[str, str]]:
    """With the text of the header's extensions."""
    header: Any = nibabel.load(path).header
    size = header.get_data_shape()
    components = len(header.get_data_dtype().names or "1")
    if with_layers:
        check_header(path.name, [math.prod(size)], components=components)
    else:
        check_header(path.name, size[:4], components=components * math.prod(size[4:]))
    stream: Any = nibabel.openers.ImageOpener(str(path))
    with stream:
        image_type = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
        array = np.asarray(image_type.from_file_map({"image": nibabel.FileHolder(fileobj=stream)}, mmap=False).dataobj)
        stream.read(1024)  # gzip verifies its checksum only on reaching the end
    array = array.reshape((*(*size, 1, 1)[:3], -1), order="F").T
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    grid, text = _grid_of(header, array.shape[1:]), b"".join(extension.content for extension in header.extensions)
    return [Volume(layer, grid) for layer in array], {"extensions": text.decode(errors="replace")}


def write_nifti(volume: Volume, path: Path, *, description: str = "") -> None:
    affine = volume.grid.ijk_to_ras
    image = nibabel.Nifti1Image(volume.array.T, affine)
    image.set_sform(affine, _SCANNER)
    if not volume.grid.is_sheared:  # which a qform cannot express
        image.set_qform(affine, _SCANNER)
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode("ascii", "replace")[:79]
    image.to_filename(path)


def has_description(path: Path, description: str) -> bool:
    """Whether `write_nifti` wrote the file with it."""
    try:
        header: Any = nibabel.load(path).header
    except (OSError, EOFError, zlib.error, nibabel.filebasedimages.ImageFileError):
        return False
    return bool(header["descrip"] == description.encode())


def array_in(content: bytes) -> np.ndarray:
    """That of a `.nii.gz` file which `write_nifti` wrote."""
    return np.asarray(nibabel.Nifti1Image.from_bytes(gzip.decompress(content)).dataobj).T


def _grid_of(header: Any, shape: tuple[int, ...]) -> Grid:
    """The geometry that Slicer would give: of the header's two, the sform unless only the qform is the scanner's."""
    zooms = np.array([*header.get_zooms(), 1, 1][:3], float)
    if header["sform_code"] == _SCANNER or (header["sform_code"] and not header["qform_code"]):
        affine = header.get_sform()
    else:
        affine = header.get_qform() if header["qform_code"] else LPS_TO_RAS * [*zooms, 1]
    grid = Grid.from_ijk_to_ras(shape, affine)
    # nnU-Net rounds a size computed from the header's own spacing, so its last digit can matter.
    spacing = zooms[::-1] if np.allclose(zooms[::-1], grid.spacing_mm, rtol=1e-5) else grid.spacing_mm
    to_mm = _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return Grid(shape, spacing * to_mm, grid.direction, grid.origin_mm * to_mm)
