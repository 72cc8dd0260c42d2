"""Outlines that already exist, or a threshold, go in; and the same result as a model's comes out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Unpack

from uqseg.errors import InputError
from uqseg.export.savable import SavableResult
from uqseg.imaging.files import Source
from uqseg.imaging.segmentation_files import SegmentationSource
from uqseg.options import OptionKeywords, Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.finder import run_case
from uqseg.pipeline.measurer import Measurer
from uqseg.pipeline.organs import OrganSource
from uqseg.progress import Progress, silent


def measure(
    *,
    ct: Source | None = None,
    pet: Source | None = None,
    lesions: SegmentationSource | Sequence[SegmentationSource] | None = None,
    probability: Source | Sequence[Source] | None = None,
    threshold: str | None = None,
    lesion_labels: Sequence[int | str] | None = None,
    organs: OrganSource | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionKeywords],
) -> SavableResult:
    """Measure lesions without running a model, as `uqseg measure` does. Give one of its three sources of outlines.

    Args:
        ct: As for `segment`. So are `pet`, `organs`, `out` and `progress`.
        lesions: A mask: NIfTI, NRRD, `.seg.nrrd`, DICOM SEG or a `Volume`. A list of them are members.
        probability: A map from 0 to 1, or nnU-Net's `.npz`. A list of them are members.
        threshold: "suv4", "suv2.5" or "41%".
        lesion_labels: The segments or classes that are lesions, by number or name. By default all but organs.
        **options: The fields of `Options` that are not about a network.

    Raises:
        InputError: If the outlines do not fit the scan, or a scan or an option cannot be used.

    Example:
        >>> found = uqseg.measure(pet="pet.nii.gz", pet_units="suv", threshold="suv4")
        >>> again = uqseg.measure(pet="pet.nii.gz", pet_units="suv", lesions=found.lesion_ids)
        >>> again.totals.volume_ml == found.totals.volume_ml, again.lesions[0].trust.level
        (True, <Level.UNSCORED: 'unscored'>)
    """
    chosen = Options(**options)
    if not isinstance(lesion_labels, list | tuple | None):
        raise InputError(f"lesion_labels must be a list, not {lesion_labels!r}.")
    case = Case(
        "",
        ct=ct,
        pet=pet,
        lesions=_listed(lesions),
        probability=_listed(probability),
        threshold=threshold,
        organs=organs,
    )
    return run_case(lambda: Measurer(chosen, lesion_labels=lesion_labels), case, out, progress)


def _listed(sources: Any) -> tuple[Any, ...]:
    return () if sources is None else tuple(sources) if isinstance(sources, list | tuple) else (sources,)
