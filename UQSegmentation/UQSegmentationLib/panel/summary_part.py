"""The scan check and the totals in full, the colours, and rejecting many lesions at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import slicer

from uqseg.export.colours import TO_BE_REJECTED, colour_at, hex_colour
from uqseg.export.wording import check_lines, check_title, interval_note, interval_title, legend_of, total_lines
from uqseg.findings.kinds import MapName
from UQSegmentationLib.panel.widgets import as_text, fill_combo, on, quietly, say
from UQSegmentationLib.scene.review import SceneReview
from UQSegmentationLib.scene.spotlight import Spotlight

_SLIDER_OFF = 101


def check_text(review: SceneReview) -> str:
    return f"{check_title(review.result.check)}. {review.result.check.reason}"


def check_details(review: SceneReview) -> str:
    lines = [f"{name}: {outcome.lower()}. {finding}" for outcome, name, finding in check_lines(review.result.check)]
    return "\n".join(lines) or check_text(review)


def notes_of(review: SceneReview) -> list[str]:
    notes, totals = list(review.result.notes), review.totals
    if totals and totals.lesions_dropped:
        notes.append(f"{totals.lesions_dropped} lesions were dropped for their size.")
    return notes


class SummaryPart:
    """`on_change` is called when the review's rows or colours have changed."""

    def __init__(self, ui: Any, on_change: Callable[[], None]) -> None:
        self._ui, self._on_change = ui, on_change
        self._review: SceneReview | None = None
        self._rings = Spotlight("To be rejected", TO_BE_REJECTED)
        on(ui.measureCombo, "activated(int)", lambda _: self._recolour())
        on(ui.thresholdSlider, "valueChanged(int)", lambda _: self._preview())
        on(ui.checkDetailsCheck, "clicked()", self.refresh)
        on(ui.rejectBeyondButton, "clicked()", self._reject_beyond)
        on(ui.overlayCheck, "clicked()", lambda: self._overlay(ui.overlayCheck, MapName.UNCERTAINTY))
        on(ui.oodCheck, "clicked()", lambda: self._overlay(ui.oodCheck, MapName.OOD))

    def take(self, review: SceneReview | None) -> None:
        self.end_preview()
        self._review = review
        self._ui.overlayCheck.setChecked(False)
        self._ui.oodCheck.setChecked(review is not None and review.result.withheld)

    def end_preview(self) -> None:
        """It must not outlast the page that explains it."""
        with quietly(self._ui.thresholdSlider) as slider:
            slider.setValue(_SLIDER_OFF)
        self._preview()

    def refresh(self) -> None:
        ui, review = self._ui, self._present
        result, totals = review.result, review.totals
        ui.checkLabel.setText(check_text(review))
        say(ui.checkDetailsLabel, check_details(review) if ui.checkDetailsCheck.checked else "")
        ui.commissionButton.setVisible(result.check.score is None and not result.withheld)
        say(ui.notesLabel, "\n".join(notes_of(review)))
        ui.noticeLabel.setText(result.notice)
        ui.figuresBox.setVisible(review.segmentation is not None)
        if totals is None or result.scoring is None or review.segmentation is None:
            return
        lines = (
            f"<td>{title}&nbsp;</td><td align=right><b>{value}</b></td><td>&nbsp; {span}</td>"
            for title, value, span in total_lines(totals)
        )
        head = f"<td></td><td></td><td>&nbsp; <i>{interval_title(totals)}</i></td>"
        ui.totalsLabel.setText(f"<table><tr>{'</tr><tr>'.join([head, *lines])}</tr></table>")
        ui.totalsLabel.setToolTip(interval_note(totals))
        titles = {name: f"Colour by: {method.title}" for name, method in result.scoring.methods.items()}
        fill_combo(ui.measureCombo, titles, review.method_name)
        ui.overlayCheck.setVisible(review.uncertainty is not None)
        swatches = (
            f'<span style="color: {hex_colour(colour_at(at))}">■</span> {words}'
            for at, words in legend_of(review.method)
        )
        ui.legendLabel.setText(" &nbsp; ".join(swatches) + " &nbsp; <i>(the model's doubt, not malignancy)</i>")
        self._preview()

    @property
    def _present(self) -> SceneReview:
        assert self._review is not None  # the page is disabled without one
        return self._review

    def _beyond(self) -> list[int]:
        value = self._ui.thresholdSlider.value
        return [] if value == _SLIDER_OFF else self._present.beyond(value / 100)

    def _volume_ml(self, numbers: list[int]) -> float:
        return sum(self._present.lesion(number).volume_ml for number in numbers)

    def _preview(self) -> None:
        numbers = self._beyond()
        if numbers:
            self._rings.mark(self._present, *map(self._present.voxels_of, numbers))
        else:
            self._rings.clear()
        self._ui.rejectBeyondButton.setText(f"Reject {len(numbers)} ({self._volume_ml(numbers):.1f} ml)…")
        self._ui.rejectBeyondButton.setEnabled(bool(numbers))

    def _reject_beyond(self) -> None:
        numbers = self._beyond()
        question = f"Reject these lesions, {self._volume_ml(numbers):.1f} ml in all, without looking at each?"
        if slicer.util.confirmOkCancelDisplay(as_text(f"{question}\n\n{', '.join(map(str, numbers))}")):
            self.end_preview()
            self._present.reject(*numbers)
            self._on_change()

    def _recolour(self) -> None:
        self._present.colour_by(self._ui.measureCombo.currentData)
        self._on_change()

    def _overlay(self, clicked: Any, role: MapName) -> None:
        for check in (self._ui.overlayCheck, self._ui.oodCheck):
            check.setChecked(check is clicked and clicked.checked)
        self._present.show(role if clicked.checked else None)
