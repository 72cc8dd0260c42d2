"""A model made ready for any number of scans."""

from __future__ import annotations

import os
from dataclasses import replace

from uqseg.findings.kinds import MapName, Outcome
from uqseg.findings.result import Result
from uqseg.findings.scan_check import ScanCheck
from uqseg.findings.study import Study
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.model.device import choose_device, on_device
from uqseg.model.load import load_model
from uqseg.model.model import Model
from uqseg.model.nnunet.folder import find_model
from uqseg.model.prepare import prepare
from uqseg.ood.gate import NO_COMPARISON, checks_of_the_scan, compare_with_reference
from uqseg.ood.reference import find_reference
from uqseg.ood.training_record import check_agreement, check_outlined_tissue, check_spacing
from uqseg.options import Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.describe import with_findings
from uqseg.pipeline.inputs import gather_scan
from uqseg.pipeline.provenance import notes_on, provenance_of
from uqseg.progress import Progress, silent
from uqseg.uncertainty.assess import methods_to_run
from uqseg.uncertainty.default_ranking import Conditions, ranking_for
from uqseg.uncertainty.method import Evidence

ModelSource = str | os.PathLike[str] | Model


class Segmenter:
    """A model with its options and reference, checked once."""

    def __init__(self, model: ModelSource, options: Options, progress: Progress = silent) -> None:
        progress("Loading the model", 0)
        folds = options.folds
        if options.fast:
            present = (
                model.with_folds(folds).sha256 if isinstance(model, Model) else find_model(model, folds).checkpoints
            )
            folds = list(present)[:1]
        self.model = model.with_folds(folds) if isinstance(model, Model) else load_model(model, folds=folds)
        self.options = options
        self.device = choose_device(options.device)
        self.model.require_answers()
        methods_to_run(self.model, options)
        self.reference = find_reference(self.model, options.reference)
        self.conditions = Conditions.of(provenance_of(self.model, options, self.device))
        self.ranking, self.notes = ranking_for(self.conditions, self.reference.ranking if self.reference else None)

    def read(self, case: Case) -> Scan:
        units = case.pet_units or self.options.pet_units
        return gather_scan(self.model, ct=case.ct, pet=case.pet, images=case.images, pet_units=units)

    def run(self, scan: Scan, progress: Progress = silent) -> Result:
        result, device = on_device(self.model, self.device, lambda: self._examine(scan, progress))
        if not device.fell_back:
            return result
        provenance = provenance_of(self.model, self.options, device)
        return replace(result, provenance=provenance, notes=(*result.notes, device.reason))

    def evidence(self, scan: Scan, progress: Progress = silent) -> Evidence:
        """The prediction alone, with no check of the scan, for commissioning and evaluation."""
        self.model.move_to(self.device.device)
        return Evidence.gather(self.model, self.options, self.ranking, prepare(scan, self.model), progress)

    def result_of(self, evidence: Evidence, scan: Scan) -> Result:
        """Of what `evidence` gave."""
        return with_findings(self._empty_result(scan, ScanCheck.of([NO_COMPARISON])), evidence, scan)

    def _examine(self, scan: Scan, progress: Progress) -> Result:
        model, options = self.model, self.options
        spacing = check_spacing(scan, model)
        if spacing.outcome is Outcome.FAILED and not options.keep_flagged:  # even preparing it could take minutes
            return self._empty_result(scan, ScanCheck.of([spacing]))
        progress("Preparing the scan", 0)
        prepared = prepare(scan, model)
        check, unusual = ScanCheck.of([NO_COMPARISON]), None
        if self.reference is not None and self.reference.baselines:
            check, unusual = compare_with_reference(model, self.reference, prepared, progress)
        own_checks = checks_of_the_scan(scan, model, registered=options.registered)
        result = self._empty_result(scan, check.with_checks([*own_checks, spacing]))
        if unusual is not None:
            result = replace(result, maps={MapName.OOD: Volume(unusual, scan.grid)})
        if result.flagged and not options.keep_flagged:
            return result
        evidence = Evidence.gather(model, options, self.ranking, prepared, progress)
        outlined = check_outlined_tissue(scan, model, evidence.prediction)
        agreement = check_agreement(evidence.prediction, prepared.placement.grid.voxel_ml)
        result = replace(result, check=result.check.with_checks([outlined, agreement]))
        if result.flagged and not options.keep_flagged:
            return result
        return with_findings(result, evidence, scan)

    def _empty_result(self, scan: Scan, check: ScanCheck) -> Result:
        return Result(
            study=Study.of(scan.grid, scan.images),
            check=check,
            provenance=provenance_of(self.model, self.options, self.device),
            notes=(*notes_on(scan, self.options), *self.notes),
        )
