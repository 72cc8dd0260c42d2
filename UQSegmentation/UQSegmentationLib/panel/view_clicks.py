"""The left mouse button in the slice views."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import qt
import slicer

from UQSegmentationLib.panel.widgets import timer
from UQSegmentationLib.scene import views

_EVENTS = ("LeftButtonPressEvent", "LeftButtonDoubleClickEvent", "MouseMoveEvent", "LeftButtonReleaseEvent")
_BEFORE_SLICERS_OWN = 2.0
_UNSTEADY_HAND_PX = 4


@dataclass(frozen=True)
class Gesture:
    """A click, with one point, or a drag. Its points are in RAS."""

    view: Any
    points: list[list[float]]


class ViewClicks:
    """While switched on, gives `action` each gesture once it has ended, and `on_drag` the one under way.

    With Shift, Ctrl or Alt held, the button does what it always does.
    """

    def __init__(
        self, action: Callable[[Gesture], None], on_drag: Callable[[Gesture], None] = lambda gesture: None
    ) -> None:
        self._action, self._on_drag = action, on_drag
        self._observers: dict[Any, dict[str, int]] = {}
        self._gesture: Gesture | None = None
        self._pixel = (0, 0)
        self._ended: list[Gesture] = []
        self._timer = timer(0, self._report, once=True)  # a message box must not open within the view's event

    @property
    def is_pressed(self) -> bool:
        return self._gesture is not None

    def switch(self, active: bool) -> None:
        """Call it again when views may have been added."""
        manager = slicer.app.layoutManager()
        for name in manager.sliceViewNames() if manager is not None else ():
            widget = manager.sliceWidget(name).sliceView()
            interactor = widget.interactor()
            if active:
                widget.setViewCursor(qt.Qt.CrossCursor)
                if interactor not in self._observers:
                    follow = functools.partial(self._follow, name)
                    self._observers[interactor] = {
                        event: interactor.AddObserver(event, follow, _BEFORE_SLICERS_OWN) for event in _EVENTS
                    }
            elif interactor in self._observers:
                widget.unsetViewCursor()
        if not active:
            for interactor, observers in self._observers.items():
                for observer in observers.values():
                    interactor.RemoveObserver(observer)
            self._observers, self._gesture = {}, None

    def _follow(self, name: str, interactor: Any, event: str) -> None:
        view, pixel, gesture = views.slice_view(name), interactor.GetEventPosition(), self._gesture
        if event == "MouseMoveEvent":
            if gesture is not None and gesture.view is view:
                self._move(gesture, pixel)
            return
        if event == "LeftButtonReleaseEvent":
            if gesture is None:
                return
            self._gesture = None
            self._ended.append(gesture)
            self._timer.start()
        elif interactor.GetShiftKey() or interactor.GetControlKey() or interactor.GetAltKey():
            return
        elif event == "LeftButtonPressEvent":  # and a double click's second half is dropped: it would maximise the view
            self._gesture, self._pixel = Gesture(view, views.points_along(view, pixel, pixel)), pixel
        interactor.GetCommand(self._observers[interactor][event]).AbortFlagOn()

    def _move(self, gesture: Gesture, pixel: tuple[int, int]) -> None:
        if len(gesture.points) > 1 or math.dist(pixel, self._pixel) > _UNSTEADY_HAND_PX:
            gesture.points.extend(views.points_along(gesture.view, self._pixel, pixel))
            self._pixel = pixel
            self._on_drag(gesture)

    def _report(self) -> None:
        while self._ended:
            self._action(self._ended.pop(0))
