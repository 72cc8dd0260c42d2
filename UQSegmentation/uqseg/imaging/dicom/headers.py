"""One header for each slice, whether a file holds one slice or many."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pydicom
from pydicom import Dataset, uid

from uqseg.errors import InputError
from uqseg.imaging.dicom.media import Media, StoredFile, starts_like_dicom
from uqseg.imaging.dicom.source import Dicom

_MODALITIES = ("CT", "PT", "MR", "NM")
_IMAGE_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedPETImageStorage,
    uid.LegacyConvertedEnhancedPETImageStorage,
    uid.MRImageStorage,
)
# What tells two images at one position apart, even if an anonymiser has given them one UID.
_IDENTITY = (
    "SOPInstanceUID",
    "ReferencedFrameNumber",
    "ImagePositionPatient",
    "InstanceNumber",
    "AcquisitionTime",
    "TriggerTime",
)
# The functional groups whose fields a single slice has in its header. Of two with one field, the later stands.
_GROUPS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
    "PixelMeasuresSequence",
    "PlaneOrientationSequence",
    "PlanePositionSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CTImageFrameTypeSequence",
    "PETFrameTypeSequence",
    "MRImageFrameTypeSequence",
    "PETFrameCorrectionFactorsSequence",
    "RadiopharmaceuticalUsageSequence",
)
_OF_THE_FILE = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber")


@dataclass(frozen=True)
class StoredPixels:
    """Where a file's pixels begin, so that its header is parsed only once. None if the whole file is deflated."""

    file: StoredFile
    syntax: uid.UID
    offset: int | None


def read_headers(source: Dicom) -> list[list[Dataset]]:
    """Series by series. Each header has its `stored` pixels and `filename`, and a frame its ReferencedFrameNumber."""
    found: dict[str, dict[str, Dataset]] = defaultdict(dict)
    with Media() as media:
        for file in media.files(source.path):
            for header in _slices_in(media, file):
                identity = str([header.get(keyword) for keyword in _IDENTITY])
                found[_series_of(header)][identity] = header  # a second copy, as exports often hold, counts once
    return [list(series.values()) for series in found.values()]


def _series_of(header: Dataset) -> str:
    return header.get("SeriesInstanceUID") or f"{header.Modality} {header.get('SeriesNumber')}"


def _slices_in(media: Media, file: StoredFile) -> list[Dataset]:
    with media.open(file) as stream:
        if not starts_like_dicom(stream):
            return []
        header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        bare_syntax = uid.ImplicitVRLittleEndian if header.original_encoding[0] else uid.ExplicitVRLittleEndian
        syntax = header.file_meta.get("TransferSyntaxUID") or bare_syntax
        offset = None if syntax == uid.DeflatedExplicitVRLittleEndian else stream.tell()
        is_cut_short = "Rows" not in header or (offset is not None and not stream.read(1))
    if is_cut_short and header.file_meta.get("MediaStorageSOPClassUID") in _IMAGE_CLASSES:
        raise InputError("A DICOM slice in the folder is cut short; copy or export the series again.")
    if "Rows" not in header or header.get("Modality") not in _MODALITIES:
        return []
    header.buffer = None  # a zip's stream, which could not be copied
    slices = _frames_of(header) if header.get("PerFrameFunctionalGroupsSequence") else [header]
    for each in slices:
        each.stored, each.filename = StoredPixels(file, syntax, offset), str(file.path)
    return slices


def _frames_of(header: Dataset) -> list[Any]:
    per_frame = header.PerFrameFunctionalGroupsSequence
    if len(per_frame) != int(header.get("NumberOfFrames") or 1):
        raise InputError("A multi-frame DICOM file does not describe each of its frames; export the series again.")
    shared = (header.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
    common = {element.tag: element for element in header if not element.keyword.endswith("FunctionalGroupsSequence")}
    common |= _fields_of(shared)
    frames = []
    for number, groups in enumerate(per_frame, 1):
        frame = Dataset(common | _fields_of(groups))
        frame.add_new("ReferencedFrameNumber", "IS", number)
        frames.append(frame)
    return frames


def _fields_of(groups: Dataset) -> dict[Any, Any]:
    elements = [element for keyword in _GROUPS for item in groups.get(keyword) or () for element in item]
    if "RealWorldValueMappingSequence" in groups:
        elements.append(groups["RealWorldValueMappingSequence"])
    return {element.tag: element for element in elements if element.keyword not in _OF_THE_FILE}
