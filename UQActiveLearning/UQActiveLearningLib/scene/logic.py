"""What the UQActiveLearning module does, for its panel and the Python console alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from UQActiveLearningLib.scene.correction import FORMAT_VERSION, KIND, Correction
from uqseg.errors import InputError
from uqseg.findings.kinds import MapName
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import NO_VOXELS
from uqseg.imaging.resample import resample
from uqseg.walker import STRATEGIES
from uqseg.walker.box import around, box_of
from uqseg.walker.loop import SliceLoop
from uqseg.walker.packing import pack, pack_voxels
from UQSegmentationLib.scene.environment import shared_worker
from UQSegmentationLib.scene.frame import Frame, grid_of, in_scene, own_frame
from UQSegmentationLib.scene.labelmaps import read_segment
from UQSegmentationLib.scene.review import SceneReview
from UQSegmentationLib.scene.state import new_state_node, state_nodes, write_state

_corrections: dict[Any, Correction] = {}


class CorrectionLogic:
    def __init__(self, python: str = "") -> None:
        self.python = python

    def start(
        self,
        volume: Any,
        *,
        second: Any = None,
        segmentation: Any = None,
        segment_id: str | None = None,
        strategy: str = "default",
        oblique: bool = False,
        probability: Any = None,
        uncertainty: Any = None,
    ) -> Correction:
        """Begin on `volume`'s grid: from nothing, or from a segment. `second` is the other half of a PET/CT.

        The result goes into `segment_id` of `segmentation`; either is made if it is not given. `probability` (in
        percent) and `uncertainty` are volume nodes that say how far to believe the segment.
        """
        if strategy not in STRATEGIES:
            raise InputError(f"There is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}.")
        if volume is None:
            raise InputError("Choose the scan to draw on.")
        if segment_id and (segmentation is None or segmentation.GetSegmentation().GetSegment(segment_id) is None):
            raise InputError(f"The segmentation has no segment {segment_id!r}.")
        frame = own_frame(volume)
        frame.volume(volume)  # refuses one that is empty or in colour
        grid = grid_of(volume)
        voxels = read_segment(segmentation, segment_id, frame, grid) if segment_id else NO_VOXELS
        display = segmentation.GetDisplayNode() if segment_id else None
        node = new_state_node(KIND, "Correction")
        for role, other in (("Volume", volume), ("Second", second), ("Target", segmentation)):
            node.SetNodeReferenceID(role, other and other.GetID())
        state: dict[str, Any] = {
            "grid": grid.to_json(),
            "segment": segment_id,
            "was_visible": bool(display and display.GetSegmentVisibility(segment_id)),
            "strategy": strategy,
            "oblique": oblique,
            "priors": _priors(voxels, frame, grid, probability, uncertainty) if len(voxels) else {},
            "expected": pack_voxels(voxels),
            "overlay": True,
            "box": None,
            **SliceLoop().to_json(),
        }
        write_state(node, state, FORMAT_VERSION)
        if display:
            display.SetSegmentVisibility(segment_id, False)
        correction = next(each for each in self.corrections() if each.node is node)
        correction.canvas.show(voxels)
        correction.prepare_views()
        return correction

    def startFromLesion(self, review: SceneReview, number: int, **options: Any) -> Correction:
        """With the network's probability and uncertainty as the prior. After `apply`, the review measures it anew."""
        scans = review.scans
        if not scans:
            raise InputError("The lesion's scan is not in the scene; load it, and start from the segment.")
        scans.sort(key=lambda node: grid_of(node).shape != review.grid.shape)  # the one that the result lies on
        return self.start(
            scans[0],
            second=scans[1] if len(scans) > 1 else None,
            segmentation=review.segmentation,
            segment_id=review.segment_id(number),
            probability=review.node.GetNodeReference(MapName.PROBABILITY.value),
            uncertainty=review.uncertainty,
            **options,
        )

    def corrections(self) -> list[Correction]:
        """Those under way in the scene, oldest first."""
        for node in [node for node in _corrections if not in_scene(node)]:
            _corrections.pop(node).show_uncertainty(False)
        for node in state_nodes(KIND):
            if node not in _corrections:
                _corrections[node] = Correction(node, lambda: shared_worker(self.python))
        return list(_corrections.values())


def _priors(voxels: np.ndarray, frame: Frame, grid: Grid, probability: Any, uncertainty: Any) -> dict[str, Any]:
    """In percent, around the segment. The segment decides what is inside, since it may have been edited."""
    box = around(box_of(voxels), grid.spacing_mm, grid.shape)
    part, inside = grid.cropped(box), np.zeros([side.stop - side.start for side in box], bool)
    inside[*(voxels - [side.start for side in box]).T] = True
    maps = {"prior": np.where(inside, 90, 10)}
    if probability is not None:
        percent = resample(frame.volume(probability), part, fill=0).round()
        maps["prior"] = np.where(inside, percent.clip(55, 100), np.where(percent > 50, 0, percent.clip(0, 45)))
    if uncertainty is not None:
        doubt = resample(frame.volume(uncertainty), part, fill=0).clip(0)
        maps["prior_uncertainty"] = 100 * doubt / max(float(doubt.max()), 1e-9)
    return {name: {"grid": part.to_json(), **pack(values)} for name, values in maps.items()}
