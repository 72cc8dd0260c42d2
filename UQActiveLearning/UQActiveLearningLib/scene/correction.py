"""Structures being corrected by slices and clicks, in the scene."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from UQActiveLearningLib.scene.canvas import REFORMAT_ROLE, Canvas
from UQActiveLearningLib.scene.correction_state import Structure, read_correction, write_correction
from UQActiveLearningLib.scene.doubt_line import DoubtLine, store_uncertainty
from UQActiveLearningLib.scene.mark_signs import MarkSigns
from UQActiveLearningLib.scene.remote_session import RemoteSession
from UQActiveLearningLib.scene.stage import Stage
from UQActiveLearningLib.scene.structures import show_segments, write_structures
from UQActiveLearningLib.scene.view_memory import note_views, restore_views
from UQActiveLearningLib.scene.working_box import read_box, show_box
from uqseg.errors import InputError
from uqseg.walker.edits import slices_holding, strokes_in, with_strokes, without_slices
from uqseg.walker.error_estimate import ErrorEstimate
from uqseg.walker.loop import box_from_json, box_to_json
from uqseg.walker.messages import Round
from uqseg.walker.patch import Patch
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice, Mark
from uqseg.worker.client import Worker
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import Frame, own_frame
from UQSegmentationLib.scene.labelmaps import new_segmentation
from UQSegmentationLib.scene.placement import has_voxels
from UQSegmentationLib.scene.state import remove_nodes
from UQSegmentationLib.scene.tasks import Task

_OWN_ROLES = ("Working", REFORMAT_ROLE, "Uncertainty", "Box")
_NO_OUTLINE = "The working outline was deleted from the scene; cancel, and start again."


class Correction:
    """A `SliceLoop` on screen, kept in `node` and saved with the scene. The target is not touched until `apply`.

    `confirm`, `skip`, `undo` and the methods that add a prompt only record; `solve` or `start_solve` then fills the
    volume and asks the next question. Structures count from 1.
    """

    def __init__(self, node: Any, get_worker: Callable[[], Worker]) -> None:
        self.node, self._state = node, read_correction(node)
        self.grid, self._loop = self._state.grid, self._state.loop
        self._session, self._doubt, self._signs = RemoteSession(node, get_worker), DoubtLine(), MarkSigns()
        self._revision = 0  # tells an answer to fewer prompts than there are by now

    @property
    def volume(self) -> Any:
        return self.node.GetNodeReference("Volume")

    @property
    def frame(self) -> Frame:
        return own_frame(self.node.GetNodeReference("Working") or self.volume)

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.node, self.frame, self._state)

    @property
    def structures(self) -> tuple[Structure, ...]:
        """Fixed at the start: a confirmed slice says where each of them is, and also where it is not."""
        return self._state.structures

    @property
    def chosen(self) -> int:
        """The structure that is painted and clicked."""
        return self._state.chosen

    @chosen.setter
    def chosen(self, structure: int) -> None:
        if structure not in range(1, len(self.structures) + 1):
            raise InputError(f"There is no structure {structure!r}; they count from 1 to {len(self.structures)}.")
        self._state.chosen = int(structure)
        self._store()

    @property
    def question(self) -> Plane | None:
        """The slice to check now: None before the first prompt, while solving, and when none is left."""
        return self._loop.question

    @property
    def is_question_waiting(self) -> bool:
        """After a click, no view goes to a new question until `confirm` asks for that."""
        return self.question not in (None, self._state.staged)

    @property
    def slices(self) -> int:
        return self._loop.slice_count

    @property
    def marks(self) -> list[Mark]:
        """The clicks and scribbles."""
        return [prompt for prompt in self._loop.prompts if isinstance(prompt, Mark)]

    @property
    def history(self) -> list[tuple[int, float]]:
        """After each step that has an estimate: the slices and marks so far, and the estimated error (1 - Dice)."""
        return self._loop.history

    @property
    def errors(self) -> list[ErrorEstimate]:
        """One for each structure. They have no evidence while the volume is still to be filled."""
        is_known = self._loop.errors and not self._loop.unsolved
        return self._loop.errors if is_known else [ErrorEstimate(1.0)] * len(self.structures)

    @property
    def needs_solving(self) -> bool:
        return self._loop.unsolved and self._has_a_start

    @property
    def labels(self) -> np.ndarray:
        """Each voxel's structure, or 0, on the scan's grid."""
        return self.canvas.read().whole(self.grid.shape)

    @property
    def mask(self) -> np.ndarray:
        """The structure, or all of them together."""
        return self.labels > 0

    def prompt(self) -> str:
        if self.is_question_waiting:
            return "Click again, or go on to the slice that is most in doubt. That confirms any slice you painted on."
        if self.question is not None:
            kind, view = self._stage.near().describe(self.question), self._asking_view()
            where = f" in the {view.GetName().lower()} view" if view else ""
            what = "every structure on it" if len(self.structures) > 1 else "it"
            return f"Check the {kind} slice{where}, and correct {what} if need be."
        if self.needs_solving:
            return "The volume is still to be filled from your slices and clicks."
        if self._has_a_start:
            return "Every slice has been seen." if self._state.filled else "Click inside the structure."
        if len(self.structures) > 1:
            return "Click inside each structure, or draw all that there is of them on one slice."
        return "Click inside the structure, or draw all of it on one slice, in any view."

    def confirm(self) -> bool:
        """Take the slices on screen that were painted on as right; or, if none was, the one in the question's view.

        A painted slice that is out of view becomes the next question. If no slice can be taken, or the question is
        still waiting, a view goes to the one that is due, and False is returned.
        """
        self._check_nodes()
        labels, staged = self.canvas.read(), self._state.staged
        changed = strokes_in(labels, self._state.filled, self._state.strokes).voxels
        if not len(changed) and self.is_question_waiting:
            self._show_question(labels)
            return False
        shown = self._stage.planes_on_screen(self.canvas, labels, changed, staged)
        in_view = shown.get(self._asking_view())
        # Strokes on an oblique slice that has left the screen must not pass for strokes on the slices that cross it.
        oblique = [plane for plane in self._loop.asked if plane.is_oblique]
        due = slices_holding(changed, [*filter(None, [in_view]), *shown.values(), *oblique])
        if not due and self.question is not None:
            due = [in_view if in_view and in_view.axis == self.question.axis else self.question]
        if not due:
            if not self.needs_solving:
                raise InputError("Nothing has been drawn; click inside the structure, or paint it on one slice.")
            return True
        seen, unseen = ([plane for plane in due if (plane in shown.values()) == side] for side in (True, False))
        if not seen:
            self._loop.ask(unseen[0])
            self._show_question(labels)
            return False
        self._loop.return_to = unseen[0] if unseen else None
        self._record([labels.slice_on(plane, self.grid.shape) for plane in seen])
        return True

    def paint_in(self, view: Any) -> bool:
        """Say which view the next strokes are in. Returns whether `canvas.painted_node` has changed."""
        return self.canvas.paint_in(view)

    def add_slice(self, axis: int, index: int, mask: np.ndarray) -> None:
        """A whole slice of `slicer.util.arrayFromVolume`: a 2D boolean array, or several structures' numbers."""
        step = [DrawnSlice.along(axis, index, mask, self.grid.shape, len(self.structures))]
        self.canvas.show(self.canvas.read().with_slices(step))
        self._loop.return_to = None
        self._record(step)

    def add_click(self, voxel: ArrayLike, inside: bool = True, *, structure: int | None = None) -> None:
        """Say that a voxel, as three array indices, is inside a structure (by default the chosen), or outside all."""
        self.add_scribble(np.asarray(voxel)[None], inside, structure=structure)

    def add_scribble(self, voxels: ArrayLike, inside: bool = True, *, structure: int | None = None) -> None:
        """The same for many voxels, one a row. No view moves, and a question that is on screen stands."""
        mark = self._mark(voxels, inside, structure)
        self._check_nodes()
        self._loop.confirm([mark])
        self._marks_changed()

    def voxels_under(self, view: Any, points_ras: Sequence[Sequence[float]]) -> np.ndarray:
        """Those of the scan at these points of a slice view. None are, unless the view shows the scan."""
        voxels = self.frame.voxels_at(self.grid, points_ras)
        return voxels if any(views.shows(view, scan) for scan in self._scans) else voxels[:0]

    def skip(self) -> None:
        """The question is not asked again. Anything painted stays, and is shown again before it is confirmed."""
        self._loop.skip()
        self._loop.return_to = None
        self._slices_changed()

    def undo(self) -> None:
        """Forget the last click or scribble; or the last confirmation, and go back to its slice."""
        if not (step := self._loop.undo()):
            return
        planes = [prompt.plane for prompt in step if isinstance(prompt, DrawnSlice)]
        if not self._has_a_start:
            self._start_afresh(planes)
        elif planes:
            self._loop.return_to = planes[0]
            self._slices_changed()
        else:
            self._marks_changed()

    def solve(self) -> None:
        self.start_solve().wait()

    def start_solve(self) -> Task[None]:
        """If prompts come or go before it ends, `needs_solving` is still true then."""
        self._check_scan()
        if (box := read_box(self.node, self.frame, self.grid)) != self._state.box:
            self._loop.wished_box = box_from_json(box)
        revision = self._revision
        return self._session.start_round(
            self._state, self.frame, self._scans, lambda answer: self._take(answer, revision)
        )

    def show_uncertainty(self, visible: bool) -> None:
        self._state.overlay = visible
        self._doubt.show(self.node.GetNodeReference("Uncertainty") if visible else None)

    def show_marks(self, under_way: np.ndarray | None = None, inside: bool = True) -> None:
        """With the voxels of a scribble that is still being made."""
        pending = [self._mark(under_way, inside, None)] if under_way is not None and len(under_way) else []
        self._signs.show([*self.marks, *pending], self.frame, self._state)

    def hide_lines(self) -> None:
        """The doubt's and the marks'."""
        self._doubt.show(None)
        self._signs.clear()

    def prepare_views(self) -> None:
        """For the first slice. They are noted first, and `apply` and `discard` put them back."""
        self._state.views = note_views(self.node)
        self._store()
        self._stage.prepare()

    def apply(self) -> tuple[Any, str]:
        """As `apply_all`, but returns only the first structure's segment id."""
        target, segment_ids = self.apply_all()
        return target, segment_ids[0]

    def apply_all(self) -> tuple[Any, list[str]]:
        """Put each structure, with any last strokes, into its segment. Returns the target's node and those ids."""
        if self.canvas.working is None:
            raise InputError(_NO_OUTLINE)
        target = self.node.GetNodeReference("Target") or new_segmentation(self.frame, self.grid, "Segmentation")
        segment_ids = write_structures(target, self.structures, self.canvas.read(), self.frame, self.grid)
        self.discard()
        return target, segment_ids

    def discard(self) -> None:
        """Leave the target and the views as they were."""
        show_segments(self.node.GetNodeReference("Target"), self.structures, True)
        if self._state.views is not None:
            restore_views(self.node, self._state.views)
        else:
            self._stage.show_scans()
            for view in views.slice_views():
                view.SetOrientationToDefault()
        self.hide_lines()
        remove_nodes(*map(self.node.GetNodeReference, _OWN_ROLES), self.node)

    @property
    def _has_a_start(self) -> bool:
        return bool(self._loop.steps or self._state.prior.labels)

    @property
    def _scans(self) -> list[Any]:
        return list(filter(None, [self.volume, self.node.GetNodeReference("Second")]))

    @property
    def _stage(self) -> Stage:
        return Stage(self.frame, self.grid, self._scans, self._state.box)

    def _mark(self, voxels: ArrayLike, inside: bool, structure: int | None) -> Mark:
        structure = self.chosen if structure is None else structure
        return Mark.checked(voxels, inside, structure, self.grid.shape, len(self.structures))

    def _record(self, step: list[DrawnSlice]) -> None:
        state = self._state
        if self.is_question_waiting:  # the user never saw it, so it may be asked again
            self._loop.asked = [plane for plane in self._loop.asked if plane != self.question]
        self._loop.confirm(step)
        state.filled = state.filled.with_slices(step)
        state.strokes = without_slices(state.strokes, [drawn.plane for drawn in step])
        self._slices_changed()

    def _slices_changed(self) -> None:
        self._revision += 1
        self._state.holds_views = False
        self.canvas.stage(None, None)
        self._store()

    def _marks_changed(self) -> None:
        self._revision += 1
        self._state.holds_views = True
        self._loop.return_to = self._state.staged or self._loop.return_to
        self.show_marks()
        self._store()

    def _start_afresh(self, planes: Sequence[Plane]) -> None:
        """With no prompt left, what was drawn on these slices is kept as strokes."""
        state, labels = self._state, self.canvas.read()
        drawn = Patch().with_slices([labels.slice_on(plane, self.grid.shape) for plane in planes])
        self._show_filled(Patch())
        self.canvas.show(Patch.layered([drawn, self.canvas.read()]))
        if state.staged is not None and state.staged.is_oblique:
            self._stage.prepare()
        self._loop.return_to = None
        self.hide_lines()
        remove_nodes(self.node.GetNodeReference("Uncertainty"))
        self._slices_changed()

    def _take(self, answer: Round, revision: int) -> None:
        """An answer to earlier prompts is shown while the next is awaited, but gives no estimate and no question."""
        state, is_latest = self._state, revision == self._revision
        if not is_latest and not self.needs_solving:
            return
        labels = self._show_filled(answer.labels)
        state.box = box_to_json(answer.box)
        store_uncertainty(self.node, self.frame, answer.uncertainty_on(self.grid))
        show_box(self.node, self.frame, self.grid, answer.box)
        self.show_uncertainty(state.overlay)
        if is_latest:
            self._loop.solved(answer.errors, answer.question)
        if is_latest and not state.holds_views:
            self._show_question(labels)
        else:
            self._store()

    def _show_filled(self, filled: Patch) -> Patch:
        """Strokes that are not confirmed yet, such as those made while it was solving, go on top. Gives the sum."""
        state = self._state
        shown = state.filled if self.canvas.working is None else self.canvas.read()  # deleting it is not erasing it
        state.strokes, state.filled = strokes_in(shown, state.filled, state.strokes), filled
        self.canvas.show(labels := with_strokes(filled, state.strokes))
        return labels

    def _store(self) -> None:
        write_correction(self.node, self._state)

    def _show_question(self, labels: Patch) -> None:
        view = None
        if self.question is not None:
            # A structure that is not found yet may lie anywhere on the slice.
            are_all_found = all((labels.values == number + 1).any() for number in range(len(self.structures)))
            view = self._stage.go_to(self.question, labels, zoom=are_all_found)
            self._state.view = view and view.GetLayoutName()
        self.canvas.stage(self.question, view)
        self._store()

    def _asking_view(self) -> Any:
        if self._state.staged is None:
            return None
        named = self._state.view and views.slice_view(self._state.view)
        return named or self._stage.near().view_for(self._state.staged)

    def _check_scan(self) -> None:
        if not has_voxels(self.volume) or not self.frame.placed(self.volume)[1].matches(self.grid):
            raise InputError("The scan was deleted or changed; apply what there is, or cancel.")

    def _check_nodes(self) -> None:
        self._check_scan()
        if self.canvas.working is None:
            raise InputError(_NO_OUTLINE)
