"""The UQActiveLearning module: the right segmentation from few slices."""

from __future__ import annotations

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class UQActiveLearning(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "UQ Active Learning"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["UQSegmentation"]
        parent.contributors = ["The UQSegmentation contributors"]
        parent.helpText = (
            "Click in a structure, or draw one slice. The module fills the volume and takes you to the slice where a "
            "correction helps most. Research software, not a medical device."
        )
        parent.acknowledgementText = "After Top, Hamarneh and Abugharbieh (2011), and S. Kim (2023)."


class UQActiveLearningLogic(ScriptedLoadableModuleLogic):
    """Has the methods of `CorrectionLogic`: `UQActiveLearningLogic().start(volumeNode)`."""

    def __init__(self, python: str | None = None) -> None:
        from UQSegmentationLib import old_slicer  # only now is the other module sure to be on the path

        if old_slicer.is_too_old():
            raise old_slicer.refusal()
        from UQActiveLearningLib.scene.logic import CorrectionLogic

        ScriptedLoadableModuleLogic.__init__(self)
        self.core = CorrectionLogic(
            slicer.util.settingsValue("UQSegmentation/python", "") if python is None else python
        )
        self.start, self.startFromLesion = self.core.start, self.core.startFromLesion
        self.corrections = self.core.corrections


class UQActiveLearningWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from UQSegmentationLib import old_slicer

        ScriptedLoadableModuleWidget.setup(self)
        if old_slicer.is_too_old():
            self.panel: Any = old_slicer.RefusingPanel()
        else:
            from UQActiveLearningLib.panel.panel import Panel

            self.logic = UQActiveLearningLogic()
            self.panel = Panel(self.resourcePath("UI/UQActiveLearning.ui"), self.logic.core)
        self.layout.addWidget(self.panel.widget)
        if self.parent.isEntered:  # as it is on a reload
            self.enter()

    def correctLesion(self, review: Any, number: int) -> None:
        self.panel.correct_lesion(review, number)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class UQActiveLearningTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_demo()

    def test_demo(self) -> None:
        """Segment the phantom's largest lesion from four slices of the truth."""
        from uqseg.imaging.phantom import make_phantom
        from uqseg.lesions.regions import Regions
        from UQSegmentationLib.scene.frame import WORLD

        phantom = make_phantom(0)
        lesions = Regions.connected(phantom.truth.array > 0, phantom.truth.grid)
        truth = lesions.to_volume().array == 1
        correction = UQActiveLearningLogic().start(WORLD.add_volume(phantom.pet, "Phantom PET"))
        axis, index = 0, round(next(iter(lesions))[:, 0].mean())
        for _ in range(4):
            correction.add_slice(axis, index, truth.take(index, axis))
            correction.solve()
            axis, index = correction.question.axis, correction.question.index  # type: ignore[union-attr,assignment]
        found = slicer.util.arrayFromSegmentBinaryLabelmap(*correction.apply(), slicer.util.getNode("Phantom PET")) > 0
        self.assertGreater(2 * (found & truth).sum() / (found.sum() + truth.sum()), 0.85)
