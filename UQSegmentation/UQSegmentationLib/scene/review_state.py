"""How a review is kept in its node: the model's result once, and beside it what readers did and how it is shown."""

from __future__ import annotations

import json
import math
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import slicer

from uqseg.findings import version_1
from uqseg.findings.document import from_document, to_document
from uqseg.findings.kinds import MapName
from uqseg.findings.review import Review
from uqseg.findings.transfer import work_from_json, work_to_json
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import NO_VOXELS, Outline
from uqseg.imaging.volume import Volume
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import read_segments
from UQSegmentationLib.scene.state import read_state, write_state

FORMAT_VERSION = 3
KIND = "review"
IMAGE_ROLES = ("pet", "ct", "image")
OWN_ROLES = ("Segmentation", "Missed", "Table", *(name.value for name in MapName))
_PREVIEW_OPACITY_OF_VERSION_1 = 0.15


@dataclass
class ReviewState:
    """`matrix` is its frame's. `segments` has each lesion's segment id by uid. `saved` has the last export's steps."""

    request: dict[str, Any]
    matrix: list[list[float]]
    method: str | None
    segments: dict[str, str] = field(default_factory=dict)
    saved: list[str] = field(default_factory=list)


def frame_of(node: Any, matrix: list[list[float]]) -> Frame:
    anchor = node.GetNodeReference("Segmentation") or node.GetNodeReference(MapName.OOD.value)
    parent = anchor and anchor.GetParentTransformNode()
    # Hardening moves the transform into the voxels' geometry, where it would otherwise count twice.
    return Frame(parent, np.array(matrix) if parent else np.eye(4))


def write_review(node: Any, state: ReviewState, review: Review) -> None:
    node.SetParameter("result", json.dumps(to_document(review.computed)))
    write_work(node, state, review)


def write_work(node: Any, state: ReviewState, review: Review) -> None:
    write_state(node, vars(state) | {"work": work_to_json(review)}, FORMAT_VERSION)


def read_review(node: Any) -> tuple[Review, ReviewState]:
    stored = read_state(node, FORMAT_VERSION)
    if "work" not in stored:
        review, state = _from_version_1(node, stored)
        write_review(node, state, review)
        return read_review(node)
    events, measured = work_from_json(stored.pop("work"))
    computed = from_document(json.loads(node.GetParameter("result")))
    return Review(computed, events, measured=measured), ReviewState(**stored)


def _from_version_1(node: Any, stored: dict[str, Any]) -> tuple[Review, ReviewState]:
    """It kept the rows in the node and the outlines in the segments, with a checksum of each model's outline."""
    rows, summary = stored["result"], stored["result"]["summary"]
    grid, frame = Grid.from_json(summary["provenance"]["grid"]), frame_of(node, stored["matrix"])
    lesions, missed, labels = map(node.GetNodeReference, ("Segmentation", "Missed", MapName.LABELS.value))
    painted, regions = (read_segments(each, frame, grid) if each else {} for each in (lesions, missed))
    outlines = {int(number): Outline.of(painted.get(each, NO_VOXELS)) for number, each in stored["segments"].items()}
    if lesions is not None:
        _end_preview(lesions)
        for row in rows["table"]:  # it may have been saved before the last stroke was taken up
            checksum = zlib.crc32(outlines[row["id"]].voxels.astype("<i4").tobytes())
            row["edited"] = checksum != stored["outlines"][str(row["id"])][0]
    tables = {
        "lesions": {"columns": rows["columns"], "rows": rows["table"]},
        "possibly_missed": {"rows": rows["missed"]},
    }
    review = version_1.migrate(
        summary | {"tables": tables if summary["totals"] else {}},
        outlines,
        {row["id"]: Outline.of(regions.get(f"Missed_{row['id']}", NO_VOXELS)) for row in rows["missed"]},
        {MapName.LABELS: Volume(slicer.util.arrayFromVolume(labels), grid)} if labels else {},
    )
    segments = {lesion.uid: stored["segments"][str(lesion.id)] for lesion in review.result.lesions}
    return review, ReviewState(stored["request"], stored["matrix"], stored["method"], segments)


def _end_preview(segmentation: Any) -> None:
    """Version 1 previewed a rejection by fading the lesions, and that could be saved with the scene."""
    display = segmentation.GetDisplayNode()
    with slicer.util.NodeModify(display):
        for segment_id in segmentation.GetSegmentation().GetSegmentIDs():
            if math.isclose(display.GetSegmentOpacity3D(segment_id), _PREVIEW_OPACITY_OF_VERSION_1):
                display.SetSegmentOpacity(segment_id, 1)
