"""Adding a lesion that the model missed, by one click in a slice view."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from uqseg.findings.kinds import Decision
from UQSegmentationLib.panel.runner import Runner
from UQSegmentationLib.panel.view_clicks import Gesture, ViewClicks
from UQSegmentationLib.panel.widgets import on
from UQSegmentationLib.scene import spotlight
from UQSegmentationLib.scene.review import SceneReview

_INVITATION = "Click in the middle of the missed lesion."


class ClickPart:
    """A button takes the mouse for one click. `select` is given the id of the lesion that is then at that place."""

    def __init__(self, ui: Any, runner: Runner, select: Callable[[int], None]) -> None:
        self._ui, self._runner, self._select = ui, runner, select
        self._review: SceneReview | None = None
        self._is_armed, self._clicks = False, ViewClicks(self._clicked)
        self._buttons = (ui.clickButton, ui.clickMissedButton)
        for button in self._buttons:
            on(button, "clicked()", lambda: self.arm(not self._is_armed))
        on(ui.tabs, "currentChanged(int)", lambda _: self.arm(False))

    def take(self, review: SceneReview | None) -> None:
        self._review = review
        self.arm(False)

    def arm(self, is_armed: bool) -> None:
        if is_armed:
            self._runner.say(_INVITATION)
        elif self._ui.statusLabel.text == _INVITATION:
            self._runner.say("")
        self._is_armed = is_armed
        self.refresh()

    def refresh(self) -> None:
        has_lesions = self._review is not None and self._review.segmentation is not None
        self._is_armed &= has_lesions and not self._runner.busy
        self._clicks.switch(self._is_armed)
        for button in self._buttons:
            button.setVisible(has_lesions)
            button.setEnabled(not self._runner.busy)
            button.setChecked(self._is_armed)

    def _clicked(self, gesture: Gesture) -> None:
        if (review := self._review) is None or not self._is_armed:
            return
        voxels = review.frame.voxels_at(review.grid, gesture.points[:1])
        if not len(voxels) or gesture.view not in spotlight.showing_views(review):
            self._runner.say("That click was not on this result's scan, so nothing was added.")
            return
        self.arm(False)
        if (lesion := review.lesion_at(voxels[0])) is None:
            self._runner.run(review.start_click(voxels[0]), lambda number: self._added(review, number))
            return
        self._select(lesion.id)
        rejected = ", which was rejected" * (lesion.decision is Decision.REJECTED)
        self._runner.say(f"That is lesion {lesion.id}{rejected}, so nothing was added.")

    def _added(self, review: SceneReview, number: int) -> None:
        if review is self._review:
            self._select(number)
            self._runner.say(f"Lesion {number} was added. Check its outline; U takes it back.")
