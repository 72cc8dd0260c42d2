"""The stored numbers of a series' slices."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset
from pydicom.pixels import pixel_array

from uqseg.imaging.dicom.headers import StoredPixels
from uqseg.imaging.dicom.media import Media

_LAYOUT = ("NumberOfFrames", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def stored_pixels(slices: Sequence[Dataset]) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's index and numbers, file by file."""
    by_file: dict[StoredPixels, list[int]] = defaultdict(list)
    for at, header in enumerate(slices):
        by_file[header.stored].append(at)
    with Media() as media:
        for stored, indices in by_file.items():
            frames = _frames_in(media, stored, slices[indices[0]])
            for at in indices:
                yield at, frames[slices[at].get("ReferencedFrameNumber", 1) - 1]


def _frames_in(media: Media, stored: StoredPixels, header: Dataset) -> np.ndarray:
    """pydicom notices a file that is cut short; ITK has the decoders for compressed ones."""
    with media.open(stored.file) as stream:
        if stored.offset is None:
            rest: Dataset = pydicom.dcmread(stream, force=True)
        else:
            stream.seek(stored.offset)
            rest = read_dataset(stream, stored.syntax.is_implicit_VR, stored.syntax.is_little_endian)
    elements = [header[key] for key in _LAYOUT if key in header] + [rest[key] for key in _PIXELS if key in rest]
    image = Dataset({element.tag: element for element in elements})
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = stored.syntax
    image.SamplesPerPixel = 1
    image.PhotometricInterpretation = "MONOCHROME2"  # the other kind is only shown inverted, but ITK inverts its values
    frames = _decompressed(image) if stored.syntax.is_compressed and image.PixelData else pixel_array(image)
    return frames.reshape(-1, image.Rows, image.Columns)


def _decompressed(image: Dataset) -> np.ndarray:
    """ITK reads only files, and would rescale every frame as the first. So it gets one with the pixels alone."""
    image.SOPClassUID, image.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "2.25.1"
    with tempfile.TemporaryDirectory(prefix="uqseg-") as folder:
        file = Path(folder, "pixels.dcm")
        image.save_as(file, enforce_file_format=True)
        try:
            return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(file), imageIO="GDCMImageIO"))
        except RuntimeError:
            return pixel_array(image)
