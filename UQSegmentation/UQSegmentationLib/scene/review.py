"""A review on screen. The scene mirrors it, and has no rules of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike

from uqseg.errors import InputError
from uqseg.export.segments import missed_segment
from uqseg.findings.events import Add, Event, Redraw, in_force
from uqseg.findings.kinds import MapName
from uqseg.findings.lesion import Region
from uqseg.findings.replay import Replay
from uqseg.findings.review import Review
from uqseg.findings.scoring import MethodRecord
from uqseg.findings.study import Study
from uqseg.imaging.outline import NO_VOXELS, Outline
from uqseg.imaging.volume import Volume
from uqseg.reviewing.clicked import LesionClick
from uqseg.worker.client import Worker
from UQSegmentationLib.scene import colouring, views
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import read_segments
from UQSegmentationLib.scene.review_mirror import ReviewMirror
from UQSegmentationLib.scene.review_state import IMAGE_ROLES, OWN_ROLES, frame_of, read_review, write_work
from UQSegmentationLib.scene.state import remove_nodes
from UQSegmentationLib.scene.tasks import Task

_EDIT_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved")


class SceneReview(Review):
    """A `uqseg.Review` that is kept in `node`, and so saved with the scene.

    What is painted in its segmentation becomes events before anything is read from it. `on_edit` is called as such an
    edit happens, and must be quick.
    """

    def __init__(self, node: Any, get_worker: Callable[[], Worker]) -> None:
        self.node, self._get_worker = node, get_worker
        stored, self._state = read_review(node)
        super().__init__(stored.computed, stored.events, measured=stored.measured)
        self.grid = self.computed.grid
        self.on_edit: Callable[[], None] = lambda: None
        self._is_stale, self._is_taking_up, self._open_strokes = True, False, 0
        self._mirror = ReviewMirror(node, self._state, super()._replay)
        if not self._state.segments:  # it is new, or has nothing to show yet
            self._mirror.show(super()._replay)
            self._is_stale = not self._state.segments
        else:
            self._mirror.show_all_kept(super()._replay.result)
        self._observed = self.segmentation
        events = [getattr(slicer.vtkSegmentation, name) for name in _EDIT_EVENTS] if self._observed else []
        self._observers = [self._observed.AddObserver(event, self._edited) for event in events]

    def close(self) -> None:
        """Stop following the scene. The nodes stay."""
        while self._observers:
            self._observed.RemoveObserver(self._observers.pop())

    def remove(self, *, with_scan: bool = False) -> None:
        """Take the review's own nodes out of the scene."""
        self.close()
        roles = (*OWN_ROLES, *IMAGE_ROLES) if with_scan else OWN_ROLES
        remove_nodes(*map(self.node.GetNodeReference, roles), self.node)
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        folder = hierarchy.GetItemChildWithName(hierarchy.GetSceneItemID(), self.node.GetName())
        if folder and not hierarchy.GetItemDataNode(folder) and not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)

    @property
    def events(self) -> tuple[Event, ...]:
        self._take_up_edits()
        return super().events

    @property
    def steps_in_force(self) -> list[str]:
        """Differs after any decision or edit."""
        return [event.id for event in in_force(self.events)]

    @property
    def has_unsaved_work(self) -> bool:
        """Since it was opened or last exported."""
        return self.steps_in_force != self._state.saved

    def mark_saved(self, events: Sequence[Event]) -> None:
        self._state.saved = [event.id for event in in_force(events)]
        write_work(self.node, self._state, self)

    def end_strokes(self) -> None:
        """Until this is called, or anything else is done, a run of strokes makes only one event a lesion."""
        self._take_up_edits()
        self._open_strokes = 0

    @property
    def segmentation(self) -> Any:
        return self.node.GetNodeReference("Segmentation")

    @property
    def table_node(self) -> Any:
        return self.node.GetNodeReference("Table")

    @property
    def uncertainty(self) -> Any:
        return self.node.GetNodeReference(MapName.UNCERTAINTY.value)

    @property
    def scans(self) -> list[Any]:
        """The volume nodes that it was made from, as far as they are in the scene."""
        return list(filter(None, map(self.node.GetNodeReference, IMAGE_ROLES)))

    @property
    def request(self) -> dict[str, Any]:
        """The model and options that it was made with, or the folder that it was opened from."""
        return self._state.request

    @property
    def method_name(self) -> str:
        """Of the method that ranks and colours now."""
        return self._state.method or ""

    @property
    def method(self) -> MethodRecord:
        assert self.computed.scoring is not None  # there is no lesion to rank without it
        return self.computed.scoring.methods[self.method_name]

    @property
    def frame(self) -> Frame:
        return frame_of(self.node, self._state.matrix)

    def segment_id(self, number: int) -> str:
        uid = self.lesion(number).uid
        return self._state.segments[uid]

    def voxels_of(self, number: int) -> np.ndarray:
        """A lesion's voxels of `grid` as they are painted, one a row."""
        return self._standing(number).outline.voxels

    def add_missed(self, number: int, *, label: int | None = None) -> int:
        """With any strokes that the region has been given."""
        missed, segment_id = self.node.GetNodeReference("Missed"), missed_segment(self.candidate(number)).id
        painted = read_segments(missed, self.frame, self.grid).get(segment_id, NO_VOXELS) if missed else NO_VOXELS
        added = super().add_missed(number, label=label)
        if len(painted):
            self.redraw(added, Outline.of(painted))
        return added

    def add_click(self, voxel: ArrayLike) -> int:
        """Add the lesion at a voxel of `grid`, given as three indices, and return its id."""
        return self.start_click(voxel).wait()

    def start_click(self, voxel: ArrayLike) -> Task[int]:
        study = self._study()
        if study.fingerprints.keys() - study.images.keys():
            raise InputError("A click needs the scan that the result was made from, and that is not in the scene.")
        click = LesionClick(self, study.images, voxel)

        def grow() -> Task[int]:
            job = self._get_worker().submit("grow", **vars(click.surroundings()))
            return Task(job, take, [self.node, self.segmentation, *self.scans])

        def take(mask: np.ndarray) -> int | Task[int]:
            return click.take(mask) or grow()

        return grow()

    def colour_by(self, method: str) -> None:
        methods = self.computed.scoring.methods if self.computed.scoring else {}
        if method not in methods:
            raise InputError(f"{method} was not computed; choose from {', '.join(methods)}.")
        self._state.method = method
        self._mirror.recolour(self.result)
        write_work(self.node, self._state, self)

    def centre_on(self, region: Region) -> None:
        """Move every view to a lesion or a possibly missed region."""
        if region.volume_ml:
            views.centre_on(self.frame.to_world(region.measurements.centre_lps))

    def show(self, overlay: MapName | None = None) -> None:
        """Fused PET/CT; or one of the maps over the scan."""
        pet, ct, image, layer = map(self.node.GetNodeReference, (*IMAGE_ROLES, str(overlay or "")))
        if pet is not None:
            colouring.colour_pet(pet)
        background = ct or image or pet
        views.show_layers(background, layer or (pet if pet is not background else None), 0.7 if layer else 0.5)

    def set_visible(self, visible: bool) -> None:
        for node in filter(None, map(self.node.GetNodeReference, ("Segmentation", "Missed"))):
            node.SetDisplayVisibility(visible)

    def images(self) -> dict[str, Volume]:
        """The scans that are still in the scene."""
        nodes = {role: self.node.GetNodeReference(role) for role in IMAGE_ROLES}
        return {role: self.frame.volume(node) for role, node in nodes.items() if node is not None}

    def maps(self) -> dict[MapName, Volume]:
        """Likewise."""
        nodes = {name: self.node.GetNodeReference(name.value) for name in MapName}
        return {name: Volume(slicer.util.arrayFromVolume(node), self.grid) for name, node in nodes.items() if node}

    @property
    def _replay(self) -> Replay:
        self._take_up_edits()
        return super()._replay

    def _study(self) -> Study:
        return self.computed.study.with_images(self.images())

    def _organs(self) -> Volume | None:
        return self.maps().get(MapName.ORGANS) if self.computed.organ_names else None

    def _prepare_to_measure(self) -> None:
        """A stroke cannot be refused. Without the scan, its SUV and HU stay empty."""

    def _may_undo(self, event: Event) -> bool:
        """Drawing is undone in the editor that it was done in."""
        is_drawing = isinstance(event, Redraw)
        if isinstance(event, Add) and (standing := self._replay.standings.get(event.lesion.uid)):
            is_drawing = (event.by_hand and not event.is_clicked) or standing.redrawn is not None
        return not is_drawing and super()._may_undo(event)

    def _set_events(self, events: Sequence[Event]) -> None:
        super()._set_events(events)
        if not self._is_taking_up:
            self._open_strokes = 0
            self._show_and_store()

    def _show_and_store(self) -> None:
        self._mirror.show(super()._replay)
        write_work(self.node, self._state, self)

    def _edited(self, caller: Any, event: str) -> None:
        if not self._mirror.is_busy:
            self._is_stale = True
            self.on_edit()

    def _take_up_edits(self) -> None:
        if not self._is_stale or self._is_taking_up or self.segmentation is None:
            return
        self._is_stale = False
        new = self._mirror.read_edits()
        if new is None:
            return
        self._is_taking_up = True
        try:
            self._record_strokes()
            for segment_id, outline in new.items():
                self._mirror.adopt(self.lesion(self.add(outline)).uid, segment_id, outline)
                self._open_strokes = 0
        finally:
            self._is_taking_up = False
        self._show_and_store()

    def _record_strokes(self) -> None:
        """In place of those that are still open, so that a stroke which is taken back leaves nothing."""
        settled = len(self._events) - self._open_strokes
        for event in self._events[settled:]:
            if isinstance(event, Redraw) and event.outline != self._mirror.painted[event.lesion.uid]:
                self.measured.pop(event.outline.digest, None)
        if self._open_strokes:
            self._set_events(self._events[:settled])
        for uid, standing in self._replay.standings.items():
            if self._mirror.painted[uid] != standing.outline:
                self._record(Redraw, lesion=standing.sighting(), outline=self._mirror.painted[uid])
        self._open_strokes = len(self._events) - settled
