"""Run the papers' assessments on a folder of scans."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np

from uqseg.calibration.labelled_case import LabelledCase, compare_with_labels, lesion_scores, scores_of
from uqseg.errors import InputError
from uqseg.evaluation import lesion_tables, trust_tables
from uqseg.evaluation.degradation import KINDS, Tracks, default_sigmas, degraded, follow, response
from uqseg.evaluation.disagreement import Disagreement, reader_disagreement
from uqseg.evaluation.ood_study import OodStudy
from uqseg.evaluation.plots import CURVES, Drawing, Roc, save_tables, tables_folder
from uqseg.evaluation.saved import scored_results
from uqseg.findings.kinds import Origin
from uqseg.imaging.scan import Scan
from uqseg.model.load import ModelSource
from uqseg.model.model import Fold
from uqseg.ood.patients import patient_numbers, thumbnail
from uqseg.options import OptionKeywords, Options
from uqseg.pipeline.cases import Case, find_cases, read_patients
from uqseg.pipeline.segmenter import Segmenter
from uqseg.plain import Row
from uqseg.progress import Progress, silent, within

Folder = str | os.PathLike[str]
_OF_LABELS = (
    lesion_tables.segmentation,
    lesion_tables.false_lesions,
    lesion_tables.levels,
    trust_tables.outlines,
    trust_tables.trust,
    trust_tables.calibration,
    trust_tables.risk_coverage,
    lesion_tables.missed_recall,
    lesion_tables.possibly_missed,
    lesion_tables.correlations,
    trust_tables.lesion_coverage,
    trust_tables.coverage,
    trust_tables.coverage_left_out,
    lesion_tables.scans,
    lesion_tables.lesions,
)
_OF_ANY_OUTLINES = (
    lesion_tables.segmentation,
    lesion_tables.false_lesions,
    lesion_tables.possibly_missed,
    lesion_tables.scans,
    lesion_tables.lesions,
)
_FURTHER = ("after_review", "paired_scans", "reader_agreement", "reader_disagreement", "strangeness_correlations")
_TABLES = (*(table.__name__ for table in _OF_LABELS), *CURVES, *_FURTHER)


@dataclass(eq=False)
class Evaluation:
    """What `evaluate` measured.

    Attributes:
        tables: By name, each as plain rows. A `_low` and a `_high` column hold a 95% interval over patients.

    Example:
        >>> evaluation = uqseg.evaluate("my_model", scans="good_scans", labels="labels")
        >>> evaluation.tables["segmentation"][0]["metric"]
        'dice'
    """

    tables: dict[str, list[Row]] = field(default_factory=dict)
    records: list[LabelledCase] = field(default_factory=list, repr=False)

    def save(self, folder: Folder) -> None:
        """Each table as the CSV file of its name, with its plot."""
        is_false = np.concatenate([np.zeros(0, bool), *(record.is_false for record in self.records)])
        drawings: dict[str, Drawing] = dict(CURVES)
        if is_false.any() and not is_false.all():
            drawings["false_lesions"] = Roc(is_false, scores_of(self.records))
        save_tables(tables_folder(folder, "evaluation", _TABLES), self.tables, drawings)


def evaluate(
    model: ModelSource,
    *,
    scans: Folder,
    labels: Folder | None = None,
    patients: Folder | None = None,
    grades: Folder | None = None,
    readers: Folder | None = None,
    degrade: Mapping[str, Sequence[float] | None] | None = None,
    poor_scans: Folder | None = None,
    reference_scans: Folder | None = None,
    betas: Sequence[float] = (),
    out: Folder | None = None,
    progress: Progress = silent,
    **options: Unpack[OptionKeywords],
) -> Evaluation:
    """Measure how well uncertainty and the scan check work on your scans, as `uqseg evaluate` does.

    Each input that is given adds its assessments, and no scan is withheld.

    Args:
        model: As for `segment`. So are `progress` and the options.
        scans: A folder of files named `CASE_0000.nii.gz`. `labels` has their true labels, named `CASE.nii.gz`.
        patients: A table with the columns case and patient.
        grades: Readers' grades of lesions: a table with the columns case, id and grade.
        readers: A folder of several readers' outlines, named as the labels are, in which bit k is reader k.
        degrade: Maps "noise", "speckle" or "blur" to its sigmas, or to None for the defaults.
        poor_scans: Worse scans of the same cases, registered.
        reference_scans: Good scans, to assess the scan check. `betas` are InfoOOD's, to compare.
        out: A folder for the tables and plots.

    Raises:
        InputError: If there is nothing to assess, a case cannot be used, or a file of the user's would be replaced.

    Example:
        >>> evaluation = uqseg.evaluate("my_model", scans="good_scans", labels="labels", out="evaluation")
        >>> auc = {row["measure"]: row["auc"] for row in evaluation.tables["false_lesions"] if row["from_ml"] == 0}
    """
    degrade = dict(degrade or {})
    if unknown := set(degrade) - set(KINDS):
        raise InputError(f"There is no degradation {min(unknown)!r}; choose from {', '.join(KINDS)}.")
    if not (labels or readers or degrade or poor_scans or reference_scans) or (grades and not labels):
        raise InputError(
            "There is nothing to assess; give --labels, --readers, --degrade, --poor-scans or --reference-scans."
        )
    if out is not None:
        tables_folder(out, "evaluation", _TABLES).check(Path(table) for table in (patients, grades) if table)
    cases = find_cases(scans, labels, patients)
    poor = {case.name: case for case in find_cases(poor_scans)} if poor_scans else {}
    if poor_scans and not any(case.name in poor for case in cases):
        raise InputError(f"No scan in {poor_scans} has the name of one in {scans}; give each pair one name.")
    graded = lesion_tables.read_grades(Path(grades), [case.name for case in cases]) if grades else None
    drawn = {case.name: case for case in find_cases(scans, readers)} if readers else {}
    run = _Run(Segmenter(model, Options(**options), progress), degrade, poor, drawn)
    if reference_scans:
        run.learn_good_scans(find_cases(reference_scans), betas, progress)
    for number, case in enumerate(cases):
        with case.named_in_errors():
            run.add(case, number, within(progress, "Evaluating", number, len(cases)))
    progress("Computing statistics", 0)
    evaluation = Evaluation(run.tables(), run.records)
    if graded:
        evaluation.tables["reader_agreement"] = lesion_tables.reader_agreement(run.records, graded)
    if out is not None:
        evaluation.save(out)
    return evaluation


def evaluate_results(
    results: Folder,
    *,
    labels: Folder | None = None,
    lesion_labels: Sequence[int | str] | None = None,
    patients: Folder | None = None,
    out: Folder | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score saved results without running a model, as `uqseg evaluate --results` does.

    Args:
        results: A batch's folder, or any that has results below it. A case goes by its folder's name.
        labels: True labels, named `CASE.nii.gz`. The table `after_review` then has what readers made of each case.
            Without them, each fully reviewed case is scored against its review.
        lesion_labels: Those of the true labels that are lesions. By default the model's.
        patients: As for `evaluate`. So are `out` and `progress`.

    Raises:
        InputError: If there is nothing to score, labels do not fit, or a file of the user's would be replaced.

    Example:
        >>> cohort = uqseg.batch("my_model", cases="good_scans", pet_units="suv", out="cohort")
        >>> len(uqseg.evaluate_results("cohort", labels="labels").tables["scans"]) == len(cohort.cases)
        True
    """
    if out is not None:
        tables_folder(out, "evaluation", _TABLES).check([Path(patients)] if patients else [])
    top, truth = Path(results).expanduser(), None if labels is None else Path(labels).expanduser()
    scored = list(scored_results(top, truth, lesion_labels, read_patients(patients) if patients else None, progress))
    if not scored:
        lacking = (
            "result to score; check the path" if labels else "fully reviewed result; give --labels, or review some"
        )
        raise InputError(f"{top} has no {lacking}.")
    progress("Computing statistics", 0)
    records = [each.record for each in scored]
    tables = _tables_for(records)
    evaluation = Evaluation({table.__name__: table(records) for table in tables}, records)
    if reviewed := [
        {"case": s.record.name, "dice_before": s.record.quality["dice"], **s.reviewed} for s in scored if s.reviewed
    ]:
        evaluation.tables["after_review"] = reviewed
    if out is not None:
        evaluation.save(out)
    return evaluation


