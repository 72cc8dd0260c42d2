"""Make a scan of what the user gave, for a model's channels or to measure on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from uqseg.errors import InputError
from uqseg.imaging.files import Source, read_volume
from uqseg.imaging.fit import check_fit
from uqseg.imaging.scan import Scan, assemble_scan
from uqseg.imaging.segmentation import Segmentation
from uqseg.imaging.values import ValueRange
from uqseg.imaging.volume import Volume
from uqseg.pipeline.cases import Case

if TYPE_CHECKING:
    from uqseg.model.model import Model


def check_images(images: object) -> None:
    if not isinstance(images, list | tuple):
        raise InputError(f"images must be a list, with one entry a channel, not a {type(images).__name__}.")


def gather_scan(
    model: Model,
    *,
    ct: Source | None = None,
    pet: Source | None = None,
    images: Sequence[Source] = (),
    pet_units: str | None = None,
) -> Scan:
    """`ct` and `pet` go to the channels with those roles, and `images` fill the rest in order."""
    named = {role: source for role, source in (("ct", ct), ("pet", pet)) if source is not None}
    roles = model.roles if named else model.settings.channels or ("other",) * len(model.plans.channels)
    if len(images) != sum(role not in named for role in roles):
        raise InputError(_what_is_needed(model, roles, [*named, *("an image" for _ in images)]))
    rest = iter(images)
    channels = [_read(named[role] if role in named else next(rest), role, pet_units) for role in roles]
    beside = {role: _read(source, role, pet_units) for role, source in named.items() if role not in roles}
    _check_one_patient([*channels, *beside.values()])
    scan = assemble_scan(channels, roles, model_needs_suv=model.pet_units == "suv", **beside)
    if model.pet_units == "bqml" and scan.pet and not ValueRange.of(scan.pet.array).too_high_for_suv:
        raise InputError(
            "The model was trained on PET in Bq/ml, and would find nothing in one that is in SUV; give the PET as a "
            "file in Bq/ml, or use a model for SUV."
        )
    return scan


def read_scan(case: Case, pet_units: str | None) -> Scan:
    """Without a model. It lies on the PET's grid if there is one. nnU-Net's channels are taken as CT and then PET."""
    named = {role: source for role, source in (("ct", case.ct), ("pet", case.pet)) if source is not None}
    if not named and len(case.images) in (1, 2):
        roles = ("pet",) if case.threshold and len(case.images) == 1 else ("ct", "pet")
        named = dict(zip(roles, case.images, strict=False))
    if not named:
        raise InputError("Give the scan to measure on, with --ct, --pet or both.")
    volumes = {role: _read(source, role, pet_units) for role, source in named.items()}
    _check_one_patient(list(volumes.values()))
    role, lead = volumes.popitem()
    return assemble_scan([lead], [role], ct=volumes.get("ct"))


def check_belongs(given: Segmentation, scan: Scan, what: str) -> None:
    frames = {
        image.dicom_headers[0].get("FrameOfReferenceUID") for image in scan.images.values() if image.dicom_headers
    }
    if given.frame_of_reference and frames and None not in frames and given.frame_of_reference not in frames:
        raise InputError(f"{what} does not fit the scan: it was drawn on another study, by its frame of reference.")
    for layer in given.layers:
        if layer.volume.grid.size > 1:  # Slicer saves an empty segmentation as one voxel, anywhere
            check_fit(layer.volume.grid, scan.grids, what)


def _check_one_patient(volumes: Sequence[Volume]) -> None:
    if len({volume.dicom_headers[0].get("PatientID") for volume in volumes if volume.dicom_headers}) > 1:
        raise InputError("The DICOM series belong to different patients; give the CT and PET of one study.")


def _read(source: Source, role: str, pet_units: str | None) -> Volume:
    volume = read_volume(source, role=role)
    if role == "ct" and volume.suv_source is not None:
        raise InputError("The volume given as the CT is a PET; check that CT and PET are not swapped.")
    confirmed = role == "pet" and pet_units == "suv" and volume.suv_source is None
    return replace(volume, suv_source="user") if confirmed else volume


def _what_is_needed(model: Model, roles: Sequence[str], given: Sequence[str]) -> str:
    names = zip(model.dataset.channel_names, roles, strict=True)
    needed = ", ".join(f"{name} (--{'image' if role == 'other' else role})" for name, role in names)
    remedy = f', or name its roles with: uqseg models set "{model.source}" --channels' if "other" in roles else ""
    return f"The model takes {needed}, but got {', '.join(given) or 'no scan'}; give one volume for each{remedy}."
