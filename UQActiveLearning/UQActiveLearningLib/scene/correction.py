"""One structure being corrected slice by slice, in the scene."""

from __future__ import annotations

import uuid
import weakref
from typing import Any

import numpy as np

from UQActiveLearningLib.scene.canvas import REFORMAT_ROLE, Canvas
from UQActiveLearningLib.scene.doubt_line import DoubtLine
from UQActiveLearningLib.scene.stage import Stage
from UQActiveLearningLib.scene.view_memory import note_views, restore_views
from UQActiveLearningLib.scene.working_box import read_box, show_box
from uqseg.errors import InputError
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import NO_VOXELS
from uqseg.imaging.volume import Volume
from uqseg.walker.edits import differences, overwritten, slices_holding, with_strokes
from uqseg.walker.loop import DrawnSlice, SliceLoop, box_from_json
from uqseg.walker.packing import pack_voxels, unpack, unpack_voxels
from uqseg.walker.plane import Plane
from uqseg.worker.client import Worker
from UQSegmentationLib.scene import colouring, views
from UQSegmentationLib.scene.frame import Frame, own_frame
from UQSegmentationLib.scene.labelmaps import labelmap_of, new_segmentation, voxels_in, write_segment
from UQSegmentationLib.scene.placement import has_voxels
from UQSegmentationLib.scene.state import read_state, remove_nodes, write_state
from UQSegmentationLib.scene.tasks import Task

FORMAT_VERSION = 1
KIND = "correction"
_OWN_ROLES = ("Working", REFORMAT_ROLE, "Uncertainty", "Box")
_sessions: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()  # which one each worker process holds


