"""Choosing the organs, and a segmentation to review."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import slicer

from uqseg.model.catalogue import CATALOGUE, ORGAN_MODEL
from UQSegmentationLib.panel.widgets import fill_combo, on
from UQSegmentationLib.scene.given import loaded_segmentations


class GivenPart:
    """`download` offers a catalogue model, and calls back once it is here."""

    def __init__(self, ui: Any, download: Callable[[str, Callable[[], None]], None]) -> None:
        self._ui, self._download = ui, download
        self._organs = ""
        self._listed: tuple[dict[str, str], bool] | None = None
        on(ui.organsCombo, "activated(int)", lambda _: self._choose_organs(ui.organsCombo.currentData))

    @property
    def organs(self) -> Any:
        """A node, a model's name or None."""
        return ORGAN_MODEL if self._organs == ORGAN_MODEL else slicer.mrmlScene.GetNodeByID(self._organs)

    @property
    def lesions(self) -> Any:
        return slicer.mrmlScene.GetNodeByID(self._ui.givenCombo.currentData or "")

    def refresh(self) -> None:
        """A choice whose node has gone becomes none: another's organs would name the wrong places."""
        ui, names = self._ui, {node.GetID(): node.GetName() for node in loaded_segmentations()}
        if self._organs not in (*names, ORGAN_MODEL):
            self._organs = ""
        if (listed := (names, CATALOGUE[ORGAN_MODEL].path.is_file())) != self._listed:
            self._listed = listed
            model = "Find them with TotalSegmentator" + ("" if listed[1] else " (download…)")
            fill_combo(ui.organsCombo, {"": "None", **names, ORGAN_MODEL: model}, self._organs)
            fill_combo(ui.givenCombo, names or {"": "None is loaded"}, ui.givenCombo.currentData)

    def _choose_organs(self, value: str) -> None:
        if value == ORGAN_MODEL and not CATALOGUE[value].path.is_file():
            self._show(self._organs)
            self._download(value, lambda: self._show(value))
        else:
            self._organs = value

    def _show(self, organs: str) -> None:
        self._organs, self._listed = organs, None
        self.refresh()
