"""Choosing the scan and the options, and running."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import slicer

from uqseg.calibration.reviewed_scans import ENOUGH, reviewed_files
from uqseg.errors import InputError, UQSegError
from uqseg.export.wording import duration
from uqseg.home import LESSONS, note_files
from uqseg.options import Options
from uqseg.uncertainty.methods import METHOD_NAMES
from UQSegmentationLib.panel.given_part import GivenPart
from UQSegmentationLib.panel.model_part import ModelPart
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.scan_choice import ScanChoice
from UQSegmentationLib.panel.widgets import as_text, bind_selector, choose_folder, fill_combo, on, quietly, timer
from UQSegmentationLib.scene.frame import is_suv, mark_as_suv
from UQSegmentationLib.scene.logic import SegmentationLogic
from UQSegmentationLib.scene.pet import needs_confirming

_FEWEST_LESSONS = 9  # as many as a 90% interval needs

_PRESETS = {"standard": "Standard", "fast": "Fast: one pass, less accurate"}
_DEVICES = {"auto": "The best there is", "cpu": "CPU", "cuda": "NVIDIA GPU", "mps": "Apple GPU"}
_TARGETS = {"kl": "KL divergence", "mean-probability": "Mean probability"}


class RunPart:
    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner, on_review: Callable[[Any], None]) -> None:
        self._ui, self._logic, self._runner, self._on_review = ui, logic, runner, on_review
        self._estimating: Any = None
        self._estimate_soon = timer(150, self._estimate, once=True)
        # The estimate comes late, and must not move the buttons under the pointer.
        ui.deviceLabel.setMinimumHeight(2 * ui.deviceLabel.fontMetrics().lineSpacing())
        self.models = ModelPart(ui, logic, runner, self._changed)
        self.given = GivenPart(ui, self.models.download)
        self._choice = ScanChoice(ui.ctSelector, ui.petSelector)
        methods = {name: name.replace("-", " ").capitalize() for name in METHOD_NAMES}
        methods |= {"combined": "Combined (recommended)", "kl": "KL divergence", "tta": "Test-time augmentation"}
        fill_combo(ui.methodCombo, methods, Options.method)
        for combo, titles in (
            (ui.presetCombo, _PRESETS),
            (ui.deviceCombo, _DEVICES),
            (ui.gradientTargetCombo, _TARGETS),
        ):
            fill_combo(combo, titles)
        for combo in (ui.presetCombo, ui.methodCombo, ui.deviceCombo):
            on(combo, "currentIndexChanged(int)", lambda _: self._changed())
        ui.dropoutRateSpin.setValue(Options.dropout_rate)
        ui.dropoutPassesSpin.setValue(Options.dropout_passes)
        for selector in (ui.ctSelector, ui.petSelector):
            bind_selector(selector, self._scan_changed)
        on(ui.foldsEdit, "editingFinished()", self._changed)
        on(ui.runButton, "clicked()", self._run)
        on(ui.reviewGivenButton, "clicked()", lambda: self._measure(lesions=self.given.lesions))
        on(ui.commissionButton, "clicked()", self._commission)
        on(ui.useReviewedButton, "clicked()", lambda: self._learn(None))
        on(ui.learnReviewsButton, "clicked()", self._learn_from_reviews)
        self._scan_changed()

    def refresh(self) -> None:
        ui, needed = self._ui, {"ct": self._ui.ctSelector, "pet": self._ui.petSelector}
        self._choice.offer(("ct", "pet") if self.models.threshold else (self.models.facts or {}).get("channels") or ())
        self.models.offer_for(scans := {role: node for role, node in self._scans.items() if node is not None})
        self.given.refresh()
        facts = self.models.facts
        roles = (facts and facts["channels"]) or []
        ui.reviewGivenButton.setEnabled(bool(scans) and self.given.lesions is not None and not self._runner.busy)
        absent = [role.upper() for role, selector in needed.items() if role in roles and selector.currentNode() is None]
        ui.runButton.setEnabled(self.models.ready and not absent and "other" not in roles and not self._runner.busy)
        for button in (ui.commissionButton, ui.useReviewedButton, ui.learnReviewsButton):
            button.setEnabled(self.models.ready and not self.models.threshold and not self._runner.busy)
        good_scans = len(reviewed_files(facts["weights"])) if facts and not facts["has_reference"] else 0
        ui.useReviewedButton.setText(f"Use {good_scans} reviewed scans as the reference")
        ui.useReviewedButton.setVisible(good_scans >= ENOUGH)
        lessons = len(note_files(LESSONS, facts["weights"])) if facts else 0
        ui.learnReviewsButton.setText(f"Learn from {lessons} saved reviews")
        ui.learnReviewsButton.setVisible(
            facts is not None and lessons >= max(_FEWEST_LESSONS, facts["learnt_from"] + 1)
        )
        if "other" in roles:
            ui.deviceLabel.setText("This model takes images other than CT and PET; run it from the Python console.")
        elif absent:
            ui.deviceLabel.setText(f"Choose the {' and the '.join(absent)}.")
        elif self.models.threshold:
            ui.deviceLabel.setText("It should take a few seconds.")
        for widget in (ui.dropoutRateSpin, ui.dropoutPassesSpin):
            widget.setEnabled(ui.methodCombo.currentData == "dropout")
        for widget in (ui.gradientBlocksEdit, ui.gradientTargetCombo):
            widget.setEnabled(ui.methodCombo.currentData == "local-gradients")

    def stop(self) -> None:
        self._estimate_soon.stop()

    @property
    def _scans(self) -> dict[str, Any]:
        return {"ct": self._ui.ctSelector.currentNode(), "pet": self._ui.petSelector.currentNode()}

    def _options(self) -> dict[str, Any]:
        ui = self._ui
        return {
            "method": ui.methodCombo.currentData,
            "fast": ui.presetCombo.currentData == "fast",
            "folds": ui.foldsEdit.text.replace(",", " ").split() or None,
            "device": ui.deviceCombo.currentData,
            "min_volume_ml": ui.minVolumeSpin.value,
            "dropout_rate": ui.dropoutRateSpin.value,
            "dropout_passes": ui.dropoutPassesSpin.value,
            "gradient_blocks": ui.gradientBlocksEdit.text.replace(",", " ").split() or None,
            "gradient_target": ui.gradientTargetCombo.currentData,
        }

    def _scan_changed(self) -> None:
        pet = self._ui.petSelector.currentNode()
        with quietly(self._ui.suvCheck) as check:
            check.setChecked(False)
            check.setVisible(pet is not None and not is_suv(pet))
            check.setText(
                "This PET is in SUV (body weight)"
                if pet is None or needs_confirming(pet)
                else "This DICOM PET is already in SUV"
            )
        self._ui.registeredCheck.setChecked(False)
        self._changed()

    def _changed(self) -> None:
        self.refresh()
        self._estimate_soon.start()

    def _estimate(self) -> None:
        ui = self._ui
        if self._estimating is not None:
            self._estimating.cancel()
        if not self.models.ready or self.models.threshold or self._runner.busy:
            return

        def show(answer: dict[str, Any]) -> None:
            time = f" A run should take {duration(answer['seconds'])}." if answer["seconds"] else ""
            ui.deviceLabel.setText(answer["device"] + time)
            self.refresh()

        def refused(error: UQSegError) -> None:
            ui.deviceLabel.setText(str(error))

        self._estimating = self._logic.startEstimate(self.models.model, **self._scans, **self._options())
        self._runner.ask(self._estimating, show, refused)

    def _run(self) -> None:
        pet = self._ui.petSelector.currentNode()
        if self.models.threshold:
            if needs_confirming(pet) and not self._ui.suvCheck.checked:
                raise InputError("A threshold needs a PET in SUV. If this one is, tick the box that says so.")
            self._measure(threshold=self.models.threshold)
        else:
            self._start(partial(self._logic.startSegment, self.models.model, **self._options()))

    def _measure(self, **outlines: Any) -> None:
        ui = self._ui
        self._start(
            partial(
                self._logic.startMeasure,
                **outlines,
                min_volume_ml=ui.minVolumeSpin.value,
                device=ui.deviceCombo.currentData,
            )
        )

    def _start(self, start: Callable[..., Any]) -> None:
        ui, pet = self._ui, self._ui.petSelector.currentNode()
        confirmed = pet is not None and not is_suv(pet) and ui.suvCheck.checked
        units = {"pet_units": "suv"} if confirmed else {}
        task = start(**self._scans, organs=self.given.organs, registered=ui.registeredCheck.checked, **units)

        def done(review: Any) -> None:
            if confirmed:  # only now, since the run has checked that the values can be SUV
                mark_as_suv(pet)
            self._on_review(review)

        self._runner.run(task, done)

    def _commission(self) -> None:
        if folder := choose_folder("A folder of 20 or more good scans, named CASE_0000.nii.gz"):
            self._learn(folder)

    def _learn(self, folder: str | None) -> None:
        """Without a folder, from the reviewed scans."""
        self._runner.run(self._logic.startCommission(self.models.model, folder), self._show_learnt)

    def _learn_from_reviews(self) -> None:
        self._runner.run(self._logic.startLearning(self.models.model), self._show_learnt)

    def _show_learnt(self, description: str) -> None:
        slicer.util.infoDisplay(as_text(f"{description}\n\nIt is used from the next run on."))
        self.models.check()
