"""The UQSegmentation module: where not to trust an AI segmentation."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from UQSegmentationLib import old_slicer

if old_slicer.is_too_old() and not TYPE_CHECKING:
    SegmentationLogic = object  # its Python may not be able to read the rest
else:
    from UQSegmentationLib.scene.logic import SegmentationLogic


class UQSegmentation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "UQ Segmentation"
        parent.categories = ["Segmentation"]
        parent.dependencies = []
        parent.contributors = ["The UQSegmentation contributors"]
        parent.helpText = (
            "Runs an nnU-Net on a PET/CT or CT, flags scans unlike those that the model knows, and colours each "
            "lesion by how far it can be trusted. Research software, not a medical device."
        )
        parent.acknowledgementText = (
            "The methods follow B. J. Schott (2025). The starter model, for trying out and not for patients, was "
            "trained in part on TCIA's Soft-tissue-Sarcoma collection (Vallières et al. 2015, CC BY 3.0)."
        )
        slicer.app.connect("startupCompleted()", self.registerSampleData)

    def registerSampleData(self) -> None:
        import SampleData

        if old_slicer.is_too_old():
            logging.warning(old_slicer.refusal())
            return
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="UQSegmentation",
            sampleName="Phantom PET-CT",
            uris=[],
            fileNames=[],
            thumbnailFileName=self.resourcePath("Icons/UQSegmentation.png"),
            customDownloader=lambda source: UQSegmentationLogic().loadDemo(),
        )


class UQSegmentationLogic(ScriptedLoadableModuleLogic, SegmentationLogic):
    """See `SegmentationLogic`: `UQSegmentationLogic().segment("starter", ct=ctNode, pet=petNode)`."""

    def __init__(self, python: str | None = None) -> None:
        if old_slicer.is_too_old():
            raise old_slicer.refusal()
        ScriptedLoadableModuleLogic.__init__(self)
        saved = slicer.util.settingsValue("UQSegmentation/python", "") if python is None else python
        SegmentationLogic.__init__(self, saved)


class UQSegmentationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        if old_slicer.is_too_old():
            self.panel: Any = old_slicer.RefusingPanel()
        else:
            from UQSegmentationLib.panel.panel import Panel

            self.logic = UQSegmentationLogic()
            self.panel = Panel(self.resourcePath("UI/UQSegmentation.ui"), self.logic)
        self.layout.addWidget(self.panel.widget)
        if self.parent.isEntered:  # as it is on a reload
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class UQSegmentationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_demo()

    def test_demo(self) -> None:
        logic = UQSegmentationLogic()
        ct, pet = logic.loadDemo()
        review = logic.segment("starter", ct=ct, pet=pet)
        count = review.segmentation.GetSegmentation().GetNumberOfSegments()
        self.assertGreater(count, 10)
        review.reject(review.lesions[0].id)
        self.assertEqual(len(review.result.counted), count - 1)
