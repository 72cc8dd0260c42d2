"""Commissioning: learn a site's good scans and, from labels or reviews, how far to trust the model's lesions."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from uqseg.calibration.labelled_case import true_lesions
from uqseg.calibration.lesson import Lesson
from uqseg.calibration.report import FitReport
from uqseg.calibration.reviewed_lessons import lessons_in, noted_lessons, of_one_kind
from uqseg.calibration.reviewed_scans import read_reviewed, reviewed_files
from uqseg.errors import InputError
from uqseg.findings.kinds import Outcome
from uqseg.imaging.scan import Scan
from uqseg.model.load import ModelSource
from uqseg.model.model import Fold, Model
from uqseg.model.settings import user_reference_path
from uqseg.ood.baseline import GoodScan, fit_baseline
from uqseg.ood.measure import get_measure
from uqseg.ood.measures import DEFAULT_MEASURE, MEASURE_NAMES
from uqseg.ood.patients import patient_numbers, thumbnail
from uqseg.ood.reference import NO_REFERENCE, Reference, find_reference, identity_of, is_reference
from uqseg.ood.training_record import check_spacing
from uqseg.ood.voxels import class_sums
from uqseg.options import OptionKeywords, Options
from uqseg.pipeline.cases import Case, find_cases, read_patients
from uqseg.pipeline.segmenter import Segmenter
from uqseg.plain import from_plain, to_plain
from uqseg.progress import Progress, silent, within
from uqseg.storage.single_file import check_replaceable
from uqseg.uncertainty.default_ranking import Conditions
from uqseg.uncertainty.method import get_method
from uqseg.uncertainty.ranking import Ranking

FEWEST_PATIENTS = 5
_LEARNING = "Learning the scans"
Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Commissioning:
    """What `commission` learnt.

    Attributes:
        reference: What is saved. It holds statistics, and no image.
        same_patient: The groups of cases that were counted as one patient. They are not saved.

    Example:
        >>> uqseg.commission("my_model", scans="good_scans").reference.scans
        6
    """

    reference: Reference
    same_patient: list[list[str]]

    def describe(self) -> str:
        """What it rests on and what was fitted, in a few lines."""
        reference, lines = self.reference, ["Scans are not compared with it, since it has learnt no good scans."]
        if reference.baselines:
            patients = len(next(iter(reference.baselines.values())).scores)
            lines = [
                f"The reference rests on {reference.scans} scans of {patients} patients. With so few, up to 1 in "
                f"{patients + 1} good scans may be flagged.",
                *(f"Counted as one patient: {', '.join(names)}." for names in self.same_patient),
            ]
        if reference.ranking and reference.learnt_from:
            report, fit = (
                from_plain(FitReport, reference.ranking["report"]),
                from_plain(Ranking, reference.ranking["fit"]),
            )
            lines += report.lines(fit)
        return "\n".join(lines)


def commission(
    model: ModelSource,
    *,
    scans: Folder | None = None,
    reviewed: bool = False,
    reviews: Folder | bool = False,
    labels: Folder | None = None,
    patients: Folder | None = None,
    out: Folder | None = None,
    save_default: bool = False,
    measure: str = DEFAULT_MEASURE,
    sensitivity: float | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionKeywords],
) -> Commissioning:
    """Learn from a site's good scans what a model can be trusted on, as `uqseg commission` does.

    Args:
        model: As for `segment`. So are `progress` and the options.
        scans: A folder of files named `CASE_0000.nii.gz`, from 5 patients at the least.
        reviewed: In place of `scans`, take those whose saved review needed little change, and that are still there.
        reviews: In place of `scans`, a reviewed batch's folder, or True for all reviews saved on this computer. Their
            decisions fit the ranking and intervals of the `reference` that the model has, and the network is not run.
        labels: A folder of true labels named `CASE.nii.gz`, to fit the lesions' ranking and intervals too.
        patients: A table with the columns case and patient.
        out: The reference file to write.
        save_default: Whether these weights are to use it whenever no reference is named.
        measure: The OOD measure.
        sensitivity: The share of false lesions to call doubtful. By default, where Youden's J is highest.

    Raises:
        InputError: If there are too few patients, a scan cannot be used, or `out` is a file but no reference.

    Example:
        >>> _ = uqseg.commission("my_model", scans="good_scans", out="site.json")
        >>> uqseg.segment("my_model", ct="ct.nii.gz", pet="pet.nii.gz", reference="site.json").check.reference_patients
        6
    """
    if measure not in MEASURE_NAMES:
        raise InputError(f"There is no measure {measure!r}; choose from {', '.join(MEASURE_NAMES)}.")
    if sensitivity is not None and not (0 < sensitivity <= 1 and (labels or reviews)):
        raise InputError(f"A sensitivity needs --labels or --reviews, and must lie between 0 and 1, not {sensitivity}.")
    paths = [] if out is None else [Path(out).expanduser()]
    for path in paths:
        check_replaceable(path, "reference", is_reference)
    if (
        [scans is not None, reviewed, bool(reviews)].count(True) != 1
        or (labels and not scans)
        or (patients and reviewed)
    ):
        raise InputError("Give either --scans, with any --labels and --patients, or --reviewed, or --reviews.")
    cases = [] if scans is None else find_cases(scans, labels, patients)
    if cases:
        _require_enough(len(cases), len(cases))
    chosen = Options(**options)
    segmenter = Segmenter(model, replace(chosen, reference=NO_REFERENCE), progress)
    if reviews:
        lessons = _lessons_of_reviews(segmenter.model, reviews, patients, progress)
        made = Commissioning(_with_lessons(segmenter.model, lessons, chosen, sensitivity, save_default), [])
    else:
        good_scans = _reviewed_scans(segmenter, progress) if reviewed else _listed_scans(segmenter, cases, progress)
        reference, numbers, cases = _reference_of(segmenter, good_scans, measure, progress)
        if labels is not None:
            reference = replace(reference, ranking=_ranking_of(segmenter, cases, numbers, sensitivity, progress))
        elif save_default:
            reference = replace(reference, ranking=_default_ranking(segmenter.model))
        groups = [[case.name for case, n in zip(cases, numbers, strict=True) if n == one] for one in np.unique(numbers)]
        made = Commissioning(reference, [names for names in groups if len(names) > 1 and not patients])
    if save_default:
        paths.append(user_reference_path(segmenter.model.folder, segmenter.model.sha256.values()))
    for path in paths:
        made.reference.save(path)
    return made


def _default_ranking(model: Model) -> dict[str, Any] | None:
    """What labels or reviews have taught outlasts a new set of good scans."""
    try:
        present = find_reference(model, None)
    except InputError:  # commissioning is the remedy for a default that no longer fits
        return None
    return present.ranking if present else None


def _lessons_of_reviews(
    model: Model, reviews: Folder | bool, patients: Folder | None, progress: Progress
) -> list[Lesson]:
    weights = model.sha256.values()
    if isinstance(reviews, bool):
        lessons = list(noted_lessons(weights))
    else:
        lessons = lessons_in(Path(reviews).expanduser(), read_patients(patients) if patients else None, progress)
    lessons = of_one_kind(lessons, weights, model.classes.lesion_labels)
    _require_enough(len(lessons), len({lesson.patient for lesson in lessons}))
    return lessons


def _with_lessons(
    model: Model, lessons: list[Lesson], options: Options, sensitivity: float | None, is_default: bool
) -> Reference:
    """The model's present reference, or else an empty one, with the ranking that the lessons teach."""
    from uqseg.calibration.fit_ranking import fit_ranking  # scikit-learn is slow to load

    conditions = lessons[0].conditions
    model = model.with_folds([fold for fold, digest in model.sha256.items() if digest in conditions.weights])
    base = find_reference(model, options.reference) or Reference(identity_of(model), 0, DEFAULT_MEASURE, {})
    if is_default and base.learnt_from > len(lessons):
        raise InputError(
            f"The model's ranking rests on {base.learnt_from} scans, and these {len(lessons)} reviews would take their "
            "place; review more cases first, or save it under another name with --out alone."
        )
    return replace(base, ranking=_stored(conditions, *fit_ranking(lessons, conditions.default, sensitivity)))


