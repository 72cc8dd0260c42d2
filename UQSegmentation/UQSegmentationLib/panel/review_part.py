"""The review on show: its verdict, its pages and its export."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from uqseg.export.wording import check_title, counted_noun, interval_label, total_lines
from uqseg.findings.kinds import CheckStatus, MapName, Outcome
from UQSegmentationLib.panel.lesions_part import LesionsPart
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.summary_part import SummaryPart, check_text, notes_of
from UQSegmentationLib.panel.widgets import as_text, choose_folder, fill_combo, on, timer
from UQSegmentationLib.scene import spotlight
from UQSegmentationLib.scene.logic import SegmentationLogic
from UQSegmentationLib.scene.review import SceneReview

_BANNERS = {CheckStatus.IN_DISTRIBUTION: "#d5ecfa", CheckStatus.FLAGGED: "#f8cfae", CheckStatus.NOT_CHECKED: "#e8e8e8"}


class ReviewPart:
    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner) -> None:
        self._ui, self._logic, self._runner = ui, logic, runner
        self.review: SceneReview | None = None
        self._known: list[SceneReview] = []
        self._mark: list[str] | None = None
        self._following = False  # whether the page turns because of the scene, which must not move the views
        self._summary = SummaryPart(ui, self.refresh)
        self._lesions = LesionsPart(ui, logic, runner, self.refresh)
        self._refresh_soon = timer(200, self.refresh, once=True)  # once a brush stroke has ended
        on(ui.showAnywayButton, "clicked()", self._show_anyway)
        on(ui.exportButton, "clicked()", self._export)
        on(ui.reviewCombo, "activated(int)", lambda at: self.show(logic.reviews()[at]))
        on(ui.tabs, "currentChanged(int)", lambda _: self._page_changed())
        self.follow_scene()

    def follow_scene(self) -> None:
        """Take a review that has just come; and if the present one has gone, the latest."""
        reviews = self._logic.reviews()
        new, self._known = [review for review in reviews if review not in self._known], reviews
        if new or self.review not in (*reviews, None):
            shown = [review for review in new if review.segmentation and review.segmentation.GetDisplayVisibility()]
            self._take(next(reversed(shown or new or reviews), None))
        self.refresh()

    def show(self, review: SceneReview) -> None:
        self._known = self._logic.reviews()
        self._take(review)
        self._logic.show(review)
        spotlight.go_to_scan(review)
        self._lesions.go_to_selection()

    def enter(self) -> None:
        self._lesions.enter()

    def exit(self) -> None:
        self._summary.end_preview()
        self._lesions.exit()

    def stop(self) -> None:
        self._refresh_soon.stop()
        self._take(None)

    def refresh(self) -> None:
        ui, review = self._ui, self.review
        regions = review.candidates if review else []
        notes = notes_of(review) if review else []
        missed, summary = ui.tabs.indexOf(ui.missedPage), ui.tabs.indexOf(ui.summaryPage)
        ui.tabs.setTabText(missed, f"Missed? ({len(regions)})" if regions else "Missed?")
        ui.tabs.setTabText(summary, f"Summary ({counted_noun(len(notes), 'note')})" if notes else "Summary")
        for page in (ui.summaryPage, ui.missedPage, ui.lesionsPage):
            ui.tabs.setTabEnabled(ui.tabs.indexOf(page), review is not None)
        if review is None:
            return
        if (mark := review.steps_in_force) != self._mark and not self._runner.busy:
            self._runner.say("")  # "Saved" must not stand over work that is not
        self._mark = mark
        names = {other.node.GetID(): other.node.GetName() for other in self._logic.reviews()}
        fill_combo(ui.reviewCombo, names, review.node.GetID())
        self._show_verdict(review)
        for button in (ui.showAnywayButton, ui.exportButton):
            button.setEnabled(not self._runner.busy)
        for box in (ui.lesionBox, ui.missedBox):
            box.setVisible(review.segmentation is not None)
        self._lesions.refresh()
        self._summary.refresh()

    def _show_verdict(self, review: SceneReview) -> None:
        ui, result = self._ui, review.result
        status = result.check.status
        if result.withheld:
            ui.bannerLabel.setText(f"{check_text(review)} Its lesions are withheld.")
        else:
            causes = [each.name.lower() for each in result.check.checks if each.outcome is Outcome.FAILED]
            title = ": ".join(filter(None, [check_title(result.check), ", ".join(causes)]))
            ui.bannerLabel.setText(f"{title}. {result.provenance.model.notice or ''}")
        ui.bannerLabel.setToolTip(as_text(check_text(review)))
        style = f"background: {_BANNERS[status]}; color: black; padding: 3px"
        if ui.bannerLabel.styleSheet != style:
            ui.bannerLabel.setStyleSheet(style)
        ui.showAnywayButton.setVisible(result.withheld)
        ui.oodCheck.setVisible(review.node.GetNodeReference(MapName.OOD.value) is not None)
        if totals := review.totals:
            _, volume, span = total_lines(totals)[1]
            count, _, noun = counted_noun(totals.lesion_count, "lesion").partition(" ")
            spread = f" ({interval_label(totals)}: {span})" if span else ""
            partial = ", <b>partial</b>" if totals.partial else ""
            left = sum(lesion.needs_decision for lesion in result.lesions)
            to_do = f"{left} to decide" if left else "All decided"
            ui.headlineLabel.setText(f"<b>{count}</b> {noun}, <b>{volume}</b>{spread}{partial}. {to_do}.")

    def _take(self, review: SceneReview | None) -> None:
        if self.review is not None:
            self.review.on_edit = lambda: None
        self.review = review
        self._lesions.take(review)
        self._summary.take(review)
        if review is not None:
            review.on_edit = lambda: self._refresh_soon.start()
        self.refresh()
        self._following = True
        self._ui.tabs.setCurrentWidget(self._ui.scanPage if review is None else self._ui.lesionsPage)
        self._following = False

    def _page_changed(self) -> None:
        self._summary.end_preview()
        if not self._following and self._ui.tabs.currentWidget() in (self._ui.lesionsPage, self._ui.missedPage):
            self._lesions.go_to_selection()

    def _show_anyway(self) -> None:
        withheld = self.review
        assert withheld is not None

        def done(review: SceneReview) -> None:
            withheld.remove()
            self.show(review)

        self._runner.run(self._logic.startAnyway(withheld), done)

    def _export(self) -> None:
        if (review := self.review) is not None and (folder := choose_folder("A folder for the result")):
            known, began = {event.id for event in review.events}, datetime.now(UTC)

            def done(remark: str | None) -> None:
                is_late = any(event.id not in known and event.time and event.time > began for event in review.events)
                late = "What you changed meanwhile is not in it." if is_late else None
                saved = f"Saved in the folder “{Path(folder).name}”."
                self._runner.say(" ".join(filter(None, [saved, late, remark])))

            self._runner.run(self._logic.startExport(review, folder), done)
