"""The real application, driven through the operating system's keyboard and mouse."""

import inspect
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import pytest
import qt
import slicer
from DICOMLib import DICOMUtils
from pynput import keyboard, mouse

from driver import MODULES, VIEWS, Driver, view
from slicer_desktop.launch import ROOT, errors_in, run_slicer
from UQSegmentationLib.scene.frame import WORLD
from UQSegmentationLib.scene.labelmaps import read_segments

LAPTOP = (1366, 738)  # 1366 x 768, less a title bar
_EVENT_TRAVEL_S = 0.04
_DATABASE = Path(slicer.util.startupEnvironment()["UQSEG_HOME"], "dicom")  # never the user's own


def run_pytest(*arguments):
    scenarios = ROOT / "Testing" / "scenarios"
    plain = ["--capture=no", "-p", "no:logging", "-p", "no:faulthandler", "-p", "no:cacheprovider", "--tb=short"]
    named = any(".py" in word for word in arguments)
    status = pytest.main([*[str(scenarios)] * (not named), f"--confcutdir={scenarios}", *plain, "-v", *arguments])
    assert status == 0, f"pytest ended with status {status}"


def go_on(file, function, *arguments):
    """The second half of a scenario, in a Slicer that has just started."""
    desktop = Desktop()
    runpy.run_path(file)[function](desktop, *arguments)
    desktop.close()


