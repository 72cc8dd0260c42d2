"""A review's segments and table, kept in step with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer

from uqseg.export.colours import lesion_colour
from uqseg.export.segments import TAG_PREFIX, lesion_segment, missed_segment
from uqseg.findings.kinds import Decision
from uqseg.findings.lesion import Lesion
from uqseg.findings.replay import Replay
from uqseg.findings.result import Result
from uqseg.findings.scoring import MethodRecord
from uqseg.imaging.outline import NO_VOXELS, Outline
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import (
    SURFACE,
    add_segments,
    labelmap_of,
    read_segments,
    replace_segment,
    tag_quietly,
)
from UQSegmentationLib.scene.review_state import ReviewState, frame_of
from UQSegmentationLib.scene.table import fill_table


class ReviewMirror:
    """`painted` has what each lesion's segment holds, by uid. A lesion with no entry in `state.segments` gets one."""

    def __init__(self, node: Any, state: ReviewState, shown: Replay) -> None:
        self._node, self._state, self._grid = node, state, shown.result.grid
        self.painted = {uid: each.outline for uid, each in shown.standings.items() if uid in state.segments}
        self._marked = {lesion.uid: _marks(lesion) for lesion in shown.result.lesions if lesion.uid in state.segments}
        self.is_busy = False

    def show(self, replay: Replay) -> None:
        result = replay.result
        if self._segmentation is not None:
            self.is_busy = True
            try:
                self._show_outlines(replay)
                self._show_decisions(result.lesions)
            finally:
                self.is_busy = False
        self._show_missed(result)
        if (table := self._node.GetNodeReference("Table")) is not None:
            fill_table(table, result.columns, result.lesions)

    def show_all_kept(self, result: Result) -> None:
        """As a scene loads, each of Slicer's slice controllers may hide a segment: the first, and so the largest."""
        self._show_missed(result)
        if (display := self._segmentation and self._segmentation.GetDisplayNode()) is not None:
            with slicer.util.NodeModify(display):
                for lesion in result.counted:
                    if self._segment(lesion.uid) and not display.GetSegmentVisibility(self._state.segments[lesion.uid]):
                        display.SetSegmentVisibility(self._state.segments[lesion.uid], True)

    def recolour(self, result: Result) -> None:
        with slicer.util.NodeModify(self._segmentation):
            for lesion in result.lesions:
                if segment := self._segment(lesion.uid):
                    segment.SetColor(lesion_colour(lesion, self._method(result)))

    def read_edits(self) -> dict[str, Outline] | None:
        """Bring `painted` up to date, and give the segments that the reader has made. None if nothing has changed."""
        found, has_changed = read_segments(self._segmentation, self._frame, self._grid), False
        for uid, segment_id in self._state.segments.items():
            voxels = found.pop(segment_id, NO_VOXELS)
            if not np.array_equal(voxels, self.painted[uid].voxels):
                self.painted[uid], has_changed = Outline.of(voxels), True
        new = {segment_id: Outline.of(voxels) for segment_id, voxels in found.items() if len(voxels)}
        return new if new or has_changed else None

    def adopt(self, uid: str, segment_id: str, outline: Outline) -> None:
        self._state.segments[uid], self.painted[uid] = segment_id, outline

    @property
    def _segmentation(self) -> Any:
        return self._node.GetNodeReference("Segmentation")

    @property
    def _frame(self) -> Frame:
        return frame_of(self._node, self._state.matrix)

    def _method(self, result: Result) -> MethodRecord:
        assert result.scoring is not None and self._state.method is not None  # there is no lesion without them
        return result.scoring.methods[self._state.method]

    def _segment(self, uid: str) -> Any:
        return self._segmentation.GetSegmentation().GetSegment(self._state.segments.get(uid, ""))

    def _show_outlines(self, replay: Replay) -> None:
        node, segments, result = self._segmentation, self._state.segments, replay.result
        for uid in segments.keys() - replay.standings.keys():
            if self._segment(uid):
                node.GetSegmentation().RemoveSegment(segments[uid])
            del segments[uid], self.painted[uid]
            self._marked.pop(uid, None)
        new = []
        for lesion in result.lesions:
            outline = replay.standings[lesion.uid].outline
            if self.painted.get(lesion.uid) == outline:
                continue
            self.painted[lesion.uid] = outline
            if self._segment(lesion.uid):
                replace_segment(node, segments[lesion.uid], labelmap_of(self._frame, self._grid, outline.voxels))
                continue
            segment = lesion_segment(result, lesion, self._method(result))
            if segment.id in segments.values() or node.GetSegmentation().GetSegment(segment.id):
                segment = replace(segment, id=lesion.uid)
            segments[lesion.uid] = segment.id
            self._marked[lesion.uid] = (None, lesion.edited)
            new.append((segment, outline.voxels))
        if new:
            add_segments(node, self._frame, self._grid, *zip(*new, strict=True), surfaces=_wants_surfaces(node))

    def _show_missed(self, result: Result) -> None:
        if (missed := self._node.GetNodeReference("Missed")) is not None:
            display = missed.GetDisplayNode()
            with slicer.util.NodeModify(display):
                for region in result.candidates:
                    if display.GetSegmentVisibility(missed_segment(region).id) != (region.decision is None):
                        display.SetSegmentVisibility(missed_segment(region).id, region.decision is None)

    def _show_decisions(self, lesions: Sequence[Lesion]) -> None:
        node, display = self._segmentation, self._segmentation.GetDisplayNode()
        with slicer.util.NodeModify(display):
            for lesion in lesions:
                before, now = self._marked.get(lesion.uid, (None, None)), _marks(lesion)
                if now == before or not (segment := self._segment(lesion.uid)):
                    continue
                self._marked[lesion.uid] = now
                if now[0] != before[0]:
                    tag_quietly(node, segment, TAG_PREFIX + "decision", lesion["decision"] or "")
                    is_shown = lesion.decision is not Decision.REJECTED
                    display.SetSegmentVisibility(self._state.segments[lesion.uid], is_shown)
                if now[1] != before[1]:
                    tag_quietly(node, segment, TAG_PREFIX + "edited", str(lesion.edited))


def _marks(lesion: Lesion) -> tuple[Decision | None, bool]:
    return lesion.decision, lesion.edited


def _wants_surfaces(node: Any) -> bool:
    segmentation = node.GetSegmentation()
    return not segmentation.GetNumberOfSegments() or segmentation.ContainsRepresentation(SURFACE)
