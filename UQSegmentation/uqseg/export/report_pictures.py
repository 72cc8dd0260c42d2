"""The report's pictures. They are kept beside it, so that it can follow a review where the scan is not at hand."""

from __future__ import annotations

import base64
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from uqseg.export.colours import Colour
from uqseg.export.pictures import STRIPES, Painter, with_lesions
from uqseg.findings.lesion import Region
from uqseg.findings.result import Result

_PROJECTION = "projection.png"
_COVERED_GREY = 128


class ReportPictures:
    """Each comes as an address for an `img`. `earlier` has the encoded pictures of the same result, by name."""

    def __init__(self, result: Result, earlier: Mapping[str, bytes]) -> None:
        self._result, self._painter, self._files = result, Painter(result), dict(earlier)

    def close_up(self, region: Region, colour: Colour) -> str | None:
        name = _name_of(region)
        if self._result.study.images and region.outline:
            self._files[name] = _encoded(self._painter.close_up(region, colour), "JPEG")
        return _address(self._files[name], "jpeg") if name in self._files else None

    def projection(self, lesions: Sequence[tuple[Region, Colour]]) -> str:
        if self._result.study.images or _PROJECTION not in self._files:
            self._files[_PROJECTION] = _encoded(self._painter.projection(), "PNG")
        picture = with_lesions(_decoded(self._files[_PROJECTION]), self._result.grid, lesions)
        return _address(_encoded(picture, "PNG"), "png")

    def save(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            archive.comment = self._result.notice.encode()
            for name, content in sorted(self._files.items()):
                archive.writestr(zipfile.ZipInfo(name), content)


def pictures_in_archive(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pictures_in_version_1_report(page: bytes, result: Result) -> dict[str, bytes]:
    """It had them nowhere else. What its lesions covered of the projection becomes grey."""
    found = re.findall(r'<img src="data:image/\w+;base64,([^"]+)" alt="([^"]+)">', page.decode(errors="replace"))
    by_caption = {caption: base64.b64decode(text) for text, caption in found}
    captions = {f"Axial slice through lesion {lesion.id}": _name_of(lesion) for lesion in result.lesions}
    captions |= {f"Axial slice through region {region.id}": _name_of(region) for region in result.candidates}
    files = {name: by_caption[caption] for caption, name in captions.items() if caption in by_caption}
    if front := by_caption.get("The scan seen from the front"):
        picture = _decoded(front)
        is_stripe = (np.abs(picture - np.multiply(STRIPES, 255)) < 1).all(-1)
        picture[(np.ptp(picture, axis=-1) > 0) & ~is_stripe & (not result.withheld)] = _COVERED_GREY
        files[_PROJECTION] = _encoded(picture, "PNG")
    return files


def _name_of(region: Region) -> str:
    return f"{region.outline.digest}.jpg"


def _encoded(picture: np.ndarray, kind: str) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, kind, quality=88, subsampling=0)
    return encoded.getvalue()


def _decoded(content: bytes) -> np.ndarray:
    return np.array(Image.open(io.BytesIO(content)))


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
