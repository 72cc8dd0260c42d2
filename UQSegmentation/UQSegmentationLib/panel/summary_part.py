"""The scan check and the totals in full, the colours, and rejecting many lesions at once."""

from __future__ import annotations

import html
from collections.abc import Callable
from typing import Any

import slicer

from uqseg.export.colours import TO_BE_REJECTED, colour_at, hex_colour
from uqseg.export.wording import (
    check_lines,
    check_title,
    colour_note,
    interval_note,
    interval_title,
    legend_of,
    organ_lines,
    total_lines,
)
from uqseg.findings.kinds import MapName, Origin
from uqseg.imaging.anatomy import NORMAL_UPTAKE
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
        on(ui.rejectBeyondButton, "clicked()", lambda: self._reject(self._beyond()))
        on(ui.organCombo, "activated(int)", lambda _: self._preview_organ())
        on(ui.rejectOrganButton, "clicked()", lambda: self._reject(self._in_organ()))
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
        is_networks = result.provenance.model.origin is Origin.NETWORK
        ui.commissionButton.setVisible(is_networks and result.check.score is None and not result.withheld)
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
        ui.legendLabel.setText(" &nbsp; ".join([*swatches, f"<i>({colour_note(result)})</i>"]))
        for widget in (ui.measureCombo, ui.thresholdSlider, ui.rejectBeyondButton):
            widget.setVisible(review.method.has_scores)
        self._show_organs()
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
        self._offer(self._ui.rejectBeyondButton, numbers)

    def _in_organ(self) -> list[int]:
        organ = self._ui.organCombo.currentData
        return self._present.in_organ(organ) if organ else []

    def _show_organs(self) -> None:
        """The organs of normal uptake are offered first."""
        ui, review = self._ui, self._present
        lines = organ_lines(review.result)
        ui.organBox.setVisible(bool(lines))
        cells = (
            "".join(
                f"<td align={'right' if at else 'left'}>{html.escape(text)}&nbsp;&nbsp;</td>"
                for at, text in enumerate(line)
            )
            for line in lines
        )
        ui.organsLabel.setText(f"<table><tr>{'</tr><tr>'.join(cells)}</tr></table>")
        organs = [each.organ for each in review.result.organ_totals if each.organ and review.in_organ(each.organ)]
        organs.sort(key=lambda organ: organ not in NORMAL_UPTAKE)
        fill_combo(ui.organCombo, {organ: f"All in the {organ}" for organ in organs}, ui.organCombo.currentData)
        self._preview_organ()

    def _preview_organ(self) -> None:
        self._offer(self._ui.rejectOrganButton, self._in_organ())

    def _offer(self, button: Any, numbers: list[int]) -> None:
        button.setText(f"Reject {len(numbers)} ({self._volume_ml(numbers):.1f} ml)…")
        button.setEnabled(bool(numbers))

    def _reject(self, numbers: list[int]) -> None:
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
