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
from pydicom.tag import Tag

from uqseg.imaging.dicom.media import Media, StoredFile

_PIXEL_TAGS = [
    Tag(keyword)
    for keyword in (
        "SamplesPerPixel",
        "NumberOfFrames",
        "Rows",
        "Columns",
        "BitsAllocated",
        "BitsStored",
        "HighBit",
        "PixelRepresentation",
        "PixelData",
        "FloatPixelData",
        "DoubleFloatPixelData",
    )
]


def stored_pixels(slices: Sequence[Dataset]) -> Iterator[tuple[int, np.ndarray]]:
    """Each slice's index and numbers, file by file."""
    by_file: dict[StoredFile, list[int]] = defaultdict(list)
    for at, header in enumerate(slices):
        by_file[header.stored].append(at)
    with Media() as media:
        for file, indices in by_file.items():
            frames = _frames_in(media, file)
            for at in indices:
                yield at, frames[slices[at].get("ReferencedFrameNumber", 1) - 1]


def _frames_in(media: Media, file: StoredFile) -> np.ndarray:
    """pydicom notices a file that is cut short; ITK has the decoders for compressed ones."""
    with media.open(file) as stream:
        image = pydicom.dcmread(stream, force=True, specific_tags=_PIXEL_TAGS)
    image.PhotometricInterpretation = "MONOCHROME2"  # the other kind is only shown inverted, but ITK inverts its values
    bare_syntax = uid.ImplicitVRLittleEndian if image.original_encoding[0] else uid.ExplicitVRLittleEndian
    syntax = image.file_meta.setdefault("TransferSyntaxUID", bare_syntax).value
    frames = _decompressed(image) if syntax.is_compressed and image.PixelData else image.pixel_array
    return frames.reshape(-1, image.Rows, image.Columns)


def _decompressed(image: Dataset) -> np.ndarray:
    """ITK reads only files, and would rescale every frame as the first. So it gets one with the pixels alone."""
    syntax = image.file_meta.TransferSyntaxUID
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = syntax
    image.SOPClassUID, image.SOPInstanceUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "2.25.1"
    with tempfile.TemporaryDirectory(prefix="uqseg-") as folder:
        file = Path(folder, "pixels.dcm")
        image.save_as(file, enforce_file_format=True)
        try:
            return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(file), imageIO="GDCMImageIO"))
        except RuntimeError:
            return image.pixel_array
