"""Going through the lesions and the possibly missed regions. Only what is on screen can be decided."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import slicer

from uqseg.export.colours import SELECTED, lesion_colour
from uqseg.export.wording import class_of, lesion_columns, lesion_figures, missed_columns, reason_of, site_of
from uqseg.findings.events import Accept, Add, Reject
from uqseg.findings.lesion import Candidate, Lesion, Region
from UQSegmentationLib.panel.click_part import ClickPart
from UQSegmentationLib.panel.lesion_table import LesionTable
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.widgets import drawn_once, on
from UQSegmentationLib.scene import spotlight
from UQSegmentationLib.scene.logic import SegmentationLogic
from UQSegmentationLib.scene.review import SceneReview
from UQSegmentationLib.scene.segment_editor import open_editor_on


class LesionsPart:
    """The selection is the chosen row of the page on show. `on_change` is called after each decision."""

    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner, on_change: Callable[[], None]) -> None:
        self._ui, self._logic, self._runner, self._on_change = ui, logic, runner, on_change
        self._review: SceneReview | None = None
        self._entered = self._editor_is_due = self._holds_views = False
        self._click = ClickPart(ui, runner, self._select_in_place)
        self._spotlight = spotlight.Spotlight("Selected lesion", SELECTED)
        self._lesions = LesionTable[Lesion](ui.lesionTable, drawn_once(self.go_to_selection))
        self._missed = LesionTable[Candidate](ui.missedTable, drawn_once(self.go_to_selection))
        buttons = {
            ui.acceptButton: lambda: self._decide(SceneReview.accept),
            ui.rejectButton: lambda: self._decide(SceneReview.reject),
            ui.addMissedButton: lambda: self._decide(SceneReview.add_missed),
            ui.nextButton: self._next,
            ui.nextMissedButton: self._next,
            ui.undoButton: self._undo,
            ui.undoMissedButton: self._undo,
        }
        for button, action in buttons.items():
            on(button, "clicked()", drawn_once(action))
        on(ui.correctButton, "clicked()", self._correct)
        if slicer.util.mainWindow() is not None:
            on(slicer.util.moduleSelector(), "moduleSelected(QString)", self._module_selected)

    def take(self, review: SceneReview | None) -> None:
        self._review = review
        self._click.take(review)
        self._spotlight.clear()
        for table in (self._lesions, self._missed):
            table.show((), ())

    def enter(self) -> None:
        self._entered = True

    def exit(self) -> None:
        self._entered = False
        self._click.arm(False)
        self._spotlight.clear()
        self._point_editor()
        self._editor_is_due = True

    def _module_selected(self, name: str) -> None:
        """As it takes up a segmentation, the Segment Editor goes to its first segment."""
        if name == "SegmentEditor" and self._editor_is_due:
            self._editor_is_due = False
            self._point_editor()

    def _point_editor(self) -> None:
        review, row = self._review, self._lesions.chosen
        if review is not None and row is not None and review.segmentation is not None:
            ours = [other.segmentation for other in self._logic.reviews()]
            open_editor_on(review.segmentation, review.segment_id(row.id), next(iter(review.scans), None), ours)

    def refresh(self) -> None:
        ui, review = self._ui, self._present
        ui.correctButton.setVisible(review.segmentation is not None)
        if review.segmentation is None:
            self.take(review)
            return
        self._click.refresh()
        result, method = review.result, review.method
        columns = lesion_columns(result.columns, method, brief=True)
        self._lesions.show(columns, review.lesions, lambda lesion: lesion_colour(lesion, method))
        self._missed.show(missed_columns(result.missed_columns), review.candidates)
        for table in (self._lesions, self._missed):
            if table.chosen is None and table.rows:
                table.choose((_following(table) or table.rows[0]).id)
        for button in (ui.undoButton, ui.undoMissedButton):
            button.setEnabled(review.can_undo)
        self._show_selection()

    def go_to_selection(self) -> None:
        if self._review is None or self._review.segmentation is None:
            return
        if (row := self._table.chosen) and not self._holds_views:
            spotlight.go_to(self._review, row, self._voxels(row))
        self._show_selection()

    @property
    def _present(self) -> SceneReview:
        assert self._review is not None  # the pages are disabled without one
        return self._review

    @property
    def _table(self) -> LesionTable:
        return self._missed if self._ui.tabs.currentWidget() == self._ui.missedPage else self._lesions

    def _voxels(self, row: Region) -> Any:
        return self._present.voxels_of(row.id) if isinstance(row, Lesion) else row.voxels

    def _show_selection(self) -> None:
        ui, lesion, selected = self._ui, self._lesions.chosen, self._table.chosen
        for button in (ui.acceptButton, ui.rejectButton, ui.correctButton):
            button.setEnabled(lesion is not None and lesion.volume_ml > 0)
        ui.addMissedButton.setEnabled(self._missed.chosen is not None)
        if isinstance(selected, Candidate) and selected.another_look:
            self._runner.say(selected.another_look)
        ui.reasonLabel.setText(self._describe(lesion) if lesion else "No lesion was found.")
        if selected and self._entered:
            self._spotlight.mark(self._present, self._voxels(selected))
        else:
            self._spotlight.clear()

    def _describe(self, lesion: Lesion) -> str:
        where = "The views open on its weakest spot." if spotlight.weakest_spot(lesion) is not None else ""
        kind, site = class_of(lesion, self._present.result), site_of(lesion)
        details = "; ".join(filter(None, [kind, site[:1].lower() + site[1:]]))
        name = f"Lesion {lesion.id} ({details})" if details else f"Lesion {lesion.id}"
        figures = lesion_figures(lesion, self._present.totals)
        return " ".join(filter(None, [f"{name}:", reason_of(lesion), where, figures]))

    def _decide(self, decision: Callable[[SceneReview, int], Any]) -> None:
        review, table = self._present, self._table
        if (row := table.chosen) is None or not len(voxels := self._voxels(row)):
            return
        if not spotlight.is_on_screen(review, voxels):
            self.go_to_selection()
            if not spotlight.showing_views(review):
                self._logic.show(review)
            self._runner.say("It was out of view, so nothing was decided. Look at it now.")
            return
        following = _following(table)
        decision(review, row.id)
        self._select(table, None if following is None else following.id)

    def _next(self) -> None:
        if row := _following(self._table):
            self._table.choose(row.id)
        self.go_to_selection()

    def _undo(self) -> None:
        """And show what it changed."""
        event = self._present.undo()
        self._on_change()
        if isinstance(event, Add) and not event.by_hand:
            self._ui.tabs.setCurrentWidget(self._ui.missedPage)
            numbers = (row.id for row in self._missed.rows if row.outline == event.lesion.outline)
            self._select(self._missed, next(numbers, None))
        elif isinstance(event, Accept | Reject):
            self._ui.tabs.setCurrentWidget(self._ui.lesionsPage)
            numbers = (row.id for row in self._lesions.rows if row.uid == event.lesions[0].uid)
            self._select(self._lesions, next(numbers, None))

    def _select(self, table: LesionTable, number: int | None) -> None:
        if number is not None:
            table.choose(number)
            self.go_to_selection()
        self._on_change()

    def _select_in_place(self, number: int) -> None:
        """The reader is looking at it, so no view moves."""
        self._on_change()
        self._holds_views = True
        try:
            self._ui.tabs.setCurrentWidget(self._ui.lesionsPage)
            self._select(self._lesions, number)
        finally:
            self._holds_views = False

    def _correct(self) -> None:
        if row := self._lesions.chosen:
            slicer.util.selectModule("UQActiveLearning")
            slicer.util.getModuleWidget("UQActiveLearning").correctLesion(self._present, row.id)


def _following(table: LesionTable) -> Region | None:
    """The next undecided row down the table, as it is sorted, other than the chosen one."""
    rows, chosen = table.rows, table.chosen
    at = next((at for at, row in enumerate(rows) if row is chosen), None)
    others = rows if at is None else rows[at + 1 :] + rows[:at]
    return next((row for row in others if isinstance(row, Candidate) or row.needs_decision), None)
