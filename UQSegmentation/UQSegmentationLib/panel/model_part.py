"""Choosing a model, checking it, and asking what it leaves unclear."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

from uqseg.errors import InputError, UQSegError
from uqseg.model.catalogue import CATALOGUE
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.widgets import as_text, choose_folder, fill_combo, on, remember, setting
from UQSegmentationLib.scene.logic import SegmentationLogic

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


class ModelPart:
    """`facts` is what the worker found out about `model`, and None until it has passed its check."""

    def __init__(self, ui: Any, logic: SegmentationLogic, runner: Runner, on_change: Callable[[], None]) -> None:
        self._ui, self._logic, self._runner, self._on_change = ui, logic, runner, on_change
        self._recent: list[str] = json.loads(setting("models") or "[]")
        self.model = setting("model") or _STARTER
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
        try:
            self._checking = self._logic.startModelCheck(self.model, **answers)
        except UQSegError as error:
            self._refused(error)
        else:
            self._runner.ask(self._checking, self._checked, self._refused)

    def use(self, model: str) -> None:
        self.model = model
        if model != _STARTER and model not in CATALOGUE:
            self._recent = list(dict.fromkeys([model, *self._recent]))[:_MOST_RECENT]
            remember("models", json.dumps(self._recent))
        remember("model", model)
        self._list_models()
        self._ui.questionBox.setVisible(False)
        self.check()

    def _list_models(self) -> None:
        titles = {_STARTER: "Starter model (for trying out, not for patients)"}
        titles |= {model: Path(model).name for model in self._recent}
        titles |= {
            name: entry.title + ("" if entry.path.is_file() else " (download…)") for name, entry in CATALOGUE.items()
        }
        fill_combo(self._ui.modelCombo, titles | {_FOLDER: "A folder…", _ZIP: "A zip file…"}, self.model)

    def _chosen(self, value: str) -> None:
        self._list_models()  # back to the present model, in case the user changes their mind
        if value == _FOLDER:
            value = choose_folder("The folder of an nnU-Net model")
        elif value == _ZIP:
            value = qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), "An nnU-Net model", "", "Zip (*.zip)")
        elif value in CATALOGUE and not CATALOGUE[value].path.is_file():
            if not self._runner.busy and slicer.util.confirmOkCancelDisplay(
                as_text(f"{CATALOGUE[value].describe()}\n\nDownload it?")
            ):
                self._runner.run(self._logic.startDownload(value), lambda _: self.use(value))
            return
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
