"""Saved results against labels or against their own reviews, with no run of the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uqseg.calibration.labelled_case import LabelledCase, compare_with_truth, overlap_quality
from uqseg.errors import InputError
from uqseg.export.read_folder import read_folder, result_folders
from uqseg.findings.kinds import Origin
from uqseg.findings.lesion import Measurements
from uqseg.findings.result import Result
from uqseg.imaging.fit import check_fit
from uqseg.imaging.segmentation_files import read_segmentation, stem_of
from uqseg.lesions.masks import Mask
from uqseg.lesions.regions import Regions
from uqseg.plain import Row
from uqseg.progress import Progress


@dataclass(frozen=True, eq=False)
class Scored:
    """`record` is of the result as it was computed. `reviewed` is its overlap with the labels after any review."""

    record: LabelledCase
    reviewed: Row | None


def scored_results(
    top: Path,
    labels: Path | None,
    lesion_labels: Sequence[int | str] | None,
    patients: Mapping[str, str] | None,
    progress: Progress,
) -> Iterator[Scored]:
    """A case goes by its folder's name. Without labels, only those count that are fully reviewed."""
    folders = result_folders(top)
    if labels is not None and not labels.is_dir():
        raise InputError(f"There is no folder {labels}; check the path.")
    files = {stem_of(file): file for file in labels.iterdir()} if labels else {}
    for number, folder in enumerate(folders):
        progress("Evaluating", number / len(folders))
        review, name = read_folder(folder).review, folder.absolute().name
        computed, reviewed = review.computed, review.result
        if computed.withheld or not (labels or reviewed.is_fully_reviewed):
            continue
        for known, what in (
            (files, labels and f"{labels} has no labels"),
            (patients, patients and "The table names no patient"),
        ):
            if what and name not in (known or {}):
                raise InputError(f"{what} for {name}; add it, or take that result out.")
        if labels is None:
            truth, measured = _counted(reviewed), [lesion.measurements for lesion in reviewed.counted]
        else:
            truth = _true_lesions(files[name], computed, lesion_labels)
            measured = [
                Measurements(ml, *(at * (-1, -1, 1)).tolist())
                for ml, at in zip(truth.volumes_ml.tolist(), truth.centroids_lps, strict=True)
            ]
        record = compare_with_truth(name, patients[name] if patients else name, computed, truth, measured)
        yield Scored(record, overlap_quality(_counted(reviewed), truth) if labels and reviewed.readers else None)


def _counted(result: Result) -> Regions:
    return Regions.listed(result.grid, [lesion.voxels for lesion in result.counted])


def _true_lesions(file: Path, result: Result, wished: Sequence[int | str] | None) -> Regions:
    """A network's labels are numbered as its own are."""
    model, given = result.provenance.model, read_segmentation(file, [result.grid])
    for layer in given.layers:
        check_fit(layer.volume.grid, {"result": result.grid}, file.name)
    own = model.lesion_labels if model.origin not in (Origin.MASK, Origin.THRESHOLD) else None
    return Mask.of(given, result.grid, wished or own, file.name).lesions
