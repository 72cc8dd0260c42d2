"""Small things that every part of both panels needs."""

from __future__ import annotations

import contextlib
import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import qt
import slicer

from uqseg.errors import CancelledError, explain
from UQSegmentationLib.scene.state import remove_nodes, segmentations

_SETTINGS = "UQSegmentation/"
_LOW_WINDOW_PX = 900


def load_ui(path: str) -> tuple[Any, Any]:
    widget = slicer.util.loadUI(path)
    return widget, slicer.util.childWidgetVariables(widget)


def on(source: Any, signal: str, action: Callable[..., Any]) -> None:
    """Connect, and tell the user of a failure: PythonQt would swallow it, as it does a misspelled signal."""

    def slot(*values: Any) -> None:
        with telling_failures():
            action(*values)

    if not source.connect(signal, (lambda: slot()) if signal.endswith("()") else (lambda value: slot(value))):
        raise RuntimeError(f"There is no signal {signal}.")


@contextlib.contextmanager
def telling_failures() -> Iterator[None]:
    try:
        yield
    except CancelledError:
        pass
    except Exception as error:
        known = explain(error)
        if known is None:
            slicer.util.errorDisplay(as_text(f"Something went wrong: {error}"))
            raise
        slicer.util.warningDisplay(as_text(str(known)))


def drawn_once(action: Callable[..., Any]) -> Callable[..., Any]:
    """Slicer would draw the views again after each of the action's slower steps."""

    def paused(*values: Any) -> None:
        with slicer.util.RenderBlocker():
            action(*values)

    return paused


def as_text(message: str) -> str:
    """For a message box, which would take a name with angle brackets for markup."""
    return f'<p style="white-space: pre-wrap">{html.escape(message, quote=False)}</p>'


@contextlib.contextmanager
def quietly(widget: Any) -> Iterator[Any]:
    """Change a widget without its signals."""
    was_blocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(was_blocked)


def fill_combo(combo: Any, titles: Mapping[str, str], chosen: str | None = None) -> None:
    """`titles` are by the value that `currentData` will give."""
    with quietly(combo):
        combo.clear()
        for value, title in titles.items():
            combo.addItem(title, value)
        combo.setCurrentIndex(next((at for at, value in enumerate(titles) if value == chosen), 0))


def bind_selector(selector: Any, on_change: Callable[[], None]) -> None:
    """To the scene. When its node is deleted it shows none: left alone, it would slip to another patient's."""
    selector.setMRMLScene(slicer.mrmlScene)
    on(selector, "currentNodeChanged(vtkMRMLNode*)", lambda _: on_change())
    on(
        selector,
        "nodeAboutToBeRemoved(vtkMRMLNode*)",
        lambda node: selector.setCurrentNode(None) if node is selector.currentNode() else None,
    )


def setting(name: str) -> str:
    return str(qt.QSettings().value(_SETTINGS + name, "") or "")


def remember(name: str, value: str) -> None:
    qt.QSettings().setValue(_SETTINGS + name, value)


def say(label: Any, text: str) -> None:
    """A label with nothing to say takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


def choose_folder(title: str) -> str:
    return qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)


def timer(interval_ms: int, action: Callable[[], Any], *, once: bool = False) -> Any:
    made = qt.QTimer()
    made.setInterval(interval_ms)
    made.setSingleShot(once)
    on(made, "timeout()", action)
    return made


class Keys:
    """Keys that press the one of their buttons that is on show. A key that is held down acts once."""

    def __init__(self, panel: Any, buttons: Mapping[str, Sequence[Any]]) -> None:
        self._shortcuts = []
        for key, choices in buttons.items():
            shortcut = qt.QShortcut(slicer.util.mainWindow() or panel)
            shortcut.setKey(qt.QKeySequence(key))
            shortcut.setAutoRepeat(False)
            on(shortcut, "activated()", lambda choices=choices: _click_visible(choices))
            self._shortcuts.append(shortcut)
        self.switch(False)

    def switch(self, active: bool) -> None:
        for shortcut in self._shortcuts:
            shortcut.setEnabled(active)


def _click_visible(buttons: Sequence[Any]) -> None:
    if shown := [button for button in buttons if button.visible]:
        shown[0].click()


class SceneWatch:
    """Calls `action` once the scene has settled after nodes came or went, and `on_close` as it starts to close."""

    def __init__(self, action: Callable[[], None], on_close: Callable[[], None] = lambda: None) -> None:
        scene, self._timer = slicer.mrmlScene, timer(0, action, once=True)
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._observers = [scene.AddObserver(event, lambda caller, event: self._timer.start()) for event in events]
        self._observers.append(scene.AddObserver(scene.StartCloseEvent, lambda *_: on_close()))
        # Left to the closing scene, two segmentations outlive its hierarchy, and Slicer logs errors. So they go first.
        self._observers.append(scene.AddObserver(scene.StartCloseEvent, lambda *_: remove_nodes(*segmentations()), -1))

    def stop(self) -> None:
        self._timer.stop()
        while self._observers:
            slicer.mrmlScene.RemoveObserver(self._observers.pop())


class Room:
    """In a low window, the Data Probe takes a third of the panel's height; it is folded while the panel needs that."""

    def __init__(self) -> None:
        self._folded: Any = None

    def make(self) -> None:
        window = slicer.util.mainWindow()
        if window is not None and window.height < _LOW_WINDOW_PX:
            for probe in slicer.util.findChildren(window, name="DataProbeCollapsibleWidget"):
                if not probe.collapsed:
                    probe.collapsed, self._folded = True, probe

    def give_back(self) -> None:
        if self._folded is not None:
            self._folded.collapsed, self._folded = False, None
