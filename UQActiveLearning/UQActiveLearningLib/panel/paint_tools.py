"""The clicks, and a few of the Segment Editor's tools, behind buttons of our own. The editor would fill the panel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import slicer

from UQSegmentationLib.panel.view_clicks import ViewClicks
from UQSegmentationLib.panel.widgets import on, timer
from UQSegmentationLib.scene.frame import in_scene
from UQSegmentationLib.scene.segment_editor import editor_node

INSIDE, OUTSIDE = "Inside", "Outside"
_TAG = "UQActiveLearning"
_UNDO_STATES = 10


class PaintTools:
    """`tool` is the user's choice. It takes the mouse only while `switch` is on. `on_pick` follows a new choice."""

    def __init__(self, ui: Any, clicks: ViewClicks, on_pick: Callable[[], None]) -> None:
        self._ui, self._clicks, self._on_pick = ui, clicks, on_pick
        self.tool: str | None = "Paint"
        self._buttons = {
            INSIDE: ui.insideButton,
            OUTSIDE: ui.outsideButton,
            "Paint": ui.paintButton,
            "Draw": ui.drawButton,
            "Erase": ui.eraseButton,
            "Level tracing": ui.traceButton,
        }
        self.editor = editor = slicer.qMRMLSegmentEditorWidget()
        editor.setMRMLSegmentEditorNode(editor_node(_TAG))
        editor.setMRMLScene(slicer.mrmlScene)
        editor.autoShowSourceVolumeNode = False
        editor.setMaximumNumberOfUndoStates(_UNDO_STATES)
        for tool, button in self._buttons.items():
            on(button, "clicked()", lambda tool=tool, button=button: self._pick(tool if button.checked else None))
        # Through the editor's own buttons, which know when there is nothing to take back.
        on(ui.undoStrokeButton, "clicked()", slicer.util.findChild(editor, "UndoButton").click)
        on(ui.redoStrokeButton, "clicked()", slicer.util.findChild(editor, "RedoButton").click)
        on(ui.brushSlider, "valueChanged(int)", lambda _: self._size_brush())

    def attach(self, segmentation: Any, segment_id: str, source: Any) -> None:
        editor = self.editor
        if not in_scene(editor.mrmlSegmentEditorNode()):  # closing or loading a scene can take it away
            editor.setMRMLSegmentEditorNode(editor_node(_TAG))
        if segmentation is None:
            self.let_go()
            return
        if editor.segmentationNode() is not segmentation:
            editor.setSegmentationNode(segmentation)
            editor.setSourceVolumeNode(source)
            self.forget_strokes()
            self._size_brush()
        if editor.mrmlSegmentEditorNode().GetSelectedSegmentID() != segment_id:
            editor.setCurrentSegmentID(segment_id)

    def switch(self, active: bool) -> None:
        wanted, effect = self.tool if active else None, self.editor.activeEffect()
        is_clicking = wanted in (INSIDE, OUTSIDE)
        if not is_clicking:  # first, since each tool sets the pointer's shape
            self._clicks.switch(False)
        if wanted is None or is_clicking:
            self.editor.setActiveEffect(None)
        elif effect is None or effect.name != wanted:
            self.editor.setActiveEffectByName(wanted)
            _shape_brush()
        if is_clicking:
            self._clicks.switch(True)
        for tool, button in self._buttons.items():
            button.setChecked(tool == wanted)

    def forget_strokes(self) -> None:
        """Undoing past a confirmation would bring back an old outline, as if the user had painted it."""
        self.editor.setUndoEnabled(True)

    def let_go(self) -> None:
        self.switch(False)
        self.editor.removeViewObservations()  # while a scene closes, the editor keeps its tool, which would crash it
        if in_scene(self.editor.mrmlSegmentEditorNode()):
            self.editor.setSegmentationNode(None)

    def _pick(self, tool: str | None) -> None:
        self.tool = tool
        self._on_pick()

    def _size_brush(self) -> None:
        """In percent of the screen's height, so that it follows the zoom."""
        self.editor.effectByName("Paint").setCommonParameter("BrushRelativeDiameter", float(self._ui.brushSlider.value))


def _shape_brush() -> None:
    """Slicer shapes a brush once the pointer moves in a view or leaves it, and logs an error if it draws it sooner."""
    if (manager := slicer.app.layoutManager()) is not None:
        for name in manager.sliceViewNames():
            manager.sliceWidget(name).sliceView().interactor().InvokeEvent("LeaveEvent")


class PointerWatch:
    """Calls `action` with the slice view under the mouse, once the event that moved it there has been dealt with."""

    def __init__(self, action: Callable[[Any], None]) -> None:
        self._action, self._timer = action, timer(0, self._report, once=True)
        self._crosshair: Any = None
        self._observer = 0

    def start(self) -> None:
        self.stop()
        self._crosshair = crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        self._observer = crosshair.AddObserver(crosshair.CursorPositionModifiedEvent, lambda *_: self._timer.start())

    def stop(self) -> None:
        self._timer.stop()
        if self._crosshair is not None:
            self._crosshair.RemoveObserver(self._observer)
            self._crosshair = None

    def _report(self) -> None:
        if (view := self._crosshair.GetCursorPositionXYZ([0.0, 0.0, 0.0])) is not None:
            self._action(view)
