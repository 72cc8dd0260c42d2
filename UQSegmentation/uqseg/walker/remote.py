"""A session driven from another process. The caller keeps the slices, so nothing is lost if this one dies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqseg.imaging.resample import resample
from uqseg.imaging.volume import Volume
from uqseg.walker.loop import SliceLoop, box_to_json
from uqseg.walker.session import ActiveSession


def begin(scans: Sequence[Volume], priors: dict[str, Volume], strategy: str) -> ActiveSession:
    """On the first scan's grid. The priors are in percent, and may cover only a part of it."""
    grid = scans[0].grid
    others = [resample(scan, grid, fill=float(np.nanmin(scan.array))) for scan in scans[1:]]
    image = np.stack([scans[0].array, *others], dtype=np.float32) if others else scans[0].array
    maps = {}
    for name, percent in priors.items():
        maps[name] = np.zeros(grid.shape, np.float16)
        corner = grid.to_index(percent.grid.origin_mm).round().astype(int)
        maps[name][tuple(map(slice, corner, corner + percent.grid.shape))] = percent.array / np.float16(100)
    return ActiveSession(image, grid.spacing_mm, strategy=strategy, **maps)  # type: ignore[arg-type]


def next_round(session: ActiveSession, loop: SliceLoop, *, oblique: bool) -> dict[str, Any]:
    """The present mask and uncertainty within the box, and the next question."""
    session.take_up(loop)
    query = session.next_plane() if oblique else session.next_slice()
    gain = session.estimate.gain
    return {
        "box": box_to_json(session.box),
        "mask": session.estimate.probability > 0.5,
        "uncertainty": (gain * (100 / max(float(gain.max()), 1e-9))).astype(np.uint8),
        "error": session.estimated_error,
        "question": query and query.plane.to_json(),
    }
