"""Small stand-ins for Slicer's and CTK's widgets, bound to the real scene."""

import types

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtUiTools, QtWidgets
from PySide6.QtCore import Signal

from driver import VIEWS, apply_brush


class qMRMLWidget(QtWidgets.QWidget):
    def setMRMLScene(self, scene):
        self.scene = scene


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    _collapsed = False

    def setCollapsed(self, collapsed):
        self._collapsed = collapsed
        self.setMaximumHeight(22 if collapsed else 16777215)

    def event(self, event):
        if event.type() == QtCore.QEvent.DynamicPropertyChange:
            self.setTitle(self.property("text") or "")
            self.setCollapsed(bool(self.property("collapsed")))
        return super().event(event)

    def collapsed(self):
        return self._collapsed


class qMRMLNodeComboBox(QtWidgets.QComboBox):
    currentNodeChanged = Signal(object)
    nodeAboutToBeRemoved = Signal(object)
    _node = None

    def setMRMLScene(self, scene):
        observer = scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self._forget_if_gone())
        self.destroyed.connect(lambda: scene.RemoveObserver(observer))
        self.addItem(self.property("noneDisplay") or "None")

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        assert node is None or node.GetClassName() in self.property("nodeTypes")
        self._node = node
        self.setItemText(0, node.GetName() if node else self.property("noneDisplay") or "None")
        self.currentNodeChanged.emit(node)

    def _forget_if_gone(self):
        """As Slicer's does, it then moves on to another node."""
        if self._node is not None and not slicer.mrmlScene.IsNodePresent(self._node):
            self.nodeAboutToBeRemoved.emit(self._node)
            if self._node is not None:
                others = slicer.util.getNodesByClass(self._node.GetClassName())
                self.setCurrentNode(next((n for n in others if n.GetClassName() == self._node.GetClassName()), None))


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    """Slicer's real editor logic does the painting and keeps the undo history."""

    def __init__(self):
        super().__init__()
        self.logic, self.node, self.effect = slicer.vtkSlicerSegmentEditorLogic(), None, None
        self.logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
        self.parameters = {"BrushRelativeDiameter": 3.0}
        for name, action in (("UndoButton", self.undo), ("RedoButton", self.redo)):
            QtWidgets.QToolButton(self, objectName=name).clicked.connect(action)

    def setMRMLSegmentEditorNode(self, node):
        self.node = node
        self.logic.SetSegmentEditorNode(node)

    def mrmlSegmentEditorNode(self):
        return self.node

    def setMRMLScene(self, scene):
        assert self.node is not None, "the editor node must be set before the scene"
        self.logic.SetMRMLScene(scene)

    def setAutoShowSourceVolumeNode(self, shown):
        assert not shown, "the editor would change the views' layers"

    def setSegmentationNode(self, node):
        """As in Slicer, this drops the tool and keeps the undo history."""
        if node is not self.segmentationNode():
            self.effect = None
            self.logic.SetSegmentationNode(node)

    def segmentationNode(self):
        return self.node.GetSegmentationNode()

    def setSourceVolumeNode(self, node):
        assert node is None or self.segmentationNode() is not None, "the segmentation must be set before the source"
        self.node.SetAndObserveSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment_id):
        self.node.SetSelectedSegmentID(segment_id)

    def setActiveEffect(self, effect):
        self.effect = effect

    def effectByName(self, name):
        assert name in ("Paint", "Draw", "Erase", "Level tracing")
        return types.SimpleNamespace(name=name, setCommonParameter=self.parameters.__setitem__)

    def setActiveEffectByName(self, name):
        assert self.segmentationNode() is not None, "a tool needs a segmentation"
        self.effect = self.effectByName(name)

    def activeEffect(self):
        return self.effect

    def removeViewObservations(self):
        self.effect = None

    def setMaximumNumberOfUndoStates(self, count):
        self.logic.SetMaximumNumberOfUndoStates(count)

    def setUndoEnabled(self, enabled):
        self.logic.ClearUndoState()

    def undo(self):
        if self.logic.CanUndo():
            self.logic.Undo()

    def redo(self):
        if self.logic.CanRedo():
            self.logic.Redo()

    def stroke(self, view, start_ras, end_ras):
        """A flat round brush, one slice thick. It works only in a view that shows the segmentation."""
        if self.effect is None or not self.logic.IsSegmentationDisplayableInView(view):
            return
        normal = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2]
        radius_mm = (
            self.parameters["BrushRelativeDiameter"] / 200 * 1080 * view.GetFieldOfView()[1] / view.GetDimensions()[1]
        )

        to_world = vtk.vtkMatrix4x4()
        slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(
            self.segmentationNode().GetParentTransformNode(), None, to_world
        )

        def under_brush(ras):
            ras = np.insert(ras, 3, 1, axis=-1) @ slicer.util.arrayFromVTKMatrix(to_world)[:3].T
            steps = [np.diff(ras, axis=axis).reshape(-1, 3)[0] for axis in range(3) if ras.shape[axis] > 1]
            half_step_mm = max(0.01, *np.abs(np.dot(steps, normal)) / 2)
            offsets = [ras - point for point in np.linspace(start_ras, end_ras, 12)]
            near = [np.linalg.norm(each - np.multiply.outer(each @ normal, normal), axis=-1) for each in offsets]
            return (np.min(near, 0) <= radius_mm) & (np.abs(offsets[0] @ normal) < half_step_mm)

        self.logic.SaveStateForUndo()
        apply_brush(self.logic, under_brush, erase=self.effect.name == "Erase")


class qMRMLSliceView(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._interactor = vtk.vtkGenericRenderWindowInteractor()

    def interactor(self):
        return self._interactor

    def setViewCursor(self, cursor):
        self.setCursor(cursor)

    def unsetViewCursor(self):
        self.unsetCursor()


class qMRMLSliceWidget:
    def __init__(self):
        self._view = qMRMLSliceView()

    def sliceView(self):
        return self._view


class qSlicerLayoutManager:
    def __init__(self):
        self._widgets = {name: qMRMLSliceWidget() for name in VIEWS}

    def sliceViewNames(self):
        return tuple(self._widgets)

    def sliceWidget(self, name):
        return self._widgets[name]


class qMRMLPlotView(QtWidgets.QWidget):
    view = None

    def setMRMLScene(self, scene):
        self.scene = scene

    def setMRMLPlotViewNode(self, node):
        rows = node and node.GetPlotChartNode().GetPlotSeriesNode().GetTableNode().GetNumberOfRows()
        assert node is None or rows > 1, "VTK logs an error for a line through one point"
        self.view = node


STAND_INS = {
    kind.__name__: kind
    for kind in (
        qMRMLWidget,
        ctkCollapsibleButton,
        qMRMLNodeComboBox,
    )
}


class QUiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in STAND_INS:
            return super().createWidget(class_name, parent, name)
        widget = STAND_INS[class_name](parent)
        widget.setObjectName(name)
        return widget
