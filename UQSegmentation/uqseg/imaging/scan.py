"""One patient's volumes, checked, with the grid that the results will lie on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from uqseg.errors import InputError
from uqseg.imaging.grid import Grid
from uqseg.imaging.resample import bounding_box, coverage, resample
from uqseg.imaging.values import ValueRange, check_ct, check_pet
from uqseg.imaging.volume import Volume

AIR_HU = -1024
_BODY_SHARE_OF_LEVEL = 0.1
_SOLID = np.ones((1, 3, 3), bool)  # noise in air is specks, and a part of the body is not


@dataclass(frozen=True, eq=False)
class Scan:
    """`channels` feed the model, in its order, each on its own grid. `ct` and `pet` are measured, fed or not.

    A CT is fed with its padding, as nnU-Net feeds it, and measured with air there. `roles` are the channels'.
    `examined` is false where some channel has no value, and None when there is no such voxel.
    `partial` says that some of the patient, and not only air, lies there.
    """

    channels: tuple[Volume, ...]
    roles: tuple[str, ...]
    ct: Volume | None
    pet: Volume | None
    grid: Grid
    examined: np.ndarray | None
    partial: bool
    notes: tuple[str, ...]

    @property
    def images(self) -> dict[str, Volume]:
        """Those that are shown and measured: the "ct", the "pet", and as "image" a first channel that is neither."""
        images = {"ct": self.ct, "pet": self.pet, "image": self.channels[0] if self.roles[0] == "other" else None}
        return {role: volume for role, volume in images.items() if volume is not None}

    @property
    def grids(self) -> dict[str, Grid]:
        """Of its `images`, by their names in a message."""
        return {role if role == "image" else role.upper(): volume.grid for role, volume in self.images.items()}

    def led_by(self, grid: Grid) -> Scan:
        """With results on the grid of another of its images, where nothing was fed to a network."""
        return self if grid is self.grid else replace(self, grid=grid, examined=None, partial=False)


def assemble_scan(
    channels: Sequence[Volume],
    roles: Sequence[str],
    *,
    ct: Volume | None = None,
    pet: Volume | None = None,
    model_needs_suv: bool = False,
) -> Scan:
    """`roles` has "ct", "pet" or "other" for each channel. `ct` and `pet` are volumes that the model does not take.

    Results lie on the PET's grid when the model takes a PET, and otherwise on the first channel's.
    """
    lead = roles.index("pet") if "pet" in roles else 0
    grid = channels[lead].grid
    given = [*zip(roles, channels, strict=True), *((r, v) for r, v in (("ct", ct), ("pet", pet)) if v is not None)]
    cleaned, notes, holes, covers = [], list[str](), [], []
    for number, (role, volume) in enumerate(given):
        name = f"image {number + 1}" if role == "other" else role.upper()
        volume, missing = _clean(volume, name, may_be_blank=role == "other" and number > 0)
        if role == "ct":
            check_ct(ValueRange.of(volume.array))
        elif role == "pet":
            check_pet(ValueRange.of(volume.array), must_be_suv=model_needs_suv or volume.suv_source is not None)
        cleaned.append(volume)
        notes.extend(volume.notes)
        inside = coverage(volume.grid, grid)
        if inside is not None and not inside.any():
            raise InputError(
                f"The {name} does not overlap the other volume; give scans of one study, or register them."
            )
        if inside is not None and number < len(channels):
            covers.append((name, inside))
        if missing is not None and number < len(channels):
            notes.append(f"{missing.sum():,} voxels of the {name} hold no number; they were not examined.")
            holes.append(~resample(Volume(missing, volume.grid), grid, order=0))
    cut_off = [name for name, inside in covers if _holds_body(cleaned[lead].array, ~inside, roles[lead])]
    notes += [f"The {name} covers only part of the scan; the rest was not examined." for name in cut_off]
    masks = holes + [inside for _, inside in covers]
    examined = np.logical_and.reduce(masks) if masks else None
    if examined is not None and not examined.any():
        raise InputError("The volumes have values in no common place; give scans of one study, or register them.")
    by_role = {role: volume for (role, _), volume in zip(given, cleaned, strict=True)}
    fed, ct = tuple(cleaned[: len(channels)]), _without_padding(by_role["ct"]) if "ct" in by_role else None
    return Scan(fed, tuple(roles), ct, by_role.get("pet"), grid, examined, bool(holes or cut_off), tuple(notes))


def as_examined(volume: Volume, role: str) -> Volume:
    """With the values that `assemble_scan` gives it."""
    cleaned = _clean(volume, role, may_be_blank=True)[0]
    return _without_padding(cleaned) if role == "ct" else cleaned


def _without_padding(ct: Volume) -> Volume:
    return replace(ct, array=np.maximum(ct.array, AIR_HU)) if ct.array.min() < AIR_HU else ct


def _clean(volume: Volume, name: str, *, may_be_blank: bool) -> tuple[Volume, np.ndarray | None]:
    """Put the lowest value where there is no number, and say where that was."""
    array, missing = volume.array, None
    if array.dtype.kind == "f" and array.dtype != np.float32:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32)
    low, high = array.min(), array.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        missing = ~np.isfinite(array)
        if missing.all():
            raise InputError(f"The {name} holds only NaN or infinity; export it again from its source.")
        low, high = array.min(where=~missing, initial=np.inf), array.max(where=~missing, initial=-np.inf)
        array = np.where(missing, low, array)
    if low == high and not may_be_blank:  # some models take extra channels of clicks, which may be empty
        raise InputError(f"The {name} is constant (every voxel is {low:g}); check that it is the right file.")
    return replace(volume, array=array), missing


def _holds_body(array: np.ndarray, where: np.ndarray, role: str) -> bool:
    """A PET's field of view is wider than its CT's, and leaving out that ring of air loses nothing."""
    if role != "pet":
        return True
    warm = where & (array > _BODY_SHARE_OF_LEVEL * ValueRange.of(array).level)
    box = bounding_box(warm)
    return box is not None and bool(ndimage.binary_erosion(warm[box], _SOLID).any())
