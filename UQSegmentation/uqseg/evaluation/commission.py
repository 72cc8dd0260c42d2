"""Commissioning: learn what a site's good scans look like to a model and, from labels, how to rank its lesions."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.model.model import Fold
from uqseg.model.prepare import prepare
from uqseg.model.settings import user_reference_path
from uqseg.ood.baseline import GoodScan, fit_baseline
from uqseg.ood.measure import get_measure
from uqseg.ood.measures import DEFAULT_MEASURE, MEASURE_NAMES
from uqseg.ood.patients import patient_numbers, thumbnail
from uqseg.ood.reference import NO_REFERENCE, Reference, identity_of
from uqseg.ood.spacing import spacing_problem
from uqseg.ood.voxels import class_sums
from uqseg.options import Options
from uqseg.pipeline.cases import Case, find_cases
from uqseg.pipeline.segment import ModelSource, Segmenter
from uqseg.progress import Progress, silent, within
from uqseg.report.folder import check_writable
from uqseg.uncertainty.default_ranking import conditions_of

FEWEST_PATIENTS = 5
Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Commissioning:
    """`same_patient` lists the cases that were counted as one; it is not stored in the reference."""

    reference: Reference
    same_patient: list[list[str]]

    def describe(self) -> str:
        reference = self.reference
        patients = len(next(iter(reference.baselines.values())).scores)
        lines = [
            f"The reference rests on {reference.scans} scans of {patients} patients. With so few, up to 1 in "
            f"{patients + 1} good scans may be flagged.",
            *(f"Counted as one patient: {', '.join(names)}." for names in self.same_patient),
        ]
        if reference.ranking:
            report, fitted = reference.ranking["report"], reference.ranking["fit"]["fitted"]
            lines.append(f"Of {report['lesions']} lesions, {report['false']} were false.")
            if "auc_fitted" in report:
                lines.append(
                    f"False-lesion AUC: {report['auc_default']:.2f} with the default weights, "
                    f"{report['auc_fitted']:.2f} with fitted ones on left-out patients."
                )
            else:
                lines.append(
                    "That is too few true or false lesions, or too few patients, to fit weights or thresholds."
                )
            lines.append(f"Fitted and kept: {', '.join(fitted) or 'nothing'}.")
        return "\n".join(lines)


def commission(
    model: ModelSource,
    *,
    scans: Folder,
    labels: Folder | None = None,
    patients: Folder | None = None,
    out: Folder | None = None,
    save_default: bool = False,
    measure: str = DEFAULT_MEASURE,
    sensitivity: float | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Commissioning:
    """As `uqseg commission`. Without `sensitivity`, "doubtful" begins where Youden's J is highest."""
    if measure not in MEASURE_NAMES:
        raise InputError(f"There is no measure {measure!r}; choose from {', '.join(MEASURE_NAMES)}.")
    if sensitivity is not None and not (0 < sensitivity <= 1 and labels):
        raise InputError(f"A sensitivity needs --labels and must lie between 0 and 1, not {sensitivity}.")
    if out is not None:
        if Path(out).is_dir():
            raise InputError(f"{out} is a folder; give a file name for the reference, such as reference.json.")
        check_writable(Path(out).parent)
    cases = find_cases(scans, labels, patients)
    _require_enough(len(cases), len(cases))
    segmenter = Segmenter(model, replace(Options(**options), reference=NO_REFERENCE), progress)
    reference, numbers = _reference_of(segmenter, cases, measure, progress)
    if labels is not None:
        reference = replace(reference, ranking=_ranking_of(segmenter, cases, numbers, sensitivity, progress))
    paths = [Path(out)] if out is not None else []
    for path in [*paths, user_reference_path(segmenter.model.folder)] if save_default else paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        reference.save(path)
    groups = [[case.name for case, n in zip(cases, numbers, strict=True) if n == one] for one in np.unique(numbers)]
    return Commissioning(reference, [names for names in groups if len(names) > 1])


def _reference_of(
    segmenter: Segmenter, cases: list[Case], name: str, progress: Progress
) -> tuple[Reference, np.ndarray]:
    model, measure = segmenter.model, get_measure(name)
    model.move_to(segmenter.device.device)
    folds = {digest: Fold(model, net) for digest, net in zip(model.sha256.values(), model.networks, strict=True)}
    good: dict[str, list[GoodScan]] = {digest: [] for digest in folds}
    sums: dict[str, list[np.ndarray]] = {digest: [] for digest in folds}
    thumbnails = []
    for number, case in enumerate(cases):
        with case.named_in_errors():
            scan = segmenter.read(case)
            if problem := spacing_problem(scan, model):
                raise InputError(f"{problem} Take it out of the reference scans.")
            image = prepare(scan, model).image
        thumbnails.append(thumbnail(image))
        for digest, fold in folds.items():
            progress("Learning the scans", number / len(cases))
            good[digest].append(GoodScan.of(fold, measure, image))
            sums[digest].append(class_sums(fold, image))
    numbers = patient_numbers([case.patient for case in cases], thumbnails)
    _require_enough(len(cases), len(set(numbers)))
    baselines = {d: fit_baseline(fold, measure, good[d], sums[d], numbers, progress) for d, fold in folds.items()}
    return Reference(identity_of(model), len(cases), name, baselines), numbers


def _ranking_of(
    segmenter: Segmenter, cases: list[Case], patients: np.ndarray, sensitivity: float | None, progress: Progress
) -> dict[str, Any]:
    from uqseg.evaluation.fit_ranking import fit_ranking  # scikit-learn is slow to load, and needed only with labels
    from uqseg.evaluation.record import make_record

    records = []
    for number, case in enumerate(cases):
        with case.named_in_errors():
            scan = segmenter.read(case)
            truth = case.true_labels(scan.grid)
        evidence = segmenter.evidence(scan, within(progress, "Segmenting the labelled scans", number, len(cases)))
        records.append(make_record(case.name, str(patients[number]), evidence, scan, truth))
    ranking, report = fit_ranking(records, segmenter.ranking, sensitivity)
    return {"conditions": conditions_of(segmenter.model, segmenter.options), "fit": asdict(ranking), "report": report}


def _require_enough(scans: int, patients: int) -> None:
    if patients < FEWEST_PATIENTS:
        found = f"{scans} scans" + (f" of {patients} patients" if patients < scans else "")
        raise InputError(
            f"A reference needs scans of at least {FEWEST_PATIENTS} patients, and {found} are too few; give 20 or more."
        )
