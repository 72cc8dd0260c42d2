"""Stepping through a batch's cases, those most in need of review first."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

from uqseg.cohort.index import read_index
from uqseg.errors import InputError
from UQSegmentationLib.panel.review_part import ReviewPart
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.widgets import as_text, choose_folder, on
from UQSegmentationLib.scene.logic import SegmentationLogic
from UQSegmentationLib.scene.review import SceneReview


class CohortPart:
    """One case is in the scene at a time. It leaves only after its decisions are on disk."""

    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner, reviews: ReviewPart) -> None:
        self._ui, self._logic, self._runner, self._reviews = ui, logic, runner, reviews
        self._folders: list[Path] = []
        self._at = 0
        self._review: SceneReview | None = None
        on(ui.openCohortButton, "clicked()", self._open_cohort)
        on(ui.previousCaseButton, "clicked()", lambda: self._save(lambda: self._open(self._at - 1)))
        on(ui.nextCaseButton, "clicked()", lambda: self._save(lambda: self._open(self._at + 1)))
        on(ui.saveCaseButton, "clicked()", lambda: self._save(lambda: self._runner.say("Saved.")))

    def refresh(self) -> None:
        ui, free, count = self._ui, not self._runner.busy, len(self._folders)
        ui.openCohortButton.setEnabled(free)
        ui.previousCaseButton.setEnabled(free and self._at > 0)
        ui.nextCaseButton.setEnabled(free and self._at < count - 1)
        ui.saveCaseButton.setEnabled(free and self._review in self._logic.reviews())
        ui.cohortBox.setVisible(bool(count))
        ui.caseLabel.setText(f"Case {self._at + 1} of {count}: {self._folders[self._at].name}" if count else "")

    def _open_cohort(self) -> None:
        if top := choose_folder("The folder of a batch result"):
            folders = [Path(top, entry.folder) for entry in read_index(Path(top)) if not entry.message]
            if not folders:
                raise InputError("No case of this batch has a result; see its index.html for why.")

            def begin() -> None:
                self._folders = folders
                self._ui.tabs.setCurrentWidget(self._ui.lesionsPage)
                self._open(0)

            self._save(begin)

    def _save(self, then: Callable[[], None]) -> None:
        def saved(remark: str | None) -> None:
            self._reviews.refresh()
            if remark and review is not None and review.result.counted:
                slicer.util.infoDisplay(as_text(remark))
            self._save(then)

        review = self._review
        if review is None or review not in self._logic.reviews() or not review.has_unsaved_work:
            then()
        else:
            self._runner.run(self._logic.startExport(review, review.request["folder"]), saved)

    def _open(self, at: int) -> None:
        def done(review: SceneReview) -> None:
            left, self._review = self._review, review
            self._reviews.show(review)
            if left is not None and left in self._logic.reviews() and not left.has_unsaved_work:
                left.remove(with_scan=True)
            self.refresh()

        self._at = at  # also if it cannot be opened, so that the next one can be reached
        self._runner.run(self._logic.startOpen(self._folders[at]), done)
