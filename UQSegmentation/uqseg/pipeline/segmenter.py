"""A model made ready for any number of scans."""

from __future__ import annotations

import os
from dataclasses import replace

from uqseg.findings.kinds import MapName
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
from uqseg.ood.gate import check_scan, without_reference
from uqseg.ood.reference import find_reference
from uqseg.ood.spacing import spacing_problem
from uqseg.options import Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.describe import with_findings
from uqseg.pipeline.inputs import gather_scan
from uqseg.pipeline.provenance import notes_on, provenance_of
from uqseg.progress import Progress, silent
from uqseg.uncertainty.assess import methods_to_run
from uqseg.uncertainty.default_ranking import ranking_for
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
        self.ranking, self.notes = ranking_for(self.model, options, self.reference.ranking if self.reference else None)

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
        return with_findings(self._empty_result(scan, without_reference(None)), evidence, scan)

    def _examine(self, scan: Scan, progress: Progress) -> Result:
        model, options = self.model, self.options
        problem = spacing_problem(scan, model)
        check, unusual = without_reference(problem), None
        if problem and not options.keep_flagged:  # at a wrong spacing, even preparing the scan can take minutes
            return self._empty_result(scan, check)
        progress("Preparing the scan", 0)
        prepared = prepare(scan, model)
        if self.reference is not None:
            check, unusual = check_scan(model, self.reference, prepared, problem, progress)
        result = self._empty_result(scan, check)
        if unusual is not None:
            result = replace(result, maps={MapName.OOD: Volume(unusual, scan.grid)})
        if check.flagged and not options.keep_flagged:
            return result
        return with_findings(result, Evidence.gather(model, options, self.ranking, prepared, progress), scan)

    def _empty_result(self, scan: Scan, check: ScanCheck) -> Result:
        return Result(
            study=Study.of(scan.grid, scan.images),
            check=check,
            provenance=provenance_of(self.model, self.options, self.device),
            notes=(*notes_on(scan, self.options), *self.notes),
        )