def _stored(conditions: Conditions, ranking: Ranking, report: FitReport) -> dict[str, Any]:
    return to_plain({"conditions": conditions, "fit": ranking, "report": report})


def _listed_scans(segmenter: Segmenter, cases: list[Case], progress: Progress) -> Iterator[tuple[Case, Scan]]:
    for number, case in enumerate(cases):
        progress(_LEARNING, number / len(cases))
        with case.named_in_errors():
            scan = segmenter.read(case)
        yield case, scan


def _reviewed_scans(segmenter: Segmenter, progress: Progress) -> Iterator[tuple[Case, Scan]]:
    files = reviewed_files(segmenter.model.sha256.values())
    for number, file in enumerate(files):
        progress(_LEARNING, number / len(files))
        try:
            volumes = read_reviewed(file).read()
            images = (volumes["image"],) if "image" in volumes else ()
            scan = segmenter.read(Case(file.stem, images, volumes.get("ct"), volumes.get("pet")))
        except InputError:  # it has been moved or changed since; the description says how many were used
            continue
        yield Case(f"reviewed scan {number + 1}"), scan


def _reference_of(
    segmenter: Segmenter, good_scans: Iterable[tuple[Case, Scan]], name: str, progress: Progress
) -> tuple[Reference, np.ndarray, list[Case]]:
    """With the patient's number for each of the cases."""
    model, measure = segmenter.model, get_measure(name)
    model.move_to(segmenter.device.device)
    folds = {digest: Fold(model, net) for digest, net in zip(model.sha256.values(), model.networks, strict=True)}
    good: dict[str, list[GoodScan]] = {digest: [] for digest in folds}
    sums: dict[str, list[np.ndarray]] = {digest: [] for digest in folds}
    cases, thumbnails = [], []
    for case, scan in good_scans:
        with case.named_in_errors():
            if (spacing := check_spacing(scan, model)).outcome is Outcome.FAILED:
                raise InputError(f"{spacing.finding} Take it out of the reference scans.")
            prepared = segmenter.prepare(scan)
        cases.append(case)
        thumbnails.append(thumbnail(prepared.image))
        for digest, fold in folds.items():
            good[digest].append(GoodScan.of(fold, measure, prepared.image))
            sums[digest].append(class_sums(fold, prepared.image))
    _require_enough(len(cases), len(cases))
    numbers = patient_numbers([case.patient for case in cases], thumbnails)
    _require_enough(len(cases), len(set(numbers)))
    baselines = {d: fit_baseline(fold, measure, good[d], sums[d], numbers, progress) for d, fold in folds.items()}
    return Reference(identity_of(model), len(cases), name, baselines), numbers, cases


