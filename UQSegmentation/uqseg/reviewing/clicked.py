"""Add a lesion that the model missed, from one click. Only `Surroundings.grow` needs torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from uqseg.errors import InputError
from uqseg.findings.replay import overlapping
from uqseg.findings.review import Review
from uqseg.imaging.grid import Box
from uqseg.imaging.outline import Outline
from uqseg.imaging.resample import bounding_box, resample
from uqseg.imaging.volume import Volume
from uqseg.walker.box import corner_of
from uqseg.walker.prompts import Mark

_FIRST_REACH_VOXELS = 40
_ROOM_VOXELS = 4  # between a lesion and a face of the part that it was sought in


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The scans near a click, as (channels, z, y, x), and the click's voxel within them."""

    image: np.ndarray
    spacing_mm: np.ndarray
    voxel: np.ndarray

    def grow(self) -> np.ndarray:
        """The mask of the structure there."""
        from uqseg.walker.session import ActiveSession

        session = ActiveSession(self.image, self.spacing_mm)
        session.add_click(self.voxel)
        return session.mask


class LesionClick:
    """Grow `surroundings` and give the mask to `take`, until that returns the new lesion's id.

    A whole scan would be slow to copy, so the lesion is sought in a part, which is widened if it proves too small.
    """

    def __init__(self, review: Review, images: Mapping[str, Volume], voxel: ArrayLike) -> None:
        self._review, self._grid, self._reach = review, review.computed.grid, _FIRST_REACH_VOXELS
        self._voxel = Mark.checked(np.asarray(voxel)[None], True, 1, self._grid.shape, 1).voxels[0]
        if review.computed.withheld:
            raise InputError("The scan was flagged and its lesions withheld; run it again with keep_flagged first.")
        if absent := review.computed.study.fingerprints.keys() - images.keys():
            given = ", ".join(f"{role}=..." for role in sorted(absent))
            raise InputError(f"A click needs the scan that the result was made from; give {given} to open_review.")
        self._check_free()
        # The PET leads, as in a correction of a lesion.
        self._scans = [images[role] for role in sorted(images, key=lambda role: (role != "pet", role))]

    def surroundings(self) -> Surroundings:
        grid, box = self._grid, self._box
        parts = [
            scan.array[box] if scan.grid.matches(grid) else resample(scan, grid.cropped(box)) for scan in self._scans
        ]
        return Surroundings(np.stack(parts, dtype=np.float32), grid.spacing_mm, self._voxel - corner_of(box))

    def take(self, mask: np.ndarray) -> int | None:
        """None if the lesion may go on beyond the surroundings, which are then wider."""
        self._check_free()  # the review may have changed meanwhile
        if np.count_nonzero(mask) < 2:  # the clicked voxel is inside whatever the scan shows
            raise InputError("No outline was found at that click; try the lesion's middle, or draw it.")
        corner = corner_of(self._box)
        if self._is_cut(mask):
            self._reach *= 2
            return None
        voxels, others = np.argwhere(mask) + corner, [lesion.outline for lesion in self._review.result.lesions]
        free = mask.copy()
        for at in overlapping(Outline.of(voxels), others):
            free[*(voxels[others[at].holds(voxels)] - corner).T] = False
        pieces = ndimage.label(free, np.ones((3, 3, 3)))[0]
        own = free & (pieces == pieces[*(self._voxel - corner)])
        return self._review.add(Outline.of(np.argwhere(own) + corner), clicked=True)

    @property
    def _box(self) -> Box:
        spacing_mm = self._grid.spacing_mm
        reach = np.ceil(self._reach * spacing_mm.prod() ** (1 / 3) / spacing_mm).astype(int).clip(2 * _ROOM_VOXELS)
        low, high = (self._voxel - reach).clip(0), np.minimum(self._voxel + reach + 1, self._grid.shape)
        return tuple(map(slice, low.tolist(), high.tolist()))

    def _is_cut(self, mask: np.ndarray) -> bool:
        return any(
            (side.start > 0 and inner.start < _ROOM_VOXELS)
            or (side.stop < size and side.start + inner.stop > side.stop - _ROOM_VOXELS)
            for inner, side, size in zip(bounding_box(mask) or (), self._box, self._grid.shape, strict=False)
        )

    def _check_free(self) -> None:
        if (lesion := self._review.lesion_at(self._voxel.tolist())) is not None:
            raise InputError(f"That click is in lesion {lesion.id}; accept or correct that one.")
