"""The application around a scripted module: a main window, dialogs, settings and the module base classes."""

import contextlib
import functools
import importlib
import json
import os
import sys
import tempfile
import time
import types
import unittest
from pathlib import Path

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtGui, QtTest, QtWidgets

from driver import MODULES, Driver, view
from slicer_harness import pythonqt, scene
from slicer_harness.pythonqt import unwrap, wrap
from slicer_harness.widgets import QUiLoader, qMRMLPlotView, qMRMLSegmentEditorWidget, qSlicerLayoutManager
from UQSegmentationLib.scene.environment import close_worker

PANEL_PIXELS = (395, 525)  # what Slicer leaves to a module on a screen of 1366 x 768
_samples = {}


class _Scripted:
    def resourcePath(self, name):
        return str(Path(sys.modules[type(self).__module__].__file__).parent / "Resources" / name)


class ScriptedLoadableModule(_Scripted):
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget(_Scripted):
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        pass


class qSlicerAbstractModuleWidget(QtWidgets.QWidget):
    entered = False

    def isEntered(self):
        return self.entered


class qSlicerApplication(QtCore.QObject):
    startupCompleted = QtCore.Signal()

    def __init__(self):
        super().__init__()
        self._layout_manager = qSlicerLayoutManager()

    def layoutManager(self):
        return self._layout_manager

    def majorVersion(self):
        return 5

    def minorVersion(self):
        return 12


@functools.cache
def start_qt():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    application = QtWidgets.QApplication([])
    application.setOrganizationName("UQSegmentation tests")
    application.settings_folder = tempfile.TemporaryDirectory()
    QtCore.QSettings.setPath(
        QtCore.QSettings.NativeFormat, QtCore.QSettings.UserScope, application.settings_folder.name
    )
    pythonqt.install_module(
        "qt", {"QUiLoader": lambda: types.SimpleNamespace(load=lambda file: wrap(QUiLoader().load(file)))}, with_qt=True
    )
    bases = sys.modules["slicer.ScriptedLoadableModule"] = types.ModuleType("slicer.ScriptedLoadableModule")
    for kind in (ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleLogic):
        setattr(bases, kind.__name__, kind)
    bases.ScriptedLoadableModuleTest = unittest.TestCase
    slicer.qMRMLPlotView = lambda: wrap(qMRMLPlotView())
    slicer.qMRMLSegmentEditorWidget = lambda: wrap(qMRMLSegmentEditorWidget())
    sys.modules["SampleData"] = types.ModuleType("SampleData")
    sys.modules["SampleData"].SampleDataLogic = types.SimpleNamespace(registerCustomSampleDataSource=_register_sample)
    slicer.app = wrap(qSlicerApplication())
    return application


def _register_sample(sampleName, uris=None, fileNames=None, customDownloader=None, **_):
    assert len(uris) == len(fileNames), "SampleData needs both, even with a downloader of one's own"
    _samples[sampleName] = customDownloader