def _ranking_of(
    segmenter: Segmenter, cases: list[Case], patients: np.ndarray, sensitivity: float | None, progress: Progress
) -> dict[str, Any]:
    from uqseg.calibration.fit_ranking import fit_ranking, with_part  # scikit-learn is slow to load

    lessons, of_true_lesions = [], collections.defaultdict(list)
    for number, case in enumerate(cases):
        with case.named_in_errors():
            scan = segmenter.read(case)
            truth = case.true_labels(scan.grid)
        evidence = segmenter.evidence(scan, within(progress, "Segmenting the labelled scans", number, len(cases)))
        result = segmenter.result_of(evidence, scan)
        lessons.append(Lesson.of_labels(str(patients[number]), result, *true_lesions(evidence, result, truth)))
        for lesion, example in zip(result.lesions, lessons[-1].examples, strict=True):
            for name, score in lesion.trust.scores.items():
                if get_method(name).normalised and score is not None and example.verdict and example.verdict.volume_ml:
                    of_true_lesions[name].append(get_method(name).direction * score)
    ranking, report = fit_ranking(lessons, segmenter.ranking, sensitivity)
    if of_true_lesions:
        highs = {name: float(np.percentile(scores, 95)) for name, scores in of_true_lesions.items()}
        ranking = with_part(ranking, "normalisation", normalisers={name: v for name, v in highs.items() if v > 0})
    return _stored(segmenter.conditions, ranking, report)


def _require_enough(scans: int, patients: int) -> None:
    if patients < FEWEST_PATIENTS:
        found = f"{scans} scans" + (f" of {patients} patients" if patients < scans else "")
        raise InputError(
            f"A reference needs scans of at least {FEWEST_PATIENTS} patients, and {found} are too few; give 20 or more."
        )
