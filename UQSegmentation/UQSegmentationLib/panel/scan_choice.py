"""Choose the loaded CT and PET for the user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import slicer

from UQSegmentationLib.scene import scans


class ScanChoice:
    """It fills only empty selectors, and only when volumes have come, so a choice of none stands."""

    def __init__(self, ct_selector: Any, pet_selector: Any) -> None:
        self._selectors = {"ct": ct_selector, "pet": pet_selector}
        self._seen: set[tuple[Any, str | None]] = set()

    def offer(self, channels: Sequence[str] = ()) -> None:
        if slicer.mrmlScene.IsBatchProcessing():  # asking for its hierarchy now would make a second one
            return
        before, self._seen = self._seen, {(node, scans.role_of(node, channels)) for node in scans.loaded_volumes()}
        if any(role for _, role in self._seen - before):
            chosen = {role: selector.currentNode() for role, selector in self._selectors.items()}
            for role, node in scans.evident_scans(chosen, channels).items():
                if node is not chosen[role]:
                    self._selectors[role].setCurrentNode(node)
