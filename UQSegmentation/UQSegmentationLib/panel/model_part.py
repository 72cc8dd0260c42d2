"""Choosing a model, checking it, and asking what it leaves unclear."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

from uqseg.errors import InputError, UQSegError
from uqseg.export.wording import duration
from uqseg.model.catalogue import CATALOGUE
from uqseg.model.nnunet.folder import configurations_in
from uqseg.options import THRESHOLDS
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.widgets import as_text, choose_folder, fill_combo, on, remember, setting
from UQSegmentationLib.scene.logic import PHANTOM, SegmentationLogic

_STARTER, _FOLDER, _ZIP = "starter", "<folder>", "<zip>"
_ROLES = {"": "Choose…", "ct": "CT", "pet": "PET", "other": "Something else"}
_ORIENTATIONS = {
    "": "Choose…",
    "LPS": "LPS (as DICOM)",
    "RAS": "RAS",
    "LAS": "LAS (as dcm2niix)",
    "LPI": "LPI",
    "RPS": "RPS",
}
_MOST_RECENT = 8
_THRESHOLDS = {f"<{name}>": threshold for name, threshold in THRESHOLDS.items()}
_THRESHOLD_FACTS = {"channels": ["pet"], "unclear": [], "weights": [], "has_reference": True, "learnt_from": 0}


class ModelPart:
    """`facts` is what the worker found out about `model`, and None until it has passed its check.

    Until the user has chosen, a real PET gets a threshold, since the starter is not for patients.
    """

    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner, on_change: Callable[[], None]) -> None:
        self._ui, self._logic, self._runner, self._on_change = ui, logic, runner, on_change
        self._recent: list[str] = json.loads(setting("models") or "[]")
        self.model = setting("model") or _STARTER
        self._scans: dict[str, Any] = {}
        self.facts: dict[str, Any] | None = None
        self._role_combos: list[Any] = []
        self._checking: Any = None
        self._can_check = False
        ui.questionBox.setVisible(False)
        self._list_models()
        on(ui.modelCombo, "activated(int)", lambda _: self._chosen(ui.modelCombo.currentData))
        on(ui.saveAnswersButton, "clicked()", self._save_answers)

    @property
    def ready(self) -> bool:
        return self.facts is not None and not self.facts["unclear"]

    @property
    def threshold(self) -> str | None:
        """Its name, if one is chosen in place of a model."""
        return _THRESHOLDS[self.model].name if self.model in _THRESHOLDS else None

    def offer_for(self, scans: dict[str, Any]) -> None:
        """`scans` are the chosen nodes by role."""
        if scans == self._scans:
            return
        self._scans, before = scans, self.model
        if not setting("model"):
            self.model = (
                next(iter(_THRESHOLDS)) if "pet" in scans and not scans["pet"].GetAttribute(PHANTOM) else _STARTER
            )
        self._list_models()
        if self.model != before:
            self.check()

    def download(self, name: str, then: Callable[[], None]) -> None:
        """After its size, its terms and its time on this scan have been shown."""

        def ask(seconds: float | None) -> None:
            time = (
                f"\nOn this computer, this scan would take roughly {duration(seconds).removeprefix('about ')}."
                if seconds
                else ""
            )
            if slicer.util.confirmOkCancelDisplay(as_text(f"{CATALOGUE[name].describe()}{time}\n\nDownload it?")):
                self._runner.run(self._logic.startDownload(name), lambda _: then())

        if not self._runner.busy:
            self._runner.run(
                self._logic.startRoughEstimate(name, **self._scans, device=self._ui.deviceCombo.currentData), ask
            )

    def python_changed(self, can_be_tried: bool) -> None:
        self._can_check = can_be_tried
        self.check()

    def check(self, **answers: Any) -> None:
        self.facts = None
        self._ui.modelLabel.setText("Checking the model…" if self._can_check else "")
        if self._checking is not None:
            self._checking.cancel()
        self._on_change()
        if not self._can_check:
            return
        if self.threshold:
            self.facts = _THRESHOLD_FACTS
            self._ui.modelLabel.setText(
                f"It outlines all uptake at {_THRESHOLDS[self.model].title}, normal uptake too, and needs no model. "
                "Regions under 3 ml are listed as possibly missed."
            )
            self._on_change()
            return
        try:
            self._checking = self._logic.startModelCheck(self.model, **answers)
        except UQSegError as error:
            self._refused(error)
        else:
            self._runner.ask(self._checking, self._checked, self._refused)

    def use(self, model: str) -> None:
        self.model = model
        if model not in (_STARTER, *CATALOGUE, *_THRESHOLDS):
            self._recent = list(dict.fromkeys([model, *self._recent]))[:_MOST_RECENT]
            remember("models", json.dumps(self._recent))
        remember("model", model)
        self._list_models()
        self._ui.questionBox.setVisible(False)
        self.check()

    def _list_models(self) -> None:
        """Those that suit the scan; without one, all."""
        roles, titles = set(self._scans) or {"ct", "pet"}, dict[str, str]()
        if "pet" in roles or self.threshold:
            titles |= {value: f"Threshold: {each.title} (no model)" for value, each in _THRESHOLDS.items()}
        titles |= {model: Path(model).name for model in self._recent}
        for name, entry in sorted(CATALOGUE.items(), key=lambda item: "pet" not in item[1].settings["channels"]):
            if entry.suits(roles) or name == self.model:
                titles[name] = entry.title + ("" if entry.path.is_file() else f" (download {entry.size_gb:g} GB…)")
        titles[_STARTER] = "Starter model (for trying out, not for patients)"
        fill_combo(self._ui.modelCombo, titles | {_FOLDER: "A folder…", _ZIP: "A zip file…"}, self.model)

    def _chosen(self, value: str) -> None:
        self._list_models()  # back to the present model, in case the user changes their mind
        if value == _FOLDER:
            value = choose_folder("The folder of an nnU-Net model")
        elif value == _ZIP:
            value = qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), "An nnU-Net model", "", "Zip (*.zip)")
        elif value in CATALOGUE and not CATALOGUE[value].path.is_file():
            self.download(value, lambda: self.use(value))
            return
        if value and value not in (_STARTER, *CATALOGUE, *_THRESHOLDS) and len(found := configurations_in(value)) > 1:
            self._recent = list(dict.fromkeys([*found, *self._recent]))[:_MOST_RECENT]
            self._list_models()
            raise InputError(f"It holds {len(found)} trained configurations. They are now in the list; choose one.")
        if value:
            self.use(value)

    def _refused(self, error: UQSegError) -> None:
        self._ui.modelLabel.setText(str(error))
        self._on_change()

    def _checked(self, facts: dict[str, Any]) -> None:
        ui, unclear, self.facts = self._ui, facts["unclear"], facts
        ui.modelLabel.setText(facts["description"])
        ui.questionBox.setVisible(bool(unclear))
        form = ui.rolesBox.layout()
        while form.rowCount():
            form.removeRow(0)
        self._role_combos = [qt.QComboBox() for _ in facts["channel_names"]] if "channels" in unclear else []
        for number, (combo, name) in enumerate(zip(self._role_combos, facts["channel_names"], strict=False), 1):
            fill_combo(combo, _ROLES)
            form.addRow(as_text(f"Its input {number}, named {name}, is:"), combo)
        ui.labelList.clear()
        for name in facts["labels"].values() if "lesion_labels" in unclear else ():
            ui.labelList.addItem(name)
            ui.labelList.item(ui.labelList.count - 1).setCheckState(qt.Qt.Unchecked)
        for widget in (ui.labelList, ui.lesionLabelsLabel):
            widget.setVisible("lesion_labels" in unclear)
        fill_combo(ui.orientationCombo, _ORIENTATIONS)
        ui.orientationBox.setVisible("orientation" in unclear)
        self._on_change()

    def _save_answers(self) -> None:
        if self.facts is None:
            return
        ui, roles = self._ui, [combo.currentData for combo in self._role_combos]
        ticked = [n for n in range(ui.labelList.count) if ui.labelList.item(n).checkState() == qt.Qt.Checked]
        given = {
            "channels": all(roles) and roles,
            "lesion_labels": [int(list(self.facts["labels"])[n]) for n in ticked],
            "orientation": ui.orientationCombo.currentData,
        }
        if not all(given[name] for name in self.facts["unclear"]) or roles.count("ct") > 1 or roles.count("pet") > 1:
            raise InputError("Answer each question, with one CT and one PET at most; the model's authors can tell you.")
        self.check(**{name: given[name] for name in self.facts["unclear"]})
