"""The main job: a scan goes in, and lesions with their uncertainty come out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uqseg.imaging.files import Source
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.model.device import DeviceChoice, choose_device, on_device
from uqseg.model.load import load_model
from uqseg.model.model import Model
from uqseg.model.nnunet.folder import find_model
from uqseg.model.prepare import prepare
from uqseg.ood.gate import check_scan, without_reference
from uqseg.ood.reference import find_reference
from uqseg.ood.spacing import spacing_problem
from uqseg.options import Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.findings import findings
from uqseg.pipeline.inputs import gather_scan
from uqseg.pipeline.provenance import provenance
from uqseg.progress import Progress, silent
from uqseg.report.folder import check_writable
from uqseg.report.result import Result
from uqseg.uncertainty.assess import methods_to_run
from uqseg.uncertainty.default_ranking import ranking_for
from uqseg.uncertainty.method import Evidence

ModelSource = str | os.PathLike[str] | Model


def segment(
    model: ModelSource,
    *,
    ct: Source | None = None,
    pet: Source | None = None,
    images: Sequence[Source] = (),
    out: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Segment one scan, as `uqseg segment` does, and save the files if `out` is given.

    `model` is a folder, a zip, "starter", or what `load_model` returned. Scans are paths, `Dicom`s or `Volume`s.
    Further keywords are the fields of `Options`. Raises `InputError` for a scan, model or option that cannot be used.
    A scan that fails the check raises nothing: its result is `flagged`, and has no lesions unless `keep_flagged`.
    """
    chosen = Options(**options)
    if out is not None:
        check_writable(Path(out))
    segmenter = Segmenter(model, chosen, progress)
    progress("Reading the scan", 0)
    scan = gather_scan(segmenter.model, ct=ct, pet=pet, images=images, pet_units=chosen.pet_units)
    result = segmenter.run(scan, progress)
    if out is not None:
        progress("Saving", 0)
        result.save(out)
    return result


class Segmenter:
    """A model with its options and reference, checked once, for any number of scans."""

    def __init__(self, model: ModelSource, options: Options, progress: Progress = silent) -> None:
        progress("Loading the model", 0)
        folds = options.folds
        if options.fast:
            folds = list(
                model.with_folds(folds).sha256 if isinstance(model, Model) else find_model(model, folds).checkpoints
            )[:1]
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
        return self.stamped(result, scan, device)

    def evidence(self, scan: Scan, progress: Progress = silent) -> Evidence:
        """The prediction alone, with no check of the scan, for commissioning and evaluation."""
        self.model.move_to(self.device.device)
        return Evidence.gather(self.model, self.options, self.ranking, prepare(scan, self.model), progress)

    def stamped(self, result: Result, scan: Scan, device: DeviceChoice) -> Result:
        record = provenance(self.model, scan, self.options, device, flagged=result.flagged)
        notes = [*record["notes"], *result.summary.get("notes", ()), *self.notes]
        result.summary = record | result.summary | {"notes": notes}
        shown = {
            "ct": scan.ct,
            "pet": scan.pet,
            "image": None if scan.channels[0] in (scan.ct, scan.pet) else scan.channels[0],
        }
        result.scan = {role: volume for role, volume in shown.items() if volume is not None}
        return result

    def _examine(self, scan: Scan, progress: Progress) -> Result:
        model, options = self.model, self.options
        problem = spacing_problem(scan, model)
        verdict = without_reference(problem)
        result = Result({"totals": None})
        if not problem or options.keep_flagged:  # at a wrong spacing, even preparing the scan can take minutes
            progress("Preparing the scan", 0)
            prepared = prepare(scan, model)
            if self.reference is not None:
                verdict = check_scan(model, self.reference, prepared, problem, progress)
            if not verdict.flagged or options.keep_flagged:
                result = findings(Evidence.gather(model, options, self.ranking, prepared, progress), scan)
        result.summary = {"ood": verdict.summary} | result.summary
        result.strangeness = None if verdict.strangeness is None else Volume(verdict.strangeness, scan.grid)
        return result
