"""Read one configuration of `plans.json`."""

from __future__ import annotations

import math
from typing import Any

from uqseg.errors import InputError
from uqseg.model.normalise import SCHEMES
from uqseg.model.plans import ChannelPlan, Interpolation, Plans

MAX_PATCH_VOXELS = 64_000_000
_NO_RESAMPLING = "no_resampling_hack"


def resolve_configuration(plans: dict[str, Any], name: str) -> dict[str, Any]:
    """One configuration, with what it inherits."""
    merged: dict[str, Any] = {}
    seen: list[str] = []
    parent: str | None = name
    while parent is not None:
        if parent in seen or parent not in plans["configurations"]:
            raise InputError(f"plans.json does not define the configuration {parent!r}; use the model's own plans.")
        seen.append(parent)
        merged = plans["configurations"][parent] | merged
        parent = plans["configurations"][parent].get("inherits_from")
    return merged


def read_plans(plans: dict[str, Any], configuration: dict[str, Any], channel_count: int) -> Plans:
    _require("preprocessor", configuration.get("preprocessor_name", "DefaultPreprocessor"), ("DefaultPreprocessor",))
    _require("label manager", plans.get("label_manager", "LabelManager"), ("LabelManager",))
    patch, spacing = tuple(map(int, configuration["patch_size"])), tuple(map(float, configuration["spacing"]))
    transpose = tuple(map(int, plans["transpose_forward"]))
    if len(patch) not in (2, 3) or min(patch) < 1:
        raise ValueError(f"patch size {patch}")
    if math.prod(patch) > MAX_PATCH_VOXELS:
        raise InputError(f"The model's patch is {patch}, and the limit is {MAX_PATCH_VOXELS:,} voxels; use another.")
    if len(spacing) != len(patch) or not all(0 < step < math.inf for step in spacing) or sorted(transpose) != [0, 1, 2]:
        raise ValueError(f"spacing {spacing}, axes {transpose}")
    channels = []
    for number in range(channel_count):
        scheme = _require("normalisation", configuration["normalization_schemes"][number], SCHEMES)
        statistics = plans["foreground_intensity_properties_per_channel"][str(number)]
        foreground = {key: float(statistics[key]) for key in ("mean", "std", "percentile_00_5", "percentile_99_5")}
        masked = scheme == "ZScoreNormalization" and bool(configuration["use_mask_for_norm"][number])
        channels.append(ChannelPlan(scheme, masked, foreground))
    training_spacing = tuple(map(float, plans.get("original_median_spacing_after_transp", spacing)))
    shape = plans.get("original_median_shape_after_transp")
    extent = tuple(n * step for n, step in zip(shape, training_spacing, strict=True)) if shape else None
    keeps_voxels = configuration["resampling_fn_data"] == _NO_RESAMPLING
    if keeps_voxels != (configuration["resampling_fn_probabilities"] == _NO_RESAMPLING):
        raise ValueError("scans are resampled in one direction only")
    return Plans(
        rank=len(patch),
        patch=(1, *patch)[-3:],
        spacing_mm=training_spacing[-len(patch) :] if keeps_voxels else spacing,
        training_spacing_mm=training_spacing[-len(patch) :],
        training_extent_mm=extent,
        transpose=transpose,
        channels=tuple(channels),
        image_interpolation=_interpolation(configuration, "data"),
        logit_interpolation=_interpolation(configuration, "probabilities"),
        label_interpolation=_interpolation(configuration, "seg" if configuration.get("previous_stage") else "data"),
        keeps_voxels=keeps_voxels,
        reader_orientation=reader_orientation(plans),
        are_files_axial=_are_square(training_spacing, transpose, 1.05) and _are_square(extent, transpose, 1.8),
    )


def reader_orientation(plans: dict[str, Any]) -> str | None:
    """The axis order that the plans' reader turns each file to, if it does."""
    return "RAS" if str(plans.get("image_reader_writer")).endswith("WithReorient") else None


def _are_square(sizes: tuple[float, ...] | None, transpose: tuple[int, ...], factor: float) -> bool:
    """Whether a file's first two axes are alike within a factor, as an axial slice's pixels and sides are."""
    if sizes is None or len(sizes) != 3:
        return True
    in_plane = [size for size, axis in zip(sizes, transpose, strict=True) if axis]
    return max(in_plane) <= factor * min(in_plane)


def _interpolation(configuration: dict[str, Any], kind: str) -> Interpolation:
    function, given = configuration[f"resampling_fn_{kind}"], configuration[f"resampling_fn_{kind}_kwargs"]
    _require("resampling", function, ("resample_data_or_seg_to_shape", "resample_torch_fornnunet", _NO_RESAMPLING))
    if function == "resample_torch_fornnunet":
        _require("resampling mode", given.get("mode", "linear"), ("linear",))
        given = {"force_separate_z": None} | given | {"order": 1, "order_z": 0}
    order, order_z = (_require("order", given.get(k, usual), range(6)) for k, usual in (("order", 3), ("order_z", 0)))
    anisotropy = float(given.get("separate_z_anisotropy_threshold", 3))
    return Interpolation(int(order), int(order_z), given.get("force_separate_z", False), anisotropy)


def _require(what: str, value: Any, known: Any) -> Any:
    if value not in known:
        raise InputError(f"The model uses a custom {what}, {value}; only {', '.join(map(str, known))} can be run.")
    return value
