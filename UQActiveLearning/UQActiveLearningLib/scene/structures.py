"""A correction's structures: taken from the target's segments at the start, and put into them at the end."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from UQActiveLearningLib.scene.correction_state import Structure
from uqseg.errors import InputError
from uqseg.export.colours import SELECTED
from uqseg.imaging.grid import Grid
from uqseg.walker.patch import Patch
from UQSegmentationLib.scene.frame import Frame
from UQSegmentationLib.scene.labelmaps import labelmap_of_patch, read_segment, write_segment

_MOST_STRUCTURES = 254  # a stroke is stored as one more than its structure, in a byte
_HUES = np.linspace(1 / 3, 0.9, 257)  # green to magenta: orange is the doubt's, and red is for clicks outside


class OverlapError(InputError):
    """Segments that are to be corrected together share voxels. `cause` names two of them."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Correct them one at a time, or give separate=True to let the smaller keep those.")
        self.cause = cause


def structures_of(target: Any, segment_ids: Sequence[str], new: Sequence[str]) -> tuple[Structure, ...]:
    """One alone is green. Several keep their segments' colours, as far as those differ."""
    for names in (segment_ids, new):
        if isinstance(names, str) or len(set(names)) < len(names) or not all(names):
            raise InputError(f"Name each structure once, in a list, not as {names!r}.")
    if (count := len(segment_ids) + len(new)) > _MOST_STRUCTURES:
        raise InputError(f"At most {_MOST_STRUCTURES} structures can be corrected together, not {count}.")
    structures = [*(_of_segment(target, segment_id) for segment_id in segment_ids), *map(Structure, new)]
    if len(structures) < 2:
        return (replace(structures[0], colour=SELECTED) if structures else Structure(),)
    taken = [structure.colour for structure in structures if structure.segment_id]
    for at, structure in enumerate(structures):
        if not structure.segment_id or structure.colour in taken[:at]:
            taken.append(_unlike(taken))
            structures[at] = replace(structure, colour=taken[-1])
    return tuple(structures)


def read_structures(target: Any, structures: Sequence[Structure], frame: Frame, grid: Grid, *, separate: bool) -> Patch:
    """As one map of their numbers. With `separate`, a voxel in several segments goes to the smallest."""
    parts = {
        number: read_segment(target, structure.segment_id, frame, grid).only(1, number)
        for number, structure in enumerate(structures, 1)
        if structure.segment_id
    }
    largest_first = sorted(parts, key=lambda number: -np.count_nonzero(parts[number].values))
    labels = Patch.layered([parts[number] for number in largest_first])
    for number, part in parts.items() if not separate else ():
        kept = labels.within(part.box)[part.values > 0]
        if len(taken := kept[kept != number]):
            names = f"“{structures[number - 1].name}” and “{structures[taken[0] - 1].name}”"
            shared = np.count_nonzero(taken == taken[0])
            raise OverlapError(f"{names} share {shared:,} of their voxels, and structures corrected together cannot.")
    return labels


def write_structures(
    target: Any, structures: Sequence[Structure], labels: Patch, frame: Frame, grid: Grid
) -> list[str]:
    """Each to its own segment, which is made if there is none. Gives their ids."""
    segmentation, segment_ids = target.GetSegmentation(), []
    for number, structure in enumerate(structures, 1):
        segment_id = structure.segment_id
        if not segment_id or segmentation.GetSegment(segment_id) is None:
            segment_id = segmentation.AddEmptySegment("", structure.name)
            if len(structures) > 1:
                segmentation.GetSegment(segment_id).SetColor(structure.colour)
        write_segment(target, segment_id, labelmap_of_patch(frame, grid, labels.only(number)), frame)
        segment_ids.append(segment_id)
    return segment_ids


def show_segments(target: Any, structures: Sequence[Structure], visible: bool) -> None:
    """Those of the target that were visible at the start."""
    for structure in structures if target is not None else ():
        if structure.was_visible and target.GetSegmentation().GetSegment(structure.segment_id) is not None:
            target.GetDisplayNode().SetSegmentVisibility(structure.segment_id, visible)


def _of_segment(target: Any, segment_id: str) -> Structure:
    if target is None or (segment := target.GetSegmentation().GetSegment(segment_id)) is None:
        raise InputError(f"The segmentation has no segment {segment_id!r}.")
    display = target.GetDisplayNode()
    is_visible = bool(display and display.GetSegmentVisibility(segment_id))
    return Structure(segment.GetName(), segment.GetColor(), segment_id, is_visible)


def _unlike(colours: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """The colour whose hue is farthest from theirs."""
    apart = np.abs(_HUES[:, None] - [colorsys.rgb_to_hsv(*colour)[0] for colour in colours])
    return colorsys.hsv_to_rgb(float(_HUES[np.minimum(apart, 1 - apart).min(1, initial=1).argmax()]), 0.75, 1.0)
