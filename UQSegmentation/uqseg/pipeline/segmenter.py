"""A model made ready for any number of scans."""

from __future__ import annotations

from dataclasses import asdict, replace

from uqseg.findings.kinds import MapName, Outcome
from uqseg.findings.provenance import Provenance
from uqseg.findings.result import Result
from uqseg.findings.scan_check import ScanCheck
from uqseg.findings.study import Study
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.lesions.sites import OrganMap
from uqseg.model.cascade import network_input
from uqseg.model.device import DeviceChoice, choose_device, on_device
from uqseg.model.load import ModelSource, as_model
from uqseg.model.predict import OnLogits
from uqseg.model.prepare import Prepared
from uqseg.ood.gate import NO_COMPARISON, checks_of_the_scan, compare_with_reference
from uqseg.ood.reference import find_reference, identity_of
from uqseg.ood.training_record import check_agreement, check_outlined_tissue, check_spacing
from uqseg.options import Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.describe import with_findings
from uqseg.pipeline.finder import Run
from uqseg.pipeline.inputs import gather_scan
from uqseg.pipeline.organs import OrganSource, cropped_to, organ_finder, with_sites
from uqseg.pipeline.provenance import notes_on, provenance_of
from uqseg.progress import Progress, silent
from uqseg.uncertainty.assess import methods_to_run
from uqseg.uncertainty.default_ranking import Conditions, ranking_for
from uqseg.uncertainty.method import Evidence


class Segmenter:
    """A model with its options and reference, checked once. `organs` serve the cases that name none."""

    def __init__(
        self, model: ModelSource, options: Options, progress: Progress = silent, organs: OrganSource | None = None
    ) -> None:
        progress("Loading the model", 0)
        self.model = as_model(model, options.folds, first_fold_only=options.fast)
        self.options = options
        self.device = choose_device(options.device)
        self.model.require_answers()
        self.methods = methods_to_run(self.model, options)
        self.reference = find_reference(self.model, options.reference)
        self.conditions = Conditions.of(self.provenance)
        self.ranking, notes = ranking_for(self.conditions, self.reference.ranking if self.reference else None)
        self.notes = [*notes, *self.model.folder.notes]
        self._organs = None if organs is None else organ_finder(organs, options)

    @property
    def provenance(self) -> Provenance:
        return provenance_of(self.model, self.options, self.device)

    @property
    def roles(self) -> tuple[str, ...]:
        return self.model.settings.channels or ()

    @property
    def identity(self) -> list:
        model, reference = self.model, self.reference and self.reference.id
        weights = [stage.sha256 for stage in model.stages]
        return [
            weights,
            identity_of(model),
            asdict(model.settings),
            self.options.identity,
            reference,
            asdict(self.ranking),
        ]

    def begin(self, case: Case) -> Run:
        find = self.find_organs if case.organs is None else organ_finder(case.organs, self.options)
        scan = self.gather(case)

        def run(progress: Progress) -> Result:
            organs = find(scan, progress)
            return with_sites(self.run(self.focus(scan, organs), progress), organs)

        return run

    def gather(self, case: Case) -> Scan:
        units = case.pet_units or self.options.pet_units
        return gather_scan(self.model, ct=case.ct, pet=case.pet, images=case.images, pet_units=units)

    def find_organs(self, scan: Scan, progress: Progress = silent) -> OrganMap | None:
        """The model's own organ model is loaded only if no organs are given."""
        self._organs = self._organs or organ_finder(self.model.settings.organ_model, self.options)
        return self._organs(scan, progress)

    def focus(self, scan: Scan, organs: OrganMap | None) -> Scan:
        settings = self.model.settings
        return cropped_to(scan, organs, settings.crop_to, settings.margin_mm) if settings.crop_to else scan

    def read(self, case: Case) -> Scan:
        """As the network is to see it, for commissioning and evaluation."""
        scan = self.gather(case)
        return self.focus(scan, self.find_organs(scan)) if self.model.settings.crop_to else scan

    def prepare(self, scan: Scan, progress: Progress = silent) -> Prepared:
        return network_input(scan, self.model, self.options, progress)

    def run(self, scan: Scan, progress: Progress = silent) -> Result:
        def work() -> Result:
            result, evidence = self._examine(scan, progress, None)
            return result if evidence is None else with_findings(result, evidence, scan)

        return self._as_run(*on_device(self.model, self.device, work))

    def examine(self, scan: Scan, progress: Progress, on_logits: OnLogits | None) -> tuple[Result, Evidence | None]:
        """The checks, and the prediction unless they withhold it."""
        (result, evidence), device = on_device(
            self.model, self.device, lambda: self._examine(scan, progress, on_logits)
        )
        return self._as_run(result, device), evidence

    def evidence(self, scan: Scan, progress: Progress = silent) -> Evidence:
        """The prediction alone, with no check of the scan, for commissioning and evaluation."""
        self.model.move_to(self.device.device)
        return self._predict(self.prepare(scan, progress), progress, None)

    def result_of(self, evidence: Evidence, scan: Scan) -> Result:
        """Of what `evidence` gave."""
        return with_findings(self._empty_result(scan, ScanCheck.of([NO_COMPARISON])), evidence, scan)

    def _predict(self, prepared: Prepared, progress: Progress, on_logits: OnLogits | None) -> Evidence:
        return Evidence.gather(self.model, self.methods, self.options, self.ranking, prepared, progress, on_logits)

    def _examine(self, scan: Scan, progress: Progress, on_logits: OnLogits | None) -> tuple[Result, Evidence | None]:
        model, options = self.model, self.options
        spacing = check_spacing(scan, model)
        if spacing.outcome is Outcome.FAILED and not options.keep_flagged:  # even preparing it could take minutes
            return self._empty_result(scan, ScanCheck.of([spacing])), None
        progress("Preparing the scan", 0)
        prepared = self.prepare(scan, progress)
        check, unusual = ScanCheck.of([NO_COMPARISON]), None
        if self.reference is not None and self.reference.baselines:
            check, unusual = compare_with_reference(model, self.reference, prepared, progress)
        result = self._empty_result(
            scan, check.with_checks([*checks_of_the_scan(scan, model, registered=options.registered), spacing])
        )
        if unusual is not None:
            result = replace(result, maps={MapName.OOD: Volume(unusual, scan.grid)})
        if result.flagged and not options.keep_flagged:
            return result, None
        evidence = self._predict(prepared, progress, on_logits)
        outlined = check_outlined_tissue(scan, model, evidence.prediction)
        agreement = check_agreement(evidence.prediction, prepared.placement.grid.voxel_ml)
        result = replace(result, check=result.check.with_checks([outlined, agreement]))
        return result, None if result.flagged and not options.keep_flagged else evidence

    def _as_run(self, result: Result, device: DeviceChoice) -> Result:
        if not device.fell_back:
            return result
        provenance = provenance_of(self.model, self.options, device)
        return replace(result, provenance=provenance, notes=(*result.notes, device.reason))

    def _empty_result(self, scan: Scan, check: ScanCheck) -> Result:
        return Result(
            study=Study.of(scan.grid, scan.images),
            check=check,
            provenance=self.provenance,
            notes=(*notes_on(scan, self.options), *self.notes),
        )
