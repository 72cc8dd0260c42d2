"""What the UQActiveLearning module does, for its panel and the Python console alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from UQActiveLearningLib.scene.correction import Correction
from UQActiveLearningLib.scene.correction_state import KIND, CorrectionState, write_correction
from UQActiveLearningLib.scene.structures import read_structures, show_segments, structures_of
from uqseg.errors import InputError
from uqseg.findings.kinds import MapName
from uqseg.imaging.grid import Grid
from uqseg.imaging.resample import resample
from uqseg.walker import STRATEGIES
from uqseg.walker.box import around, corner_of
from uqseg.walker.messages import Prior
from uqseg.walker.patch import Patch
from UQSegmentationLib.scene.environment import shared_worker
from UQSegmentationLib.scene.frame import Frame, grid_of, in_scene, own_frame
from UQSegmentationLib.scene.review import SceneReview
from UQSegmentationLib.scene.state import new_state_node, state_nodes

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
        segment_ids: Sequence[str] = (),
        new: Sequence[str] = (),
        separate: bool = False,
        strategy: str = "default",
        oblique: bool = False,
        probability: Any = None,
        uncertainty: Any = None,
    ) -> Correction:
        """Begin on `volume`'s grid: from nothing, or from a segment. `second` is the other half of a PET/CT.

        The result goes into `segment_id` of `segmentation`; either is made if it is not given. `probability` (in
        percent) and `uncertainty` are volume nodes that say how far to believe the segment.

        For several structures at once, give `segment_ids`, and the names of any `new` ones; they are numbered from 1
        in that order. Segments that overlap are refused, unless `separate` lets the smaller keep what they share.
        """
        if strategy not in STRATEGIES:
            raise InputError(f"There is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}.")
        if volume is None:
            raise InputError("Choose the scan to draw on.")
        if segment_id and segment_ids:
            raise InputError("Give segment_id for one segment or segment_ids for several, not both.")
        structures = structures_of(segmentation, [segment_id] if segment_id else segment_ids, new)
        if len(structures) > 1 and (probability is not None or uncertainty is not None):
            raise InputError("A probability or an uncertainty is of one structure; leave them out for several.")
        frame = own_frame(volume)
        frame.volume(volume)  # refuses one that is empty or in colour
        grid = grid_of(volume)
        labels = read_structures(segmentation, structures, frame, grid, separate=separate)
        prior = _prior(labels, frame, grid, probability, uncertainty) if labels else Prior()
        node = new_state_node(KIND, "Correction")
        for role, other in (("Volume", volume), ("Second", second), ("Target", segmentation)):
            node.SetNodeReferenceID(role, other and other.GetID())
        write_correction(node, CorrectionState(grid, structures, strategy, bool(oblique), prior, labels))
        show_segments(segmentation, structures, False)
        correction = next(each for each in self.corrections() if each.node is node)
        correction.canvas.show(labels)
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
            _corrections.pop(node).hide_lines()
        for node in state_nodes(KIND):
            if node not in _corrections:
                _corrections[node] = Correction(node, lambda: shared_worker(self.python))
        return list(_corrections.values())


def _prior(labels: Patch, frame: Frame, grid: Grid, probability: Any, uncertainty: Any) -> Prior:
    """The maps are kept around the segment. That decides what is inside, since it may have been edited."""
    box = around(labels.box, grid.spacing_mm, grid.shape)
    part, believed, doubted = grid.cropped(box), None, None
    if probability is not None:
        percent = resample(frame.volume(probability), part, fill=0).round()
        outside = np.where(percent > 50, 0, percent.clip(0, 45))
        believed = Patch.of(corner_of(box), np.where(labels.within(box), percent.clip(55, 100), outside))
    if uncertainty is not None:
        doubt = resample(frame.volume(uncertainty), part, fill=0).clip(0)
        doubted = Patch.of(corner_of(box), doubt * (100 / max(float(doubt.max()), 1e-9)))
    return Prior(labels, believed, doubted)
