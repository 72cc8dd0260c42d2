"""The main job: a scan goes in, and lesions with their uncertainty come out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Unpack

from uqseg.errors import InputError
from uqseg.export.savable import SavableResult
from uqseg.imaging.files import Source
from uqseg.model.load import ModelSource
from uqseg.options import OptionKeywords, Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.ensemble import Ensemble
from uqseg.pipeline.finder import run_case
from uqseg.pipeline.inputs import check_images
from uqseg.pipeline.organs import OrganSource
from uqseg.pipeline.segmenter import Segmenter
from uqseg.progress import Progress, silent


def segment(
    model: ModelSource | Sequence[ModelSource],
    *,
    ct: Source | None = None,
    pet: Source | None = None,
    images: Sequence[Source] = (),
    organs: OrganSource | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionKeywords],
) -> SavableResult:
    """Find one scan's lesions and say how far to trust each, as `uqseg segment` does.

    Args:
        model: A folder, a zip, "starter", or what `load_model` returned. A list of them is an ensemble.
        ct: In HU: a file, a DICOM folder, a `Dicom` or a `Volume`. So is `pet`, on any grid that overlaps it.
        images: The model's other channels, in its order.
        organs: Gives each lesion its site: a label map, a folder of masks, a `.seg.nrrd`, a DICOM SEG, or a model.
        out: A folder to save the files in. A review that is there carries over, and shows in what is returned.
        progress: Called with the present step and how much of it is done, 0 to 1. Raise `CancelledError` to stop.
        **options: The fields of `Options`.

    Returns:
        For a scan that fails the check, a result that is `flagged`, and has no lesions unless `keep_flagged`.

    Raises:
        InputError: If a scan, the model or an option cannot be used, or a file of the user's would be replaced.

    Example:
        >>> result = uqseg.segment("my_model", ct="ct.nii.gz", pet="pet.nii.gz", pet_units="suv")
        >>> doubtful = [lesion.id for lesion in result.lesions if lesion.trust.level is uqseg.Level.DOUBTFUL]
    """
    chosen = Options(**options)
    check_images(images)
    case = Case("", tuple(images), ct, pet, organs=organs)
    return run_case(lambda: finder_of(model, chosen, progress), case, out, progress)


def finder_of(
    model: ModelSource | Sequence[ModelSource],
    options: Options,
    progress: Progress = silent,
    organs: OrganSource | None = None,
) -> Segmenter | Ensemble:
    models: list = list(model) if isinstance(model, list | tuple) else [model]
    if not models:
        raise InputError("The list of models is empty; give one or more.")
    return (
        Ensemble(models, options, progress, organs)
        if len(models) > 1
        else Segmenter(models[0], options, progress, organs)
    )
