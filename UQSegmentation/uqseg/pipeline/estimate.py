"""How long a run will take, from one small trial pass on the real device."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.model.catalogue import Entry
from uqseg.model.device import choose_device
from uqseg.model.model import Model
from uqseg.model.nnunet.architecture import build_network
from uqseg.model.nnunet.unet import UNet
from uqseg.model.passes import mirrors_of, run_passes
from uqseg.model.schedule import Schedule, Tick
from uqseg.model.tiles import lay_tiles
from uqseg.options import Options

_TRIAL_VOXELS = 200_000
_SECONDS_A_SCAN_VOXEL = 6e-8  # reading, resampling and measuring
_STANDARD = {
    "UNet_class_name": "PlainConvUNet",
    "UNet_base_num_features": 32,
    "unet_max_num_features": 320,
    "n_conv_per_stage_encoder": [2] * 6,
    "n_conv_per_stage_decoder": [2] * 5,
    "conv_kernel_sizes": [[3, 3, 3]] * 6,
    "pool_op_kernel_sizes": [[1, 1, 1]] + [[2, 2, 2]] * 5,
    "patch_size": [128] * 3,
}


def seconds_a_voxel(model: Model) -> float:
    """For one pass, with the device's cores all busy."""
    patch, unit = np.array(model.plans.patch), model.networks[0].reduction
    while patch.prod() > _TRIAL_VOXELS and model.device.type == "cpu" and (patch > 2 * unit).any():
        axis = (patch / unit).argmax()
        patch[axis] -= unit[axis]
    image = torch.zeros(model.input_count, *patch.tolist(), device=model.device)
    schedule = Schedule.of(model, torch.get_num_threads())
    passes = schedule.lanes * schedule.batch

    def work(job: int, tick: Tick) -> float:
        return run_passes(model.networks[0], image, [()] * schedule.batch)[-1].sum().item()

    for _ in range(2):  # the first round only warms up
        began = time.perf_counter()
        list(schedule.run(work, range(schedule.lanes), lambda done: None))
    return (time.perf_counter() - began) / passes / int(patch.prod())


def estimate_seconds(model: Model, options: Options, grids: Mapping[str, Grid], per_voxel: float) -> float | None:
    """`grids` are the scan's, by role. None if one that the model takes is absent, or if they do not overlap."""
    plans, roles = model.plans, model.roles
    if (grid := _shared_part(roles, grids)) is None:
        return None
    turned = AxisOrder.towards(grid, model.orientation, plans.transpose).turn(grid)
    steps = turned.spacing_mm if plans.keeps_voxels else [turned.spacing_mm[0], *plans.spacing_mm][-3:]
    passes = len(model.networks) * len(mirrors_of(model.mirror_axes if options.mirror else ()))
    passes += options.dropout_passes * (options.method == "dropout") + 2 * (options.method == "local-gradients")
    field_mm = plans.training_extent_mm if model.settings.crop_to else None
    voxels = _tiled_voxels(turned, steps, field_mm, plans.patch, options.tile_step)
    before = model.previous and estimate_seconds(model.previous, options, grids, per_voxel)
    return voxels * passes * per_voxel + grid.size * _SECONDS_A_SCAN_VOXEL + (before or 0)


def rough_seconds(entry: Entry, grids: Mapping[str, Grid], device: str) -> float | None:
    """From a trial of nnU-Net's standard network, and what is known of the model's size."""
    if (grid := _shared_part(entry.settings["channels"], grids)) is None:
        return None
    network, work = UNet(build_network(_STANDARD, channels=1, heads=2), 3), entry.workload
    network.move_to(choose_device(device).device)
    image = torch.zeros(1, *[64 if network.device.type == "cpu" else 128] * 3, device=network.device)
    for _ in range(2):  # the first only warms up
        began = time.perf_counter()
        run_passes(network, image, [()])[0].sum().item()
    per_voxel = work.cost * (time.perf_counter() - began) / image.numel()
    voxels = _tiled_voxels(AxisOrder.towards(grid, "LPS").turn(grid), work.spacing_mm, work.field_mm, work.patch, 0.5)
    return voxels * work.passes * per_voxel + grid.size * _SECONDS_A_SCAN_VOXEL


def _tiled_voxels(
    grid: Grid, steps_mm: ArrayLike, field_mm: Sequence[float] | None, patch: Sequence[int], step: float
) -> int:
    """In one pass over the grid, or over as much of it as `field_mm`."""
    extent_mm = np.minimum(grid.spacing_mm * grid.shape, field_mm or np.inf)
    shape = np.clip(np.round(extent_mm / np.asarray(steps_mm)), 1, 4000).astype(int).tolist()
    return len(lay_tiles(shape, patch, step=step)) * math.prod(patch)


def _shared_part(roles: Sequence[str], grids: Mapping[str, Grid]) -> Grid | None:
    """The network runs only where every channel has values."""
    if not set(roles) <= set(grids):
        return None
    lead = grids["pet" if "pet" in roles else roles[0]]
    corners = np.array([lead.to_index(grids[role].corners_lps()) for role in roles])
    starts = corners.min(1).max(0).round().astype(int)
    stops = corners.max(1).min(0).round().astype(int) + 1
    return lead.cropped(tuple(map(slice, starts.tolist(), stops.tolist()))) if (starts < stops).all() else None