class Desktop(Driver):
    _log_read = 0

    def __init__(self):
        super().__init__()
        self._keyboard, self._mouse = keyboard.Controller(), mouse.Controller()
        qt.QApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
        qt.QApplication.setDoubleClickInterval(1)  # two quick clicks are two clicks
        self.window = slicer.util.mainWindow()
        self.resize(*LAPTOP)
        self._dialogs = qt.QTimer()
        self._dialogs.connect("timeout()", self._answer_dialog)
        self._dialogs.start(50)
        if not slicer.dicomDatabase.isOpen or Path(slicer.dicomDatabase.databaseDirectory) != _DATABASE:
            _DATABASE.mkdir(exist_ok=True)
            qt.QSettings().setValue(slicer.dicomDatabaseDirectorySettingsKey, str(_DATABASE))
            DICOMUtils.openDatabase(str(_DATABASE))
        self._check_log(warnings_too=Desktop._log_read > 0)  # Qt's own warnings at the start are not ours
        self.lay_out("four")
        for name, orientation in VIEWS.items():
            view(name).SetOrientation(orientation)

    @property
    def selected(self):
        return slicer.util.selectedModule()

    def resize(self, width, height):
        """With the panel at the width that Slicer gives it at first."""
        self.window.showNormal()
        self.window.setGeometry(0, 30, width, height)
        self.window.resizeDocks([slicer.util.findChild(self.window, "PanelDockWidget")], [405], qt.Qt.Horizontal)
        self._activate()

    def widget(self, name):
        self.widgets[name] = slicer.util.getModuleWidget(name)
        return self.widgets[name]

    def select(self, name):
        slicer.util.selectModule(name)
        self.pump()
        return self.widget(name).panel if name in MODULES else None

    def reload(self, name):
        self.select(name)
        slicer.util.reloadScriptedModule(name)
        return self.widget(name).panel

    def click(self, widget, point=None):
        self._let_events_arrive()
        self._check_usable(widget)
        area = widget.parent()
        while area is not None:
            if area.inherits("QScrollArea") and not self.is_in_view(widget):
                area.ensureWidgetVisible(widget)
                self.pump()
            area = area.parent()
        edge = qt.QPoint(8, widget.height // 2) if widget.inherits("QCheckBox") else widget.rect.center()
        for _ in range(2):  # as the pointer leaves a view, the Data Probe shrinks and the panel moves
            self._move(widget, edge if point is None else point)
        self._mouse.click(mouse.Button.left)
        self._let_events_arrive()

    def open_page(self, tabs, page):
        self.click(tabs.tabBar(), tabs.tabBar().tabRect(tabs.indexOf(page)).center())

    def click_row(self, table, row):
        table.scrollToItem(table.item(row, 1))
        self.click(table.viewport(), table.visualItemRect(table.item(row, 1)).center())

    def click_header(self, table, column):
        header = table.horizontalHeader()
        self.click(header, qt.QPoint(header.sectionViewportPosition(column) + header.sectionSize(column) // 2, 8))

    def choose(self, combo, value):
        assert combo.findData(value) >= 0, f"{combo.name} does not offer {value}"
        self.click(combo)
        index = combo.model().index(combo.findData(value), 0)
        combo.view().scrollTo(index)
        self.click(combo.view().viewport(), combo.view().visualRect(index).center())

    def type_into(self, edit, text):
        self.click(edit)
        edit.selectAll()
        self._keyboard.tap(keyboard.Key.backspace)
        self._let_events_arrive()
        edit.insert(text)

    def press(self, key):
        self._keyboard.tap(keyboard.KeyCode.from_vk(ord(key)))
        self._let_events_arrive()

    def hold(self, key, seconds=1.5):
        """X repeats a held key by itself; Windows repeats it for each further press."""
        code, deadline = keyboard.KeyCode.from_vk(ord(key)), time.monotonic() + seconds
        self._keyboard.press(code)
        while time.monotonic() < deadline:
            if sys.platform == "win32":
                self._keyboard.press(code)
            self._let_events_arrive()
        self._keyboard.release(code)
        self._let_events_arrive()

    def hover(self, name, point_ras):
        widget = slicer.app.layoutManager().sliceWidget(name).sliceView()
        x, y, *_ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view(name).GetXYToRAS()), [*point_ras, 1])
        assert 0 <= x < widget.width and 0 <= y < widget.height, f"{point_ras} is outside the {name} view"
        for aside in (2, 0):  # a pointer that arrives moves more than once
            self._move(widget, qt.QPoint(round(x) + aside, widget.height - 1 - round(y)))

    def drag(self, name, start_ras, end_ras):
        self.hover(name, start_ras)
        self._mouse.press(mouse.Button.left)
        for point in np.linspace(start_ras, end_ras, 3):
            self.hover(name, point)
        self._mouse.release(mouse.Button.left)
        self._let_events_arrive()

    def double_click_at(self, name, point_ras):
        self.hover(name, point_ras)
        qt.QApplication.setDoubleClickInterval(2000)
        self._mouse.click(mouse.Button.left, 2)
        self._let_events_arrive()
        qt.QApplication.setDoubleClickInterval(1)

    def right_click(self):
        self._mouse.click(mouse.Button.right)
        self._let_events_arrive()

    def paint_in_segment_editor(self, name, start_ras, end_ras):
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        self.click(slicer.util.findChild(slicer.util.findChild(editor, "EffectsGroupBox"), "Paint"))
        self.drag(name, start_ras, end_ras)

    def scroll(self, name, steps):
        widget = slicer.app.layoutManager().sliceWidget(name).sliceView()
        self._move(widget, widget.rect.center())
        for _ in range(abs(steps)):
            self._mouse.scroll(0, 1 if steps > 0 else -1)
            self._let_events_arrive()

    def is_in_view(self, widget):
        return widget.visible and widget.visibleRegion().boundingRect() == widget.rect

    def pixels(self, widget=None):
        """As on the screen, in RGB with the top row first. By default, the whole window."""
        from PIL import Image

        slicer.util.forceRenderAllViews()
        self._let_events_arrive()
        with tempfile.TemporaryDirectory() as folder:
            (self.window if widget is None else widget).grab().save(f"{folder}/grab.png")
            with Image.open(f"{folder}/grab.png") as picture:
                return np.array(picture.convert("RGB"))

    def load_sample(self, name):
        self.select("SampleData")
        self.click(slicer.util.findChild(self.window, f"{name}PushButton"))

    def load_dicom(self, folder):
        """Through the DICOM module's import, and the plug-ins that its Load button asks."""
        self._check_log()
        self.select("DICOM")
        database = slicer.dicomDatabase
        DICOMUtils.clearDatabase(database)
        DICOMUtils.importDicom(str(folder), database)
        images = [series for series in self._series() if database.fieldForSeries("Modality", series) in ("CT", "PT")]
        loaded = [slicer.mrmlScene.GetNodeByID(node) for node in DICOMUtils.loadSeriesByUID(images)]
        self._activate()
        self._check_log(warnings_too=False)  # Slicer's own, about uneven slices
        return loaded

    def load_seg(self, file, grid):
        """Through the DICOM module. Returns each segment's voxels of the grid."""
        self._check_log()
        self.select("DICOM")
        (alone := file.parent / "alone").mkdir()
        DICOMUtils.importDicom(str(Path(shutil.copy(file, alone)).parent), slicer.dicomDatabase)
        loaded = map(
            slicer.mrmlScene.GetNodeByID, DICOMUtils.loadSeriesByUID([pydicom.dcmread(file).SeriesInstanceUID])
        )
        (segmentation,) = (node for node in loaded if node and node.IsA("vtkMRMLSegmentationNode"))
        self._check_log(warnings_too=False)
        return list(read_segments(segmentation, WORLD, grid).values())

    def save_scene(self, path):
        assert slicer.util.saveScene(str(path))
        self.pump()

    def load_scene(self, path):
        slicer.util.loadScene(str(path))
        self._activate()

    def close_scene(self):
        slicer.mrmlScene.Clear(False)
        self.pump()

    def after_restart(self, function, *arguments):
        """Call `function(desktop, *arguments)` in a second Slicer. The arguments arrive as JSON."""
        call = [__name__, "go_on", inspect.getfile(function), function.__name__, *arguments]
        # What it prints would land in this Slicer's log; its own log is read.
        problems = run_slicer(
            call, slicer.util.startupEnvironment(), stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
        )
        self._activate()
        assert not problems, "\n".join(problems)

    def pump(self):
        slicer.app.processEvents()

    def rest(self, seconds):
        deadline = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > deadline)

    def close(self):
        """Leave new panels and no settings for the next scenario, and fail on what Slicer has logged since the last."""
        self.close_scene()
        self.select("Data")
        qt.QSettings().remove("UQSegmentation")
        for name in MODULES:
            if hasattr(slicer.modules, f"{name}Widget"):
                slicer.util.reloadScriptedModule(name)
        self.pump()
        self._dialogs.stop()
        self._check_log()

    def _check_log(self, *, warnings_too=True):
        """A warning turns Slicer's log icon red too. Each message box that the user was shown is logged as one."""
        log = Path(slicer.app.errorLogModel().filePath).read_text("utf-8", "replace")
        new, Desktop._log_read = log[Desktop._log_read :], len(log)
        warnings = [entry for entry in errors_in(new, ("WARNING",)) if "<p style=" not in entry]
        problems = errors_in(new) + warnings * warnings_too
        assert not problems, "\n".join(problems)

    def _series(self):
        database = slicer.dicomDatabase
        studies = [study for patient in database.patients() for study in database.studiesForPatient(patient)]
        return [series for study in studies for series in database.seriesForStudy(study)]

    def _activate(self):
        self.window.activateWindow()
        self._let_events_arrive()

    def _move(self, widget, point):
        on_screen = widget.mapToGlobal(point)
        self._mouse.position = (on_screen.x(), on_screen.y())
        self._let_events_arrive()

    def _let_events_arrive(self):
        for _ in range(8):
            time.sleep(_EVENT_TRAVEL_S / 8)
            self.pump()

    def _answer_dialog(self):
        dialog = qt.QApplication.activeModalWidget()
        if dialog is not None and dialog.inherits("QMessageBox"):
            self._tell(dialog.text)
            refusal = dialog.button(qt.QMessageBox.Cancel)
            agreed = refusal is None or (self.answers and self.answers.pop(0))
            (dialog.button(qt.QMessageBox.Ok) if agreed else refusal).click()
        elif dialog is not None and dialog.inherits("QFileDialog"):
            path = Path(self.answers.pop(0))
            if path.is_file():
                dialog.findChild("QLineEdit", "fileNameEdit").setText(str(path))
            else:
                path.mkdir(exist_ok=True)  # as the dialog's own button would
                dialog.setDirectory(str(path))
            dialog.accept()
        else:
            return
        self.window.activateWindow()