def _tables_for(records: Sequence[LabelledCase]) -> Sequence[Callable[[Sequence[LabelledCase]], list[Row]]]:
    """A mask, a threshold and an earlier release have no features, and only one network's ranking can be refitted."""
    origins = {record.result.provenance.model.origin for record in records}
    has_features = all(example.features for record in records for example in record.lesson.examples)
    if origins & {Origin.MASK, Origin.THRESHOLD} or not has_features:
        return _OF_ANY_OUTLINES
    can_refit = origins == {Origin.NETWORK} and len({record.lesson.conditions.passes for record in records}) == 1
    return [table for table in _OF_LABELS if can_refit or table is not trust_tables.coverage_left_out]


class _Run:
    def __init__(
        self,
        segmenter: Segmenter,
        degrade: dict[str, Sequence[float] | None],
        poor: dict[str, Case],
        drawn: dict[str, Case],
    ) -> None:
        self.segmenter, self.sigmas, self.poor, self.drawn = segmenter, degrade, poor, drawn
        self.disagreements: list[Disagreement] = []
        self.records: list[LabelledCase] = []
        self.tracks: dict[str, list[Tracks]] = {}
        self.study: OodStudy | None = None

    def learn_good_scans(self, cases: Sequence[Case], betas: Sequence[float], progress: Progress) -> None:
        model = self.segmenter.model
        model.move_to(self.segmenter.device.device)
        self.study, thumbnails = OodStudy(Fold(model, model.networks[0]), betas), []
        for number, case in enumerate(cases):
            progress("Learning the reference scans", number / len(cases))
            with case.named_in_errors():
                image = self.segmenter.prepare(self.segmenter.read(case)).image
            self.study.learn(image)
            thumbnails.append(thumbnail(image))
        self.study.fit(patient_numbers([case.patient for case in cases], thumbnails))

    def add(self, case: Case, seed: int, progress: Progress) -> None:
        scan, patient = self.segmenter.read(case), case.patient or case.name
        if self.study:
            self.study.examine(patient, scan, self.segmenter.prepare, progress)
        if case.labels is None and not self.sigmas and not self.drawn and case.name not in self.poor:
            return
        evidence = self.segmenter.evidence(scan, progress)
        if case.labels is not None:
            truth = case.true_labels(scan.grid)
            result = self.segmenter.result_of(evidence, scan)
            self.records.append(compare_with_labels(case.name, patient, evidence, result, truth))
            if self.study:
                self.study.add_coverage(patient, evidence.prepared, evidence.prediction.labels, truth)
        if self.drawn and (found := Disagreement.of(patient, evidence, self.drawn[case.name].true_labels(scan.grid))):
            self.disagreements.append(found)
        kept = evidence.kept
        lesions, good = evidence.lesions.select(kept), {n: s[kept] for n, s in lesion_scores(evidence).items()}

        def followed(worse: Scan) -> dict[str, np.ndarray]:
            other = self.segmenter.evidence(worse, progress)
            return follow(lesions, other.lesions, lesion_scores(other))

        for kind, given in self.sigmas.items():
            self.sigmas[kind] = sigmas = given or default_sigmas(kind, scan)
            steps = [followed(degraded(scan, kind, sigma, seed)) for sigma in sigmas]
            self.tracks.setdefault(kind, []).append(Tracks(patient, good, steps))
        if case.name in self.poor:
            steps = [followed(self.segmenter.read(self.poor[case.name]))]
            self.tracks.setdefault("paired", []).append(Tracks(patient, good, steps))

    def tables(self) -> dict[str, list[Row]]:
        tables = {table.__name__: table(self.records) for table in _OF_LABELS if self.records}
        if self.disagreements:
            tables["reader_disagreement"] = reader_disagreement(self.disagreements)
        for kind, tracks in self.tracks.items():
            rows = response(kind, self.sigmas.get(kind) or ["poor"], tracks)
            tables.setdefault("paired_scans" if kind == "paired" else "degradation", []).extend(rows)
        return tables | (self.study.tables(self.records) if self.study else {})
