"""What a user can do in Slicer. `slicer_desktop` does it to the real application, and `slicer_harness` imitates it."""

import html
import re
import time

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

MODULES = ("UQSegmentation", "UQActiveLearning")
VIEWS = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}
LAYOUTS = {"four": "SlicerLayoutFourUpView", "red": "SlicerLayoutOneUpRedSliceView", "3d": "SlicerLayoutOneUp3DView"}


def view(name):
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def view_centre(name):
    return slicer.util.arrayFromVTKMatrix(view(name).GetSliceToRAS())[:3, 3]


def paint(segmentation, segment_id, choose, *, erase=False):
    """Exact voxels, through the Segment Editor's own logic. `choose` takes the RAS of every voxel, and gives a mask."""
    editor, settings = slicer.vtkSlicerSegmentEditorLogic(), slicer.vtkMRMLSegmentEditorNode()
    editor.SetMRMLScene(slicer.mrmlScene)
    editor.SetSegmentEditorNode(slicer.mrmlScene.AddNode(settings))
    editor.SetSegmentationNode(segmentation)
    editor.SetCurrentSegmentID(segment_id)
    apply_brush(editor, choose, erase=erase)
    editor.SetSegmentationNode(None)
    slicer.mrmlScene.RemoveNode(settings)


def apply_brush(editor, choose, *, erase):
    assert editor.ResetModifierLabelmapToDefault()
    brush, to_ras = editor.GetModifierLabelmap(), vtk.vtkMatrix4x4()
    brush.GetImageToWorldMatrix(to_ras)
    ijk = np.moveaxis(np.indices(brush.GetDimensions()[::-1])[::-1], 0, -1) + brush.GetExtent()[::2]
    matrix = slicer.util.arrayFromVTKMatrix(to_ras)
    chosen = choose(ijk @ matrix[:3, :3].T + matrix[:3, 3])
    numpy_support.vtk_to_numpy(brush.GetPointData().GetScalars())[:] = chosen.ravel()
    brush.Modified()
    mode = editor.ModificationModeRemove if erase else editor.ModificationModeAdd
    editor.ModifySegmentByLabelmap(editor.GetSegmentationNode(), editor.GetCurrentSegmentID(), brush, mode, True, False)


class Driver:
    """`answers` are what the user will say to the next dialogs; `messages` is what they were told."""

    def __init__(self):
        self.answers, self.messages, self.widgets = [], [], {}

    def lay_out(self, name):
        layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        layout.SetViewArrangement(getattr(layout, LAYOUTS[name]))
        self.pump()

    def toggle_row(self, widget, row):
        """A click on its check box."""
        area = widget.visualItemRect(widget.item(row))
        point = area.center()
        point.setX(area.left() + 10)
        self.click(widget.viewport(), point)

    def click_at(self, name, point_ras):
        self.drag(name, point_ras, point_ras)

    def wait_until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while self.pump() or not condition():
            assert time.monotonic() < deadline, f"gave up waiting; the user was told: {self.messages}"
            time.sleep(0.005)

    def settle(self, seconds=120):
        self.wait_until(lambda: all(widget.panel.runner.idle for widget in self.widgets.values()), seconds)
        self.pump()

    def save_and_reopen(self, path):
        self.save_scene(path)
        self.close_scene()
        self.load_scene(path)

    def _tell(self, text):
        self.messages.append(html.unescape(re.sub(r"<[^>]*>", "", text)))

    @staticmethod
    def _check_usable(widget):
        assert widget.visible, f"{widget.name} is hidden"
        assert widget.enabled, f"{widget.name} is disabled"
