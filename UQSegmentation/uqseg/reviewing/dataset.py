"""A batch's reviewed cases, as a dataset to train nnU-Net on."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import uqseg
from uqseg.cohort.index import INDEX, Entry, read_index
from uqseg.errors import InputError
from uqseg.findings.result import Result
from uqseg.imaging.files import read_volume
from uqseg.imaging.fit import on_grid
from uqseg.imaging.nifti import write_nifti
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import resample
from uqseg.imaging.volume import Volume
from uqseg.progress import Progress, silent
from uqseg.reviewing.open_review import open_review
from uqseg.storage.single_file import check_writable, write_json

_ENDING = ".nii.gz"
_DESCRIPTION = "Outlines from UQSegmentation, each accepted, corrected or rejected by a reader. Axes are LPS."


@dataclass(frozen=True)
class TrainingSet:
    """What `write_dataset` wrote.

    Attributes:
        cases: Their names in the batch.
        left_out: Why each of the others was.

    Example:
        >>> uqseg.TrainingSet(["case1"], {}).left_out
        {}
    """

    cases: Sequence[str]
    left_out: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class _Example:
    """`channels` are by name, and `classes` has the name of each label."""

    channels: dict[str, Volume]
    labels: Volume
    classes: list[str]


def write_dataset(
    batch: str | os.PathLike[str], *, out: str | os.PathLike[str], progress: Progress = silent
) -> TrainingSet:
    """Write the fully reviewed cases of a batch as a raw nnU-Net dataset, as `uqseg dataset` does.

    Only lesions are labelled, since nobody has reviewed a model's other classes.

    Args:
        batch: Its folder. The scans must still be where it found them.
        out: A folder that is new or empty. It appears whole or not at all.

    Raises:
        InputError: If no case can be used, or `out` has something in it.

    Example:
        >>> cohort = uqseg.batch("my_model", cases="good_scans", pet_units="suv", out="to_train_on")
        >>> review = uqseg.open_review(f"to_train_on/{cohort.cases[0].folder}")
        >>> review.accept(*(lesion.id for lesion in review.lesions))
        >>> review.save()
        >>> len(uqseg.write_dataset("to_train_on", out="Dataset501_Mine").cases)
        1
    """
    top, target = Path(batch).expanduser().absolute(), Path(out).expanduser().absolute()
    if not (top / INDEX).is_file():
        raise InputError(f"{top} is not a batch's folder (it has no {INDEX}); give the --out of uqseg batch.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} is not empty, and nothing there is replaced; choose a new folder.")
    check_writable(target.parent)
    draft = target.with_name(f".uqseg-draft-{target.name}")
    shutil.rmtree(draft, ignore_errors=True)  # that of a run that was killed
    try:
        made = _write(top, draft, progress)
        if target.exists():
            target.rmdir()
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return made


def _write(top: Path, draft: Path, progress: Progress) -> TrainingSet:
    entries, cases, left_out = sorted(read_index(top), key=lambda entry: entry.case), [], {}
    kind: tuple[list[str], list[str]] | None = None
    for name in ("imagesTr", "labelsTr"):
        (draft / name).mkdir(parents=True)
    for number, entry in enumerate(entries):
        progress("Writing the cases", number / len(entries))
        try:
            example = _example_of(top, entry)
            if (kind := kind or (list(example.channels), example.classes)) != (list(example.channels), example.classes):
                raise InputError("It has other images or classes than the first case.")
        except InputError as error:
            left_out[entry.case] = str(error)
            continue
        name = Path(entry.folder).name
        for channel, volume in enumerate(example.channels.values()):
            write_nifti(volume, draft / "imagesTr" / f"{name}_{channel:04d}{_ENDING}")
        write_nifti(example.labels, draft / "labelsTr" / f"{name}{_ENDING}")
        cases.append(entry.case)
    if kind is None:
        first = next((f" {name}: {why}" for name, why in left_out.items()), "")
        raise InputError(f"No case of {top} can be used; decide every lesion of some, and save them.{first}")
    content = {
        "channel_names": {str(number): name for number, name in enumerate(kind[0])},
        "labels": {name: label for label, name in enumerate(["background", *kind[1]])},
        "numTraining": len(cases),
        "file_ending": _ENDING,
        "description": _DESCRIPTION,
        "converted_by": f"UQSegmentation {uqseg.__version__}",
    }
    write_json(draft / "dataset.json", content)
    return TrainingSet(cases, left_out)


def _example_of(top: Path, entry: Entry) -> _Example:
    if entry.message:
        raise InputError(entry.message)
    review = open_review(top / entry.folder)
    result, model = review.result, review.result.provenance.model
    if not result.is_fully_reviewed:
        raise InputError("It is not fully reviewed.")
    if result.totals and result.totals.partial:
        raise InputError("Part of it was not examined, so its labels would be incomplete.")
    if any(lesion.label is None for lesion in result.counted):
        raise InputError("A lesion that was added to it has no class.")
    upright = result.grid.without_shear() if result.grid.is_sheared else result.grid
    grid = AxisOrder.towards(upright, "LPS").turn(upright)
    labels = np.zeros(result.grid.shape, np.uint8)
    for lesion in result.counted:
        labels[*lesion.voxels.T] = 1 + model.lesion_labels.index(lesion.label)
    channels = {
        name: Volume(resample(image, grid, fill=float(image.array.min())), grid)
        for name, image in _channels_of(result, review.read_scan().images, entry).items()
    }
    return _Example(
        channels,
        Volume(on_grid(Volume(labels, result.grid), grid), grid),
        [model.labels[n] for n in model.lesion_labels],
    )


def _channels_of(result: Result, images: Mapping[str, Volume], entry: Entry) -> dict[str, Volume]:
    """The model's, in its order. A PET in SUV has a name of its own, so that it is never mixed with others."""
    roles, sources = result.provenance.model.channels or ("other",) * len(entry.sources.images), entry.sources
    files, channels = iter(sources.images), {}
    for number, role in enumerate(roles, 1):
        file = None if getattr(sources, role, None) else next(files, None)
        if role in images:
            channels["SUV" if role == "pet" and result.study.has_suv else role.upper()] = images[role]
        elif file is not None:
            channels[f"image {number}"] = read_volume(file)
        else:
            raise InputError("Its scan is no longer where the batch found it.")
    return channels
