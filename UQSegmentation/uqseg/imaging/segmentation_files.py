"""Read a segmentation from wherever the user points, with its segments' names if anything gives them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.files import ITK_ENDINGS, NIFTI_ENDINGS, is_dicom_input, read_layers, read_volume
from uqseg.imaging.grid import Grid
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.imaging.volume import Volume
from uqseg.storage.json_file import parsing, read_json

SegmentationSource = str | os.PathLike[str] | Volume | Segmentation
_ENDINGS = (".seg.nrrd", *NIFTI_ENDINGS, *ITK_ENDINGS)
_MOOSE_NAMES = "organ_indices.json"


def read_segmentation(source: SegmentationSource, scans: Collection[Grid]) -> Segmentation:
    """`scans` are the grids that it is meant for. A DICOM SEG does not always tell its own slice step."""
    if isinstance(source, Segmentation):
        return source
    if not isinstance(source, str | os.PathLike):
        return Segmentation.of(read_volume(source), {}, "The mask")
    path = Path(source).expanduser()
    if path.is_dir() and (masks := [file for file in sorted(path.iterdir()) if stem_of(file)]):
        return _read_one_file_a_segment(masks)
    if is_dicom_input(path):
        from uqseg.imaging.dicom.seg import read_seg

        return read_seg(path, scans)
    volumes, header = read_layers(path)
    names = _names_in_header(header) or [_names_beside(path)]
    layers = [
        Layer.of(volume, own, path.name) for volume, own in zip(volumes, names + [{}] * len(volumes), strict=False)
    ]
    return Segmentation(tuple(layers))


def stem_of(file: Path) -> str | None:
    """Its name without the ending, if it is a volume's."""
    ending = next((ending for ending in _ENDINGS if file.name.lower().endswith(ending)), None)
    return file.name[: -len(ending)] if ending and not file.name.startswith(".") else None


def _read_one_file_a_segment(files: Sequence[Path]) -> Segmentation:
    """As TotalSegmentator writes them. Where two overlap, the later stands."""

    def read(file: Path) -> tuple[Grid, np.ndarray]:
        layer = Layer.of(read_volume(file), {}, file.name)
        if len(layer.names) > 1:
            raise InputError(f"{file.name} has several labels; give that file itself, and not its folder.")
        return layer.volume.grid, np.flatnonzero(layer.volume.array)

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        masks = list(pool.map(read, files))
    grid = masks[0][0]
    labels = np.zeros(grid.shape, np.uint16)
    for label, (file, (own, places)) in enumerate(zip(files, masks, strict=True), 1):
        if not own.matches(grid):
            raise InputError(f"{file.name} and {files[0].name} lie on different grids; give the masks of one scan.")
        labels.flat[places] = label
    return Segmentation((Layer(Volume(labels, grid), dict(enumerate(map(stem_of, files), 1))),))


def _names_in_header(header: dict[str, str]) -> list[dict[int, str]]:
    """For each layer: Slicer's in a `.seg.nrrd`, or TotalSegmentator's in a NIfTI extension."""
    if table := re.findall(r'<Label Key="(\d+)"[^>]*><!\[CDATA\[(.*?)\]\]>', header.get("extensions", "")):
        return [{int(label): name for label, name in table}]
    layers: dict[int, dict[int, str]] = {}
    with parsing("The segmentation's header"):
        for key, name in header.items():
            if match := re.fullmatch(r"(Segment(\d+))_Name", key):  # before Slicer 4.11, each had a layer of its own
                layer, label = header.get(f"{match[1]}_Layer", match[2]), header.get(f"{match[1]}_LabelValue", 1)
                layers.setdefault(int(layer), {})[int(label)] = name
    return [layers.get(number, {}) for number in range(min(max(layers, default=-1), len(header)) + 1)]


def _names_beside(path: Path) -> dict[int, str]:
    """From MOOSE's table, or from the `dataset.json` that nnU-Net leaves with its masks."""
    if path.name == "lesions.nii.gz":  # as we write it, with a label for each
        return dict.fromkeys(range(1, 2**16), "lesion")
    for file in path.parent.glob(f"*{_MOOSE_NAMES}"):
        if path.name.startswith(file.name.removesuffix(_MOOSE_NAMES)):
            with parsing(str(file)):
                entries = read_json(file)["organ_indices"].items()
                return {int(label): each["name"] if isinstance(each, dict) else each for label, each in entries}
    if (file := path.with_name("dataset.json")).is_file():
        with parsing(str(file)):
            return {int(label): name for name, label in read_json(file)["labels"].items() if str(label).isdigit()}
    return {}