class Desktop(Driver):
    """The imitation. Like the real one, it fails on an exception in a slot and on an error from VTK."""

    def __init__(self):
        super().__init__()
        scene.start()
        self.application = start_qt()
        QtCore.QSettings().clear()
        self.selected, self._listeners = None, []
        self.window = QtWidgets.QStackedWidget()
        self.window.setFixedSize(*PANEL_PIXELS)
        self.window.show()
        self.window.activateWindow()
        self._vtk_errors = vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._vtk_errors)
        replaced = {
            "mainWindow": lambda: wrap(self.window),
            "selectModule": self.select,
            "getModuleWidget": self.widget,
            "warningDisplay": self._tell,
            "errorDisplay": self._tell,
            "moduleSelector": lambda: types.SimpleNamespace(connect=lambda _, slot: not self._listeners.append(slot)),
            "infoDisplay": self._tell,
            "confirmOkCancelDisplay": lambda text: (self._tell(text), self.answers.pop(0))[1],
            "RenderBlocker": contextlib.nullcontext,
            "startupEnvironment": lambda: dict(os.environ),
        }
        for name, function in replaced.items():
            setattr(slicer.util, name, function)
        for name in ("getExistingDirectory", "getOpenFileName"):
            setattr(QtWidgets.QFileDialog, name, staticmethod(lambda *_: str(self.answers.pop(0))))

    def widget(self, name):
        if name not in self.widgets:
            page = qSlicerAbstractModuleWidget()
            QtWidgets.QVBoxLayout(page).setContentsMargins(0, 0, 0, 0)
            self.window.addWidget(page)
            self.widgets[name] = getattr(importlib.import_module(name), f"{name}Widget")(wrap(page))
            self.widgets[name].setup()
        return self.widgets[name]

    def select(self, name):
        if self.selected in self.widgets:
            self.widgets[self.selected].exit()
        self.selected = name
        if name == "SegmentEditor":
            settings = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSegmentEditorNode")
            settings.SetSelectedSegmentID(settings.GetSegmentationNode().GetSegmentation().GetNthSegmentID(0))
        if name not in MODULES:
            for listener in self._listeners:
                listener(name)
            return None
        widget = self.widget(name)
        self.window.setCurrentWidget(unwrap(widget.parent))
        widget.enter()
        self.pump()
        return widget.panel

    def reload(self, name):
        if name in self.widgets:
            self.widgets.pop(name).cleanup()
        return self.select(name)

    def click(self, widget, point=None):
        self.pump()
        self._check_usable(widget)
        if point is None:
            widget.click()
        else:
            QtTest.QTest.mouseClick(unwrap(widget), QtCore.Qt.LeftButton, pos=point)
        self.pump()

    def open_page(self, tabs, page):
        bar = unwrap(tabs).tabBar()
        self.click(wrap(bar), bar.tabRect(tabs.indexOf(page)).center())

    def click_row(self, table, row):
        table.scrollToItem(table.item(row, 1))
        self.click(table.viewport(), table.visualItemRect(table.item(row, 1)).center())

    def click_header(self, table, column):
        header = table.horizontalHeader()
        middle = header.sectionViewportPosition(column) + header.sectionSize(column) // 2
        self.click(header.viewport(), QtCore.QPoint(middle, 8))

    def choose(self, combo, value):
        self.pump()
        self._check_usable(combo)
        index = combo.findData(value)
        assert index >= 0, f"{combo.name} does not offer {value}"
        combo.setCurrentIndex(index)
        unwrap(combo).activated.emit(index)
        self.pump()

    def type_into(self, edit, text):
        self._check_usable(edit)
        edit.selectAll()
        QtTest.QTest.keyClick(unwrap(edit), QtCore.Qt.Key_Backspace)
        edit.insert(text)

    def press(self, key):
        QtTest.QTest.keyClick(self.window, key.lower())
        self.pump()

    def hold(self, key, seconds=1.5):
        self.press(key)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            repeat = QtGui.QKeyEvent(QtCore.QEvent.KeyPress, ord(key), QtCore.Qt.NoModifier, key.lower(), True)
            self.application.sendEvent(self.window, repeat)
            self.pump()
            time.sleep(0.03)

    def hover(self, name, point_ras):
        assert view(name).IsViewVisibleInLayout(), f"the {name} view is not on screen"
        xyz = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view(name).GetXYToRAS()), [*point_ras, 1])[:3]
        assert (xyz[:2] >= 0).all() and (xyz[:2] < scene.VIEW_PIXELS).all(), f"{point_ras} is outside the {name} view"
        slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode").SetCursorPositionXYZ(xyz.tolist(), view(name))
        self.pump()

    def drag(self, name, start_ras, end_ras):
        self.hover(name, start_ras)
        to_ras = slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())[:3]
        ends = [point - to_ras[:, 2] * ((point - to_ras[:, 3]) @ to_ras[:, 2]) for point in (start_ras, end_ras)]
        for editor in self.application.topLevelWidgets():
            if isinstance(editor, qMRMLSegmentEditorWidget):
                editor.stroke(view(name), *ends)
        interactor = slicer.app.layoutManager().sliceWidget(name).sliceView().interactor()
        to_pixels = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view(name).GetXYToRAS()))[:2]
        for event, point in (("LeftButtonPress", start_ras), ("MouseMove", end_ras), ("LeftButtonRelease", end_ras)):
            interactor.SetEventPosition(*(to_pixels @ [*point, 1]).round().astype(int))
            interactor.InvokeEvent(f"{event}Event")
        self.pump()

    def paint_in_segment_editor(self, name, start_ras, end_ras):
        editor = qMRMLSegmentEditorWidget()
        editor.setMRMLSegmentEditorNode(slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode"))
        editor.setMRMLScene(slicer.mrmlScene)
        editor.setActiveEffectByName("Paint")
        self.drag(name, start_ras, end_ras)
        editor.setActiveEffect(None)

    def scroll(self, name, steps):
        logic = scene.start().GetSliceLogicByLayoutName(name)
        logic.SetSliceOffset(logic.GetSliceOffset() + steps * logic.GetLowestVolumeSliceSpacing()[2])
        self.pump()

    def is_in_view(self, widget):
        return widget.visible and unwrap(widget).visibleRegion().boundingRect() == unwrap(widget).rect()

    def load_sample(self, name):
        importlib.import_module("UQSegmentation").UQSegmentation(types.SimpleNamespace()).registerSampleData()
        _samples[name](None)

    def load_dicom(self, folder):
        from slicer_harness import dicom  # late, so that a test can see what the modules load at the start

        return dicom.load(folder)

    def load_seg(self, file, grid):
        from slicer_harness import dicom

        return dicom.load_seg(file, grid)

    def save_scene(self, path):
        assert slicer.mrmlScene.WriteToMRB(str(path))
        self.pump()

    def load_scene(self, path):
        assert slicer.mrmlScene.ReadFromMRB(str(path), False)
        self.pump()

    def close_scene(self):
        scene.clear()
        self.pump()

    def after_restart(self, function, *arguments):
        self.close()
        close_worker()
        self.__init__()
        function(self, *json.loads(json.dumps(arguments, default=str)))

    def pump(self):
        self.application.processEvents()
        if pythonqt.slot_errors:
            raise pythonqt.slot_errors.pop()

    def close(self):
        self.close_scene()
        for widget in self.widgets.values():
            widget.cleanup()
        self.window.deleteLater()
        self.application.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        self.pump()
        vtk.vtkOutputWindow.SetInstance(None)
        assert "ERROR" not in self._vtk_errors.GetOutput(), self._vtk_errors.GetOutput()
