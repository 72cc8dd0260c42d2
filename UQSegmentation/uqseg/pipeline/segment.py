"""The main job: a scan goes in, and lesions with their uncertainty come out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from uqseg.export.savable import SavableResult
from uqseg.export.write_folder import ResultFolder
from uqseg.imaging.files import Source, paths_of
from uqseg.options import OptionKeywords, Options
from uqseg.pipeline.inputs import check_images, gather_scan
from uqseg.pipeline.segmenter import ModelSource, Segmenter
from uqseg.progress import Progress, silent


def segment(
    model: ModelSource,
    *,
    ct: Source | None = None,
    pet: Source | None = None,
    images: Sequence[Source] = (),
    out: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionKeywords],
) -> SavableResult:
    """Find one scan's lesions and say how far to trust each, as `uqseg segment` does.

    Args:
        model: A folder, a zip, "starter", or what `load_model` returned.
        ct: In HU: a file, a DICOM folder, a `Dicom` or a `Volume`. So is `pet`, on any grid that overlaps it.
        images: The model's other channels, in its order.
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
    folder = None if out is None else ResultFolder(Path(out))
    if folder is not None:
        folder.check(paths_of(ct, pet, *images))
    segmenter = Segmenter(model, chosen, progress)
    progress("Reading the scan", 0)
    scan = gather_scan(segmenter.model, ct=ct, pet=pet, images=images, pet_units=chosen.pet_units)
    result = segmenter.run(scan, progress)
    if folder is None:
        return SavableResult.of(result, result)
    progress("Saving", 0)
    saved = folder.save_result(result)
    return SavableResult.of(saved.review.result, saved.review, saved.dicom_note)
