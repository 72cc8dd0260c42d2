"""The lesions in a segmentation that someone else made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.errors import InputError
from uqseg.imaging.anatomy import names_a_lesion, names_an_organ
from uqseg.imaging.fit import check_within
from uqseg.imaging.grid import Grid
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.lesions.neighbourhood import Neighbourhood
from uqseg.lesions.regions import Regions, pieces_of

_MOST_NAMED = 8


@dataclass(frozen=True, eq=False)
class Mask:
    """Each segment that is of lesions, split into its connected parts. `context` has the other segments."""

    lesions: Regions
    class_names: list[str | None]
    context: Segmentation
    notes: list[str]

    @classmethod
    def of(cls, given: Segmentation, grid: Grid, wished: Sequence[int | str] | None, what: str) -> Mask:
        """`wished` are the lesions' labels or names. A voxel of two segments goes to the smaller."""
        chosen, notes = _chosen(given, wished, what), []
        segments = [(name, _parts(layer, box, label, grid, what)) for layer, label, name, box in _boxed(given, chosen)]
        segments.sort(key=lambda segment: len(segment[1].indices))
        is_taken, parts, names = np.zeros(grid.shape, bool), [], []
        for name, regions in segments:
            for voxels in regions:
                if len(free := voxels[~is_taken[*voxels.T]]):
                    parts.append(free)
                    names.append(name)
                    is_taken[*free.T] = True
        lesions = Regions.listed(grid, parts)
        if len(lesions.indices) < sum(len(regions.indices) for _, regions in segments):
            notes.append("Some segments overlap. Such voxels count once, for the smaller segment.")
        others = [
            Layer(layer.volume, {label: name for label, name in layer.names.items() if label not in own})
            for layer, own in zip(given.layers, chosen, strict=True)
        ]
        if left_out := [name or str(label) for layer in others for label, name in layer.names.items()]:
            notes.append(f"These segments were not taken as lesions: {_listed(left_out)}.")
        if len(taken := [name for name in dict.fromkeys(names) if name]) > 1 and not all(map(names_a_lesion, taken)):
            notes.append(f"These segments were all taken as lesions: {_listed(taken)}.")
        order = lesions.usual_order()
        return cls(lesions.select(order), [names[at] for at in order], Segmentation(tuple(others)), notes)


def _chosen(given: Segmentation, wished: Sequence[int | str] | None, what: str) -> list[set[int]]:
    """For each layer, the labels of lesions. Unasked, that is all but organs."""
    if wished is None:
        for layer in given.layers:
            _check_none_holds_another(layer, what)
        return [
            {label for label, name in layer.names.items() if not names_an_organ(name or "")} for layer in given.layers
        ]
    words = {str(each).casefold() for each in wished}
    known = {str(word).casefold() for layer in given.layers for pair in layer.names.items() for word in pair}
    if unknown := [word for word in words - known if not word.isdigit()]:  # a label may be absent from one scan
        present = [name or str(label) for layer in given.layers for label, name in layer.names.items()]
        raise InputError(f"{what} has no segment {min(unknown)!r}; it has {_listed(present) or 'none'}.")
    return [
        {label for label, name in layer.names.items() if {str(label), (name or "").casefold()} & words}
        for layer in given.layers
    ]


def _check_none_holds_another(layer: Layer, what: str) -> None:
    """An organ with its tumours looks so, and would otherwise count as one huge lesion."""
    nameless, array = [label for label, name in layer.names.items() if not name], layer.volume.array
    if len(nameless) < 2:
        return
    boxes, sizes = ndimage.find_objects(array), np.bincount(array[array > 0])
    for label in nameless:
        box = boxes[label - 1]
        voxels = np.argwhere(array[box] == label) + [side.start for side in box]
        around = Neighbourhood.of(voxels, layer.volume.grid, 0)
        counts = np.bincount(array[around.box][around.shell], minlength=2)
        other = int(counts[1:].argmax()) + 1
        if (
            other != label
            and 3 * counts[other] > counts.sum()
            and sizes[other] > sizes[label] / 4
            and _is_within(box, boxes[other - 1])
        ):
            raise InputError(
                f"{what} has label {label} inside label {other}, as a tumour lies in its organ; say which labels are "
                f"lesions, as in --lesion-labels {label}."
            )


def _is_within(box: tuple[slice, ...], other: tuple[slice, ...]) -> bool:
    """Its middle is enough, as a tumour may bulge."""
    return all(
        outer.start < (inner.start + inner.stop) / 2 < outer.stop for inner, outer in zip(box, other, strict=True)
    )


def _boxed(given: Segmentation, chosen: Sequence[set[int]]) -> list[tuple[Layer, int, str | None, tuple[slice, ...]]]:
    found = []
    for layer, labels in zip(given.layers, chosen, strict=True):
        boxes = dict(enumerate(ndimage.find_objects(layer.volume.array), 1))
        is_alone = len(given.layers) == 1 and len(layer.names) == 1
        for label in sorted(labels):
            if box := boxes.get(label):
                found.append((layer, label, layer.names[label] or (None if is_alone else f"label {label}"), box))
    return found


def _parts(layer: Layer, box: tuple[slice, ...], label: int, grid: Grid, what: str) -> Regions:
    own = layer.volume.grid.cropped(box)
    regions = Regions.listed(own, pieces_of(layer.volume.array[box] == label, own))
    check_within(own.to_lps(regions.indices), grid, what)
    return regions.on_grid(grid)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
