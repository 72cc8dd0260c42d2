"""One structure being corrected slice by slice, in the scene."""

from __future__ import annotations

import uuid
import weakref
from typing import Any

import numpy as np

from UQActiveLearningLib.canvas import NO_VOXELS, Canvas
from UQActiveLearningLib.doubt_line import DoubtLine
from UQActiveLearningLib.packing import pack, unpack
from UQActiveLearningLib.stage import Stage
from UQActiveLearningLib.view_memory import note_views, restore_views
from UQActiveLearningLib.working_box import read_box, show_box
from uqseg.errors import InputError
from uqseg.imaging.grid import Grid
from uqseg.imaging.volume import Volume
from uqseg.walker.edits import slices_holding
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
_OWN_ROLES = ("Working", "Sheet", "Uncertainty", "Box")
_sessions: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()  # which one each worker process holds


class Correction:
    """The target segment is not touched until `apply`. Everything else lives in `node`, and is saved with the scene.

    `confirm`, `skip` and `undo` only record; `solve` or `start_solve` then fills the volume and asks the next question.
    """

    def __init__(self, node: Any, get_worker: Any) -> None:
        self.node, self._get_worker = node, get_worker
        self._state: dict[str, Any] = {"view": None, "views": None} | read_state(node, FORMAT_VERSION)  # 0.1 lacks them
        self._key, self._doubt = uuid.uuid4().hex, DoubtLine()
        self.grid = Grid.from_json(self._state["grid"])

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
        return self._state["question"] and Plane.from_json(self._state["question"])

    @property
    def slices(self) -> int:
        return len({tuple(plane) for step in self._state["steps"] for plane, _ in step})

    @property
    def history(self) -> list[list[float]]:
        """After each step: the slices confirmed so far, and the estimated error (1 - Dice)."""
        return self._state["history"]

    @property
    def needs_solving(self) -> bool:
        return self._state["unsolved"] and bool(self._state["steps"] or self._state["priors"])

    @property
    def mask(self) -> np.ndarray:
        """The working segment, on the scan's grid."""
        self.canvas.lift_sheet(self.question)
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
        self.canvas.lift_sheet(self.question)
        voxels = self.canvas.voxels()
        changed = self._differences(voxels, self._expected())
        shown = self._stage.planes_on_screen(self.canvas, np.concatenate([voxels, changed]), self.question)
        in_view = shown.get(self._asking_view())
        # Strokes on an oblique slice that has left the screen must not pass for strokes on the slices that cross it.
        oblique = [plane for plane in map(Plane.from_json, self._state["asked"]) if plane.is_oblique]
        due = slices_holding(changed, [*filter(None, [in_view]), *shown.values(), *oblique])
        if not due and self.question is not None:
            due = [in_view if in_view and in_view.axis == self.question.axis else self.question]
        if not due:
            if not self.needs_solving:
                raise InputError("Nothing has been drawn; paint the structure on one slice first.")
            return True
        seen, unseen = ([plane for plane in due if (plane in shown.values()) == side] for side in (True, False))
        if not seen:
            self._ask(unseen[0].to_json(), unsolved=self._state["unsolved"])
            return False
        self._state["return_to"] = unseen[0].to_json() if unseen else None
        self._record([(plane, plane.mask_of(voxels, self.grid.shape)) for plane in seen])
        return True

    def paint_in(self, view: Any) -> bool:
        """Say which view the next strokes are in. Returns whether `canvas.painted_node` has changed."""
        return self.canvas.paint_in(view, self.question)

    def add_slice(self, axis: int, index: int, mask: np.ndarray) -> None:
        """From the console: a whole slice of `slicer.util.arrayFromVolume`, as a 2D boolean array."""
        self.canvas.lift_sheet(self.question)
        plane, voxels = Plane(axis, int(index)), self.canvas.voxels()
        if axis not in range(3) or index not in range(self.grid.shape[axis]):
            raise InputError(f"There is no slice {index} on axis {axis} of a volume of shape {self.grid.shape}.")
        _, inside = plane.voxels(self.grid.shape)
        if np.shape(mask) != inside.shape:
            raise InputError(f"A slice on axis {axis} must have the shape {inside.shape}, not {np.shape(mask)}.")
        step = [(plane, np.asarray(mask) != 0)]
        self.canvas.show(self._overwritten(voxels, step))
        self._record(step)

    def skip(self) -> None:
        """The question is not asked again. Anything painted stays, and is shown again before it is confirmed."""
        self.canvas.lift_sheet(self.question)
        self._ask(None, unsolved=True)

    def undo(self) -> None:
        """Forget the last confirmation, and go back to its slice."""
        if not self._state["steps"]:
            return
        self.canvas.lift_sheet(self.question)
        forgotten = [plane for plane, _ in self._state["steps"].pop()]
        again = [*forgotten, self._state["question"]]
        self._state["asked"] = [plane for plane in self._state["asked"] if plane not in again]
        self._state["history"] = [entry for entry in self.history if entry[0] <= self.slices]
        self._state["return_to"] = forgotten[0]
        if not (self._state["steps"] or self._state["priors"]):  # back at the start, with the first drawing kept
            self.canvas.show((voxels := self.canvas.voxels())[Plane.from_json(forgotten[0]).holds(voxels)])
            self._expect(NO_VOXELS)
            self._state["return_to"] = None
        self._ask(None, unsolved=True)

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
            state["wished_box"] = box
        drawn = [(plane, unpack(mask) > 0) for step in state["steps"] for plane, mask in step]
        job = worker.submit(
            "walk", start=start, drawn=drawn, asked=state["asked"], box=state["wished_box"], oblique=state["oblique"]
        )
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
        write_state(self.node, self._state, FORMAT_VERSION)
        self._stage.prepare()

    def apply(self) -> tuple[Any, str]:
        """Put the working segment, with any last strokes, into the target. Returns its node and segment id."""
        self.canvas.lift_sheet(self.question)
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

    def _record(self, step: list[tuple[Plane, np.ndarray]]) -> None:
        self._state["steps"].append([(plane.to_json(), pack(mask)) for plane, mask in step])
        self._expect(self._overwritten(self._expected(), step))
        self._ask(None, unsolved=True)

    def _overwritten(self, voxels: np.ndarray, step: list[tuple[Plane, np.ndarray]]) -> np.ndarray:
        for plane, mask in step:
            voxels = np.concatenate([voxels[~plane.holds(voxels)], plane.voxels(self.grid.shape)[0][:, mask].T])
        return voxels

    def _take(self, answer: dict[str, Any]) -> None:
        """Strokes that are not confirmed yet, such as those made while it was solving, go on top of the answer."""
        state, box = self._state, tuple(slice(*side) for side in answer["box"])
        solved, now, before = voxels_in(box, answer["mask"]), self.canvas.voxels(), self._expected()
        flat = [np.ravel_multi_index(voxels.T, self.grid.shape) for voxels in (solved, now, before)]
        if np.array_equal(flat[1], flat[2]):
            self.canvas.show(solved)
        else:
            erased, painted = flat[2][~np.isin(flat[2], flat[1])], now[~np.isin(flat[1], flat[2])]
            self.canvas.show(np.concatenate([solved[~np.isin(flat[0], erased)], painted]))
        state["expected"] = {"corner": [side.start for side in box], **pack(answer["mask"])}
        state["box"] = answer["box"]
        state["history"] = [
            *(entry for entry in self.history if entry[0] < self.slices),
            [self.slices, answer["error"]],
        ]
        uncertainty = Volume(answer["uncertainty"], self.grid.cropped(box))
        if (node := self.node.GetNodeReference("Uncertainty")) is None:
            node = self.frame.add_volume(uncertainty, f"{self.node.GetName()} uncertainty")
            colouring.colour_map(node, 100, hidden_below=12)
            self.node.SetNodeReferenceID("Uncertainty", node.GetID())
        else:
            self.frame.put_volume(node, uncertainty)
        show_box(self.node, self.frame, self.grid, box)
        self.show_uncertainty(state["overlay"])
        question, state["return_to"] = state["return_to"] or answer["question"], None
        self._ask(question, unsolved=False)

    def _ask(self, question: list[float] | None, *, unsolved: bool) -> None:
        self._state |= {"question": question, "unsolved": unsolved}
        if self.question is not None:
            self._state["asked"] += [question] if question not in self._state["asked"] else []
            view = self._stage.go_to(self.question, self.canvas.voxels())
            self._state["view"] = view and view.GetLayoutName()
        self.canvas.lay_sheet(self.question, self._asking_view())
        write_state(self.node, self._state, FORMAT_VERSION)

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
        return np.argwhere(unpack(self._state["expected"])) + self._state["expected"]["corner"]

    def _expect(self, voxels: np.ndarray) -> None:
        self._state["expected"] = packed_voxels(voxels)

    def _differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        one, other = (np.ravel_multi_index(part.T, self.grid.shape) for part in (first, second))
        flat = np.setxor1d(one, other, assume_unique=True)
        return np.stack(np.unravel_index(flat, self.grid.shape), 1)


def packed_voxels(voxels: np.ndarray) -> dict[str, Any]:
    low, high = (voxels.min(0), voxels.max(0)) if len(voxels) else (np.zeros(3, int), np.zeros(3, int))
    mask = np.zeros(high - low + 1, bool)
    mask[*(voxels - low).T] = True
    return {"corner": low.tolist(), **pack(mask)}
