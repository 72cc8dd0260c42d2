"""Choosing the scans and the structures that a correction starts from."""

from __future__ import annotations

from typing import Any

import qt
import slicer

from UQActiveLearningLib.scene.correction import Correction
from UQActiveLearningLib.scene.logic import CorrectionLogic
from UQActiveLearningLib.scene.structures import OverlapError
from uqseg.errors import InputError
from UQSegmentationLib.panel.widgets import as_text, bind_selector, fill_combo, on
from UQSegmentationLib.scene import scans

_SEVERAL = "<several>"
_STRATEGIES = {"default": "Recommended", "paper": "Plain walker, four energies", "ensemble": "Plain walker, ensemble"}


class StartPart:
    def __init__(self, ui: Any, logic: CorrectionLogic) -> None:
        self._ui, self._logic = ui, logic
        self._loaded: list[Any] = []
        self._offered: list[Any] = []
        self._listed: dict[str, str] = {}
        for selector in (ui.volumeSelector, ui.secondSelector, ui.segmentationSelector):
            bind_selector(selector, self._offer_segments)
        on(ui.segmentCombo, "currentIndexChanged(int)", lambda _: self._show_list())
        fill_combo(ui.strategyCombo, _STRATEGIES)

    @property
    def options(self) -> dict[str, Any]:
        return {"strategy": self._ui.strategyCombo.currentData, "oblique": self._ui.obliqueCheck.checked}

    def refresh(self) -> None:
        self._choose_scans()
        self._offer_segments()

    def start(self) -> Correction | None:
        """None if the user thinks better of it."""
        ui = self._ui
        volume, second = ui.volumeSelector.currentNode(), ui.secondSelector.currentNode()
        given = {"second": None if second is volume else second, "segmentation": ui.segmentationSelector.currentNode()}
        given |= self._structures() | self.options
        try:
            return self._logic.start(volume, **given)
        except OverlapError as overlap:
            question = (
                f"{overlap.cause} Let the smaller keep every shared voxel? Apply then takes those from the larger."
            )
            if not slicer.util.confirmOkCancelDisplay(as_text(question)):
                return None
        return self._logic.start(volume, **given, separate=True)

    def _structures(self) -> dict[str, Any]:
        ui = self._ui
        if ui.segmentCombo.currentData != _SEVERAL:
            return {"segment_id": ui.segmentCombo.currentData or None}
        ticked = [each for at, each in enumerate(self._listed) if ui.segmentList.item(at).checkState() == qt.Qt.Checked]
        new = list(dict.fromkeys(filter(None, map(str.strip, ui.newNamesEdit.text.split(",")))))
        if not ticked and not new:
            raise InputError("Tick the segments to correct, or type the names of the new structures.")
        return {"segment_ids": ticked, "new": new}

    def _choose_scans(self) -> None:
        """Only when a volume has come, so that a choice of none stands."""
        ui, loaded = self._ui, scans.loaded_volumes()
        if set(loaded) - set(self._loaded) and ui.volumeSelector.currentNode() in (None, *self._offered):
            evident = scans.evident_scans({})
            self._offered = list(filter(None, (evident["pet"], evident["ct"])))
            if not self._offered and len(loaded) == 1:
                self._offered = loaded
            first, second, *_ = *self._offered, None, None
            ui.volumeSelector.setCurrentNode(first)
            ui.secondSelector.setCurrentNode(second)
        self._loaded = loaded

    def _offer_segments(self) -> None:
        ui, node = self._ui, self._ui.segmentationSelector.currentNode()
        segmentation = node and node.GetSegmentation()
        names = {each: segmentation.GetSegment(each).GetName() for each in segmentation.GetSegmentIDs()} if node else {}
        choices = {"": "A new one, from a click or a slice", _SEVERAL: "Several at once…", **names}
        fill_combo(ui.segmentCombo, choices, ui.segmentCombo.currentData)
        if list(names.items()) != list(self._listed.items()):  # so that the user's ticks stand
            self._listed = names
            ui.segmentList.clear()
            for at, name in enumerate(names.values()):
                ui.segmentList.addItem(name)
                ui.segmentList.item(at).setCheckState(qt.Qt.Checked)
        self._show_list()
        ui.startButton.setEnabled(ui.volumeSelector.currentNode() is not None)

    def _show_list(self) -> None:
        self._ui.severalBox.setVisible(self._ui.segmentCombo.currentData == _SEVERAL)
        self._ui.segmentList.setVisible(bool(self._listed))
