"""One result in the scene, with the reader's decisions and edits."""

from __future__ import annotations

import copy
import math
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import slicer

from uqseg.errors import InputError
from uqseg.imaging.volume import Volume
from uqseg.lesions.regions import Regions
from uqseg.report import decisions
from uqseg.report.colours import lesion_colour, scale_position
from uqseg.report.decisions import ACCEPTED, ADDED, REJECTED, row_of
from uqseg.report.result import Result, Row
from uqseg.report.segments import TAG_PREFIX, lesion_segment, missed_segment
from UQSegmentationLib.scene import colouring, views
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import SURFACE, add_segments, read_segments, tag_quietly
from UQSegmentationLib.scene.review_nodes import FORMAT_VERSION, MAP_ROLES, ROW_FIELDS
from UQSegmentationLib.scene.state import read_state, remove_nodes, write_state
from UQSegmentationLib.scene.table import fill_table

_NO_VOXELS = np.zeros((0, 3), np.intp)
_EDIT_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved")
_STORED_PREVIEW_OPACITY = 0.15


class Review:
    """Everything it knows lives in `node` and the nodes that this refers to, so it is saved with the scene.

    Reading `result`, `lesions` or `totals` first takes up any edit made in the Segment Editor.
    `on_edit` is called as such an edit happens, and must be quick.
    """

    def __init__(self, node: Any) -> None:
        self.node, self._state = node, read_state(node, FORMAT_VERSION)
        self._result = Result(**self._state["result"])
        self.grid = self._result.grid
        self.on_edit: Callable[[], None] = lambda: None
        self._undo: list[Callable[[], None]] = []
        self._stale, self._overlapping = True, False
        self._observed = self.segmentation
        events = [getattr(slicer.vtkSegmentation, name) for name in _EDIT_EVENTS] if self._observed else []
        self._observers = [self._observed.AddObserver(event, self._edited) for event in events]
        self._drawn: dict[int, np.ndarray] = {}
        self._regions: dict[str, np.ndarray] = {}
        self._end_stored_preview()

    def close(self) -> None:
        """Stop following the scene. The nodes stay."""
        while self._observers:
            self._observed.RemoveObserver(self._observers.pop())

    def remove(self, *, with_scan: bool = False) -> None:
        """Take the review's own nodes out of the scene."""
        self.close()
        hierarchy, own = slicer.mrmlScene.GetSubjectHierarchyNode(), ("Segmentation", "Missed", "Table", *MAP_ROLES)
        remove_nodes(*map(self.node.GetNodeReference, (*own, *["ct", "pet", "image"] * with_scan)), self.node)
        folder = hierarchy.GetItemChildWithName(hierarchy.GetSceneItemID(), self.node.GetName())
        if folder and not hierarchy.GetItemDataNode(folder) and not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)

    @property
    def progress_mark(self) -> int:
        """Differs after any decision or edit."""
        rows = [(row["id"], row["decision"], self._state["outlines"][str(row["id"])][1]) for row in self.result.table]
        return zlib.crc32(repr(rows).encode())

    @property
    def has_unsaved_work(self) -> bool:
        """Since it was opened or last exported."""
        return self.progress_mark != self._state.get("saved")

    def mark_saved(self, mark: int) -> None:
        self._state["saved"] = mark
        self._write_state()

    @property
    def segmentation(self) -> Any:
        return self.node.GetNodeReference("Segmentation")

    @property
    def table(self) -> Any:
        return self.node.GetNodeReference("Table")

    @property
    def uncertainty(self) -> Any:
        return self.node.GetNodeReference("uncertainty")

    @property
    def scans(self) -> list[Any]:
        """The volume nodes that it was made from, as far as they are in the scene."""
        return list(filter(None, map(self.node.GetNodeReference, ("pet", "ct", "image"))))

    @property
    def request(self) -> dict[str, Any]:
        """The model and options that it was made with."""
        return self._state["request"]

    @property
    def result(self) -> Result:
        """The rows and summary. `whole_result` has the volumes too."""
        self._take_up_edits()
        return self._result

    @property
    def totals(self) -> dict[str, Any] | None:
        return self.result.summary["totals"]

    @property
    def method(self) -> str:
        return self._state["method"]

    @property
    def measure(self) -> dict[str, Any]:
        return self._result.summary["measures"][self.method]

    @property
    def lesions(self) -> list[Row]:
        """The least certain first."""
        return sorted(self.result.table, key=lambda row: -scale_position(row, self.measure))

    @property
    def frame(self) -> Frame:
        anchor = self.segmentation or self.node.GetNodeReference("strangeness")
        parent = anchor and anchor.GetParentTransformNode()
        # Hardening moves the transform into the voxels' geometry, where it would otherwise count twice.
        return Frame(parent, np.array(self._state["matrix"]) if parent else np.eye(4))

    def segment_id(self, number: int) -> str:
        return self._state["segments"][str(row_of(self._result.table, number)["id"])]

    def voxels_of(self, number: int) -> np.ndarray:
        """A lesion's voxels of `grid`, one a row."""
        self._take_up_edits()
        return self._drawn.get(number, _NO_VOXELS)

    def missed_voxels(self, number: int) -> np.ndarray:
        """The same for a possibly missed region."""
        if (missed := self.node.GetNodeReference("Missed")) is None:
            return _NO_VOXELS
        self._regions = self._regions or read_segments(missed, self.frame, self.grid)
        return self._regions.get(missed_segment(row_of(self._result.missed, number)).id, _NO_VOXELS)

    def accept(self, *numbers: int) -> None:
        self._decide(dict.fromkeys(numbers, ACCEPTED))

    def reject(self, *numbers: int) -> None:
        """A rejected lesion is hidden and left out of the totals, never deleted."""
        self._decide(dict.fromkeys(numbers, REJECTED))

    def add_missed(self, number: int) -> int:
        """Make a possibly missed region a lesion, and return its id."""
        region, missed = row_of(self.result.missed, number), self.node.GetNodeReference("Missed")
        self._regions = {}  # the region may have been edited
        voxels = self.missed_voxels(number)
        if region.get("decision") or not len(voxels) or self.segmentation is None:
            raise InputError(f"The possibly missed region {number} has already been added, or was deleted.")
        row = decisions.add_row(self._result, region, "Added from the possibly missed regions.")
        segment, surfaces = (
            lesion_segment(self._result, row),
            self.segmentation.GetSegmentation().ContainsRepresentation(SURFACE),
        )
        self._state["segments"][str(row["id"])] = segment.id
        self._state["outlines"][str(row["id"])] = [decisions.fingerprint(voxels)] * 2
        add_segments(self.segmentation, self.frame, self.grid, [segment], [voxels], surfaces=surfaces)

        def mark(decision: str | None) -> None:
            region["decision"] = decision
            missed.GetDisplayNode().SetSegmentVisibility(missed_segment(region).id, decision is None)

        def take_back() -> None:
            mark(None)
            if row["edited"]:  # the reader's drawing is kept, as a rejected lesion
                self._apply({row["id"]: REJECTED})
            else:
                self._result.table.remove(row)
                self.segmentation.GetSegmentation().RemoveSegment(self._state["segments"].pop(str(row["id"])))

        mark(ADDED)
        self._undo.append(take_back)
        self._stale = True
        self._take_up_edits(always_store=True)
        return row["id"]

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    def undo(self) -> None:
        """Take back the last decision. Drawing is undone in the Segment Editor."""
        if self._undo:
            self._take_up_edits()
            self._undo.pop()()
            self._take_up_edits(always_store=True)

    def colour_by(self, method: str) -> None:
        if method not in self._result.summary["measures"]:
            raise InputError(f"{method} was not computed; choose from {', '.join(self._result.summary['measures'])}.")
        self._state["method"] = method
        with slicer.util.NodeModify(self.segmentation):
            for row, segment in self._segments(self._result.table):
                segment.SetColor(lesion_colour(row, self.measure))
        self._write_state()

    def beyond(self, position: float) -> list[int]:
        """The undecided lesions at or past a place on the present measure's scale, 0 (certain) to 1."""
        undecided = (row for row in self.result.table if row["decision"] is None and not row["edited"])
        return [row["id"] for row in undecided if max(0, scale_position(row, self.measure)) >= position]

    def centre_on(self, row: Row) -> None:
        """Move every view to a lesion or a possibly missed region."""
        if row["volume_ml"]:
            views.centre_on(
                self.frame.to_world(np.array([-row["centre_r_mm"], -row["centre_a_mm"], row["centre_s_mm"]]))
            )

    def show(self, overlay: str | None = None) -> None:
        """Fused PET/CT; or one of the maps, "uncertainty" or "strangeness", over the scan."""
        ct, pet, image, layer = map(self.node.GetNodeReference, ("ct", "pet", "image", overlay or ""))
        if pet is not None:
            colouring.colour_pet(pet)
        background = ct or image or pet
        views.show_layers(background, layer or (pet if pet is not background else None), 0.7 if layer else 0.5)

    def set_visible(self, visible: bool) -> None:
        for node in filter(None, map(self.node.GetNodeReference, ("Segmentation", "Missed"))):
            node.SetDisplayVisibility(visible)

    def inputs(self) -> dict[str, Volume]:
        """The scans that are still in the scene. The PET has units only if the result had them."""
        nodes = {role: self.node.GetNodeReference(role) for role in ("ct", "pet", "image")}
        volumes = {role: self.frame.volume(node) for role, node in nodes.items() if node is not None}
        if pet := volumes.get("pet"):
            volumes["pet"] = Volume(pet.array, pet.grid, self._result.summary["pet_units"]["source"])
        return volumes

    def whole_result(self) -> Result:
        """As the command line would have written it, with the decisions and edits."""
        result = Result(**copy.deepcopy({name: getattr(self.result, name) for name in ROW_FIELDS}))
        result.scan = self.inputs()
        for role in MAP_ROLES:
            if (node := self.node.GetNodeReference(role)) is not None:
                setattr(result, role, Volume(slicer.util.arrayFromVolume(node), self.grid))
        if not result.withheld:
            if self.segmentation is None:
                raise InputError("The review's segmentation was deleted from the scene; run the model again.")
            decisions.put_outlines(result, decisions.without_overlap(result, self._voxels(), self.grid), self.grid)
            if (missed := self.node.GetNodeReference("Missed")) is not None:
                found = read_segments(missed, self.frame, self.grid)
                parts = [found.get(missed_segment(row).id, _NO_VOXELS) for row in result.missed]
                sizes = np.array([len(part) for part in parts], np.intp)
                result.possibly_missed = Regions(self.grid, np.concatenate([_NO_VOXELS, *parts]), sizes).to_volume()
        return result

    def _end_stored_preview(self) -> None:
        """Release 0.1 previewed a rejection by fading the lesions, and that could be saved with the scene."""
        if self.segmentation is not None:
            display = self.segmentation.GetDisplayNode()
            with slicer.util.NodeModify(display):
                for segment_id in self.segmentation.GetSegmentation().GetSegmentIDs():
                    if math.isclose(display.GetSegmentOpacity3D(segment_id), _STORED_PREVIEW_OPACITY):
                        display.SetSegmentOpacity(segment_id, 1)

    def _edited(self, caller: Any, event: str) -> None:
        self._stale = True
        self.on_edit()

    def _decide(self, wishes: dict[int, str | None]) -> None:
        before = {number: row_of(self.result.table, number)["decision"] for number in wishes}
        self._undo.append(lambda: self._apply(before))
        self._apply(wishes)
        self._take_up_edits(always_store=True)

    def _apply(self, wishes: dict[int, str | None]) -> None:
        rows = [row for row in self._result.table if row["id"] in wishes]
        for row in rows:
            row["decision"] = wishes[row["id"]]
        self._stale |= self._overlapping
        if self.segmentation is not None:
            display = self.segmentation.GetDisplayNode()
            with slicer.util.NodeModify(display):
                for row, segment in self._segments(rows):
                    tag_quietly(self.segmentation, segment, TAG_PREFIX + "decision", row["decision"] or "")
                    display.SetSegmentVisibility(self.segment_id(row["id"]), row["decision"] != REJECTED)

    def _segments(self, rows: Iterable[Row]) -> list[tuple[Row, Any]]:
        segmentation = self.segmentation.GetSegmentation()
        pairs = ((row, segmentation.GetSegment(self._state["segments"][str(row["id"])])) for row in rows)
        return [(row, segment) for row, segment in pairs if segment is not None]

    def _voxels(self) -> dict[int, np.ndarray]:
        """Each row's voxels. A segment that the reader has made gets a row."""
        found, known = read_segments(self.segmentation, self.frame, self.grid), self._state["segments"]
        for segment_id in [i for i, voxels in found.items() if len(voxels) and i not in known.values()]:
            number = str(decisions.add_row(self._result, {}, "Drawn by the reader.")["id"])
            known[number], self._state["outlines"][number] = segment_id, [None, None]
        return {row["id"]: found.get(known[str(row["id"])], _NO_VOXELS) for row in self._result.table}

    def _take_up_edits(self, *, always_store: bool = False) -> None:
        """`outlines` has two fingerprints for each lesion: the model's outline, and the one last measured."""
        changed = []
        if self._stale and self.segmentation is not None:
            self._stale, outlines, drawn = False, self._state["outlines"], self._voxels()
            self._drawn = drawn
            for row in self._result.table:
                row["edited"] = decisions.fingerprint(drawn[row["id"]]) != outlines[str(row["id"])][0]
            counted = decisions.without_overlap(self._result, drawn, self.grid)
            self._overlapping |= any(len(counted[number]) != len(drawn[number]) for number in drawn)
            now = {number: decisions.fingerprint(voxels) for number, voxels in counted.items()}
            changed = [row for row in self._result.table if now[row["id"]] != outlines[str(row["id"])][1]]
            inputs = self.inputs() if changed else {}
            for row in changed:
                decisions.remeasure(row, counted[row["id"]], self.grid, ct=inputs.get("ct"), pet=inputs.get("pet"))
                outlines[str(row["id"])][1] = now[row["id"]]
            for row, segment in self._segments(changed):
                tag_quietly(self.segmentation, segment, TAG_PREFIX + "edited", str(row["edited"]))
        if changed or always_store:
            self._result.update_totals()
            if self.table is not None:
                fill_table(self.table, self._result.columns, self._result.table)
            self._write_state()

    def _write_state(self) -> None:
        self._state["result"] = {name: getattr(self._result, name) for name in ROW_FIELDS}
        write_state(self.node, self._state, FORMAT_VERSION)
