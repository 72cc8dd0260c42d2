"""The scan that a result is about."""

from __future__ import annotations

import functools
import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from uqseg.imaging.acquisition import Acquisition
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.volume import Volume


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Knows an image by its content, whatever its file, number type or axis order. Version 1 recorded neither part.

    `suv_factors` turned a DICOM PET into SUV. They stand in for a typed weight, dose or time, which is not kept.
    """

    digest: str | None = None
    grid: Grid | None = None
    from_dicom: bool = False
    suv_factors: tuple[float, ...] = ()

    @classmethod
    def of(cls, image: Volume) -> Fingerprint:
        order, digest = AxisOrder.towards(image.grid, "LPS"), hashlib.sha256()
        for layer in order.view(image.array):
            digest.update(zlib.crc32(np.ascontiguousarray(layer, "<f4").data).to_bytes(4))
        return cls(digest.hexdigest()[:32], order.turn(image.grid), bool(image.dicom_headers), image.suv_factors)

    def fits(self, image: Volume) -> bool:
        if self.grid is None:
            return True
        other = Fingerprint.of(image)
        return other.digest == self.digest and other.grid is not None and other.grid.matches(self.grid)


@dataclass(frozen=True, eq=False)
class Study:
    """The scan that a result is about. It holds no name, date or path.

    Attributes:
        grid: What every outline and map lies on.
        fingerprints: One for each image, by role: "ct", "pet", or "image" for any other first channel.
        suv_source: Who vouches that the PET is in SUVbw: "dicom", "slicer" or "user". None if nobody does.
        images: The volumes by role, as far as they are at hand. They are not saved with a result.

    Example:
        >>> sorted(result.study.images), result.study.has_suv
        (['ct', 'pet'], True)
    """

    grid: Grid
    fingerprints: Mapping[str, Fingerprint]
    suv_source: str | None = None
    images: Mapping[str, Volume] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, grid: Grid, images: Mapping[str, Volume]) -> Study:
        fingerprints = {role: Fingerprint.of(image) for role, image in images.items()}
        return cls(grid, fingerprints, images["pet"].suv_source if "pet" in images else None, images)

    @property
    def has_suv(self) -> bool:
        return self.suv_source is not None

    @property
    def acquisition(self) -> Acquisition | None:
        """The PET's, while it is at hand and came from DICOM. It has patient details, so it is never saved."""
        return self.images["pet"].acquisition if "pet" in self.images else None

    @functools.cached_property
    def digest(self) -> str | None:
        """Of all its images. None for a result of format version 1."""
        digests = [str(each.digest) for _, each in sorted(self.fingerprints.items()) if each.digest]
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:32] if digests else None

    @property
    def absent_roles(self) -> list[str]:
        """The images that a lesion is measured on, and that are not at hand."""
        needed = {"ct": "ct" in self.fingerprints, "pet": self.has_suv}
        return [role for role, is_needed in needed.items() if is_needed and role not in self.images]

    def with_images(self, images: Mapping[str, Volume]) -> Study:
        """The PET has units only if it had them when the result was made."""
        own = {role: image for role, image in images.items() if role in self.fingerprints}
        if "pet" in own:
            own["pet"] = replace(own["pet"], suv_source=self.suv_source)
        return replace(self, images=own)
