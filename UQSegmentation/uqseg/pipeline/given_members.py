"""Probability maps, or several masks, as the members of a prediction."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqseg.errors import InputError
from uqseg.findings.result import Result
from uqseg.imaging.files import Source
from uqseg.imaging.fit import check_fit, check_within
from uqseg.imaging.scan import Scan
from uqseg.lesions.masks import Mask
from uqseg.model.classes import Classes
from uqseg.model.nnunet.dataset import Dataset
from uqseg.model.settings import list_labels
from uqseg.options import Options
from uqseg.pipeline.pooled import with_pooled_findings
from uqseg.pipeline.probabilities import Probabilities
from uqseg.progress import Progress
from uqseg.uncertainty.opinions import Opinions

_TIE = 1e-4  # what half of the masks have is kept


def of_masks(empty: Result, scan: Scan, masks: Sequence[Mask], options: Options, progress: Progress) -> Result:
    dataset = Dataset.of_labels(["lesion"])
    opinions = Opinions(classes := Classes.of(dataset, (1,)), scan.grid)
    for mask in masks:
        probabilities = np.zeros((2, *scan.grid.shape), np.float32)
        probabilities[0] = 1 - _TIE
        probabilities[:, *mask.lesions.indices.T] = [[0], [1]]
        opinions.add(probabilities)
    return with_pooled_findings(
        empty, scan, opinions.prediction(), classes, dataset.label_names, options, progress, were_drawn=True
    )


class GivenMaps:
    """The first is read at once, for its `grid`, and each of the others only when it is added."""

    def __init__(self, sources: Sequence[Source], scan: Scan, lesion_labels: Sequence[int | str] | None) -> None:
        maps = (Probabilities.read(source, list(scan.images.values())) for source in sources)
        first = next(maps)
        check_fit(first.grid, scan.grids, first.name)
        self.grid, self._dataset, self._maps = first.grid, first.dataset, itertools.chain([first], maps)
        self._classes = Classes.of(first.dataset, _lesion_labels(first, lesion_labels))

    def findings(self, empty: Result, scan: Scan, options: Options, progress: Progress) -> Result:
        dataset, classes = self._dataset, self._classes
        opinions = Opinions(classes, scan.grid)
        for each in self._maps:
            progress("Reading the maps", 0)
            check_fit(each.grid, scan.grids, each.name)
            if each.dataset.head_labels != dataset.head_labels:
                raise InputError(f"{each.name} has other classes than the first map; give maps of one task.")
            for label, head in zip(dataset.head_labels[::-1], each.heads[::-1], strict=False):
                if label in classes.lesion_labels:
                    check_within(head.grid.to_lps(np.argwhere(head.array > 0.5)), scan.grid, each.name)
            opinions.add(each.on(scan.grid))
        model = replace(
            empty.provenance.model, labels=dataset.label_names, lesion_labels=tuple(sorted(classes.lesion_labels))
        )
        empty = replace(empty, provenance=replace(empty.provenance, model=model))
        return with_pooled_findings(empty, scan, opinions.prediction(), classes, dataset.label_names, options, progress)


def _lesion_labels(maps: Probabilities, wished: Sequence[int | str] | None) -> tuple[int, ...]:
    known = {str(word).casefold(): label for label, name in maps.dataset.label_names.items() for word in (label, name)}
    labels = (
        maps.dataset.evident_lesion_labels()
        if wished is None
        else tuple(known.get(str(each).casefold(), 0) for each in wished)
    )
    if not labels or not all(labels):
        raise InputError(
            f"{maps.name} has the classes {list_labels(maps.dataset)}; say which are lesions with --lesion-labels."
        )
    return labels
