"""How long a run will take, from one small trial pass on the real device."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.model.model import Model
from uqseg.model.passes import mirrors_of, run_passes
from uqseg.model.schedule import Schedule, Tick
from uqseg.model.tiles import lay_tiles
from uqseg.options import Options

_TRIAL_VOXELS = 200_000
_SECONDS_A_SCAN_VOXEL = 6e-8  # reading, resampling and measuring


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
    if not set(roles) <= set(grids):
        return None
    lead = grids["pet" if "pet" in roles else roles[0]]
    grid = _shared_part(lead, [grids[role] for role in roles])
    if grid is None:
        return None
    turned = AxisOrder.towards(grid, model.orientation, plans.transpose).turn(grid)
    steps = [turned.spacing_mm[0], *plans.spacing_mm][-3:]
    shape = np.clip(np.round(turned.spacing_mm / steps * turned.shape), 1, 4000).astype(int).tolist()
    passes = len(model.networks) * len(mirrors_of(model.mirror_axes if options.mirror else ()))
    passes += options.dropout_passes * (options.method == "dropout") + 2 * (options.method == "local-gradients")
    tiles = len(lay_tiles(shape, plans.patch, step=options.tile_step))
    return tiles * passes * math.prod(plans.patch) * per_voxel + lead.size * _SECONDS_A_SCAN_VOXEL


def _shared_part(lead: Grid, grids: Sequence[Grid]) -> Grid | None:
    """The network runs only where every channel has values."""
    corners = np.array([lead.to_index(grid.corners_lps()) for grid in grids])
    starts = corners.min(1).max(0).round().astype(int)
    stops = corners.max(1).min(0).round().astype(int) + 1
    return lead.cropped(tuple(map(slice, starts.tolist(), stops.tolist()))) if (starts < stops).all() else None