class Correction:
    """A `SliceLoop` on screen, kept in `node` and saved with the scene. The target is not touched until `apply`.

    `confirm`, `skip` and `undo` only record; `solve` or `start_solve` then fills the volume and asks the next question.
    """

    def __init__(self, node: Any, get_worker: Any) -> None:
        self.node, self._get_worker = node, get_worker
        self._state: dict[str, Any] = {"view": None, "views": None} | read_state(node, FORMAT_VERSION)  # 0.1 lacks them
        self._key, self._doubt = uuid.uuid4().hex, DoubtLine()
        self.grid, self._loop = Grid.from_json(self._state["grid"]), SliceLoop.from_json(self._state)

    @property
    def volume(self) -> Any:
        return self.node.GetNodeReference("Volume")

    @property
    def frame(self) -> Frame:
        return own_frame(self.node.GetNodeReference("Working") or self.volume)

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.node, self.frame, self.grid)

    @property
    def question(self) -> Plane | None:
        """The slice to check now: None before the first is drawn, while solving, and when none is left."""
        return self._loop.question

    @property
    def slices(self) -> int:
        return self._loop.slice_count

    @property
    def history(self) -> list[tuple[int, float]]:
        """After each step: the slices confirmed so far, and the estimated error (1 - Dice)."""
        return self._loop.history

    @property
    def needs_solving(self) -> bool:
        return self._loop.unsolved and self._has_a_start

    @property
    def mask(self) -> np.ndarray:
        """The working segment, on the scan's grid."""
        self.canvas.lift_reformat(self.question)
        mask = np.zeros(self.grid.shape, bool)
        mask[*self.canvas.voxels().T] = True
        return mask

    def prompt(self) -> str:
        if self.question is not None:
            kind, view = self._stage.near().describe(self.question), self._asking_view()
            where = f" in the {view.GetName().lower()} view" if view else ""
            return f"Check the {kind} slice{where}, and correct it if need be."
        if self.needs_solving:
            return "The volume is still to be filled from your slices."
        return "Every slice has been seen." if self.history else "Draw the whole structure on one slice, in any view."

    def confirm(self) -> bool:
        """Take the slices on screen that were painted on as right; or, if none was, the one in the question's view.

        A painted slice that is out of view becomes the next question. If no slice can be taken, a view goes to the
        one that is due, and False is returned.
        """
        self._check_scan()
        if self.canvas.working is None:
            raise InputError("The working outline was deleted from the scene; cancel, and start again.")
        self.canvas.lift_reformat(self.question)
        voxels = self.canvas.voxels()
        changed = differences(voxels, self._expected(), self.grid.shape)
        shown = self._stage.planes_on_screen(self.canvas, np.concatenate([voxels, changed]), self.question)
        in_view = shown.get(self._asking_view())
        # Strokes on an oblique slice that has left the screen must not pass for strokes on the slices that cross it.
        oblique = [plane for plane in self._loop.asked if plane.is_oblique]
        due = slices_holding(changed, [*filter(None, [in_view]), *shown.values(), *oblique])
        if not due and self.question is not None:
            due = [in_view if in_view and in_view.axis == self.question.axis else self.question]
        if not due:
            if not self.needs_solving:
                raise InputError("Nothing has been drawn; paint the structure on one slice first.")
            return True
        seen, unseen = ([plane for plane in due if (plane in shown.values()) == side] for side in (True, False))
        if not seen:
            self._loop.ask(unseen[0])
            self._show_question()
            return False
        self._loop.return_to = unseen[0] if unseen else None
        self._record([DrawnSlice(plane, plane.mask_of(voxels, self.grid.shape)) for plane in seen])
        return True

    def paint_in(self, view: Any) -> bool:
        """Say which view the next strokes are in. Returns whether `canvas.painted_node` has changed."""
        return self.canvas.paint_in(view, self.question)

    def add_slice(self, axis: int, index: int, mask: np.ndarray) -> None:
        """From the console: a whole slice of `slicer.util.arrayFromVolume`, as a 2D boolean array."""
        self.canvas.lift_reformat(self.question)
        step = [DrawnSlice.along(axis, index, mask, self.grid.shape)]
        self.canvas.show(overwritten(self.canvas.voxels(), step, self.grid.shape))
        self._record(step)

    def skip(self) -> None:
        """The question is not asked again. Anything painted stays, and is shown again before it is confirmed."""
        self.canvas.lift_reformat(self.question)
        self._loop.skip()
        self._show_question()

    def undo(self) -> None:
        """Forget the last confirmation, and go back to its slice."""
        if not self._loop.steps:
            return
        self.canvas.lift_reformat(self.question)
        plane = self._loop.undo()[0]
        self._loop.return_to = plane if self._has_a_start else None
        if not self._has_a_start:  # the first drawing is kept
            voxels = self.canvas.voxels()
            self.canvas.show(voxels[plane.holds(voxels)])
            self._expect(NO_VOXELS)
        self._show_question()

    def solve(self) -> None:
        self.start_solve().wait()

    def start_solve(self) -> Task[None]:
        worker: Worker = self._get_worker()
        state, scans = self._state, [self.volume, self.node.GetNodeReference("Second")]
        self._check_scan()
        start = None
        if worker.process is None or worker.process.poll() is not None or _sessions.get(worker.process) != self._key:
            priors = {name: Volume(unpack(p), Grid.from_json(p["grid"])) for name, p in state["priors"].items()}
            start = {
                "scans": [self.frame.volume(n) for n in scans if n],
                "priors": priors,
                "strategy": state["strategy"],
            }
        if (box := read_box(self.node, self.frame, self.grid)) != state["box"]:
            self._loop.wished_box = box_from_json(box)
        job = worker.submit("walk", start=start, loop=self._loop.to_json(), oblique=state["oblique"])
        process = worker.process
        _sessions.pop(process, None)

        def then(answer: dict[str, Any]) -> None:
            _sessions[process] = self._key
            self._take(answer)

        return Task(job, then, [self.node, *scans])

    def show_uncertainty(self, visible: bool) -> None:
        self._state["overlay"] = visible
        self._doubt.show(self.node.GetNodeReference("Uncertainty") if visible else None)

    def prepare_views(self) -> None:
        """For the first slice. They are noted first, and `apply` and `discard` put them back."""
        self._state["views"] = note_views(self.node)
        self._store()
        self._stage.prepare()

    def apply(self) -> tuple[Any, str]:
        """Put the working segment, with any last strokes, into the target. Returns its node and segment id."""
        self.canvas.lift_reformat(self.question)
        target, segment_id = self.node.GetNodeReference("Target"), self._state["segment"]
        if target is None:
            target = new_segmentation(self.frame, self.grid, "Segmentation")
        if not segment_id or target.GetSegmentation().GetSegment(segment_id) is None:
            segment_id = target.GetSegmentation().AddEmptySegment()
        write_segment(target, segment_id, labelmap_of(self.frame, self.grid, self.canvas.voxels()), self.frame)
        self.discard()
        return target, segment_id

    def discard(self) -> None:
        """Leave the target and the views as they were."""
        target = self.node.GetNodeReference("Target")
        if target is not None and self._state["segment"] and self._state["was_visible"]:
            target.GetDisplayNode().SetSegmentVisibility(self._state["segment"], True)
        if self._state["views"] is not None:
            restore_views(self.node, self._state["views"])
        else:
            self._stage.show_scans()
            for view in views.slice_views():
                view.SetOrientationToDefault()
        self.show_uncertainty(False)
        remove_nodes(*map(self.node.GetNodeReference, _OWN_ROLES), self.node)

    @property
    def _has_a_start(self) -> bool:
        return bool(self._loop.steps or self._state["priors"])

    def _record(self, step: list[DrawnSlice]) -> None:
        self._loop.confirm(step)
        self._expect(overwritten(self._expected(), step, self.grid.shape))
        self._show_question()

    def _take(self, answer: dict[str, Any]) -> None:
        """Strokes that are not confirmed yet, such as those made while it was solving, go on top of the answer."""
        state, box = self._state, tuple(slice(*side) for side in answer["box"])
        solved = voxels_in(box, answer["mask"])
        self.canvas.show(with_strokes(solved, self._expected(), self.canvas.voxels(), self.grid.shape))
        self._expect(solved)
        state["box"] = answer["box"]
        uncertainty = Volume(answer["uncertainty"], self.grid.cropped(box))
        if (node := self.node.GetNodeReference("Uncertainty")) is None:
            node = self.frame.add_volume(uncertainty, f"{self.node.GetName()} uncertainty")
            colouring.colour_map(node, 100, hidden_below=12)
            self.node.SetNodeReferenceID("Uncertainty", node.GetID())
        else:
            self.frame.put_volume(node, uncertainty)
        show_box(self.node, self.frame, self.grid, box)
        self.show_uncertainty(state["overlay"])
        self._loop.solved(answer["error"], answer["question"] and Plane.from_json(answer["question"]))
        self._show_question()

    def _store(self) -> None:
        write_state(self.node, self._state | self._loop.to_json(), FORMAT_VERSION)

    def _show_question(self) -> None:
        if self.question is not None:
            view = self._stage.go_to(self.question, self.canvas.voxels())
            self._state["view"] = view and view.GetLayoutName()
        self.canvas.lay_reformat(self.question, self._asking_view())
        self._store()

    @property
    def _stage(self) -> Stage:
        scans = list(filter(None, [self.volume, self.node.GetNodeReference("Second")]))
        return Stage(self.frame, self.grid, scans, self._state["box"])

    def _asking_view(self) -> Any:
        if self.question is None:
            return None
        named = self._state["view"] and views.slice_view(self._state["view"])
        return named or self._stage.near().view_for(self.question)

    def _check_scan(self) -> None:
        if not has_voxels(self.volume) or not self.frame.placed(self.volume)[1].matches(self.grid):
            raise InputError("The scan was deleted or changed; apply what there is, or cancel.")

    def _expected(self) -> np.ndarray:
        """The working segment as it would be without unconfirmed strokes."""
        return unpack_voxels(self._state["expected"])

    def _expect(self, voxels: np.ndarray) -> None:
        self._state["expected"] = pack_voxels(voxels)
