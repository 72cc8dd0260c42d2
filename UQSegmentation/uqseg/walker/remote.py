"""A session driven from another process. The caller keeps the slices, so nothing is lost if this one dies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uqseg.imaging.resample import resample
from uqseg.imaging.volume import Volume
from uqseg.walker.box import corner_of
from uqseg.walker.loop import SliceLoop
from uqseg.walker.messages import Prior, Round
from uqseg.walker.patch import Patch
from uqseg.walker.session import ActiveSession

_UNCERTAINTY_VOXELS = 400_000  # it is only drawn as a line, which a finer map would make slow


def begin(scans: Sequence[Volume], prior: Prior, structures: int, strategy: str) -> ActiveSession:
    """On the first scan's grid."""
    grid = scans[0].grid
    others = [resample(scan, grid, fill=float(np.nanmin(scan.array))) for scan in scans[1:]]
    image = np.stack([scans[0].array, *others], dtype=np.float32) if others else scans[0].array
    start = None
    if prior.probability:
        start = _as_share(prior.probability, grid.shape)
    elif prior.labels:
        start = prior.labels.whole(grid.shape)
        start = start.view(bool) if structures == 1 else start
    doubt = _as_share(prior.uncertainty, grid.shape) if prior.uncertainty else None
    return ActiveSession(
        image, grid.spacing_mm, structures=structures, prior=start, prior_uncertainty=doubt, strategy=strategy
    )


def next_round(session: ActiveSession, loop: SliceLoop, *, oblique: bool) -> Round:
    session.take_up(loop)
    query = session.next_plane() if oblique else session.next_slice()
    step = 1 + int((session.estimate.gain.size / _UNCERTAINTY_VOXELS) ** (1 / 3))
    gain = session.estimate.gain[::step, ::step, ::step]
    percent = (gain * (100 / max(float(gain.max()), 1e-30))).astype(np.uint8)
    labels = Patch.of(corner_of(session.box), session.labels_in_box)
    return Round(labels, session.box, percent, step, session.errors, query.plane if query else None)


def _as_share(percent: Patch, shape: Sequence[int]) -> np.ndarray:
    """Only the pages of memory that are written to are ever taken."""
    share = np.zeros(shape, np.float32)
    share[percent.box] = percent.values / np.float32(100)
    return share
