"""Several models as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import logit

from uqseg.errors import InputError
from uqseg.findings.kinds import Origin, Outcome
from uqseg.findings.provenance import ModelRecord
from uqseg.findings.result import Result
from uqseg.findings.scan_check import Check, ScanCheck
from uqseg.imaging.scan import Scan
from uqseg.model.classes import Classes
from uqseg.model.load import ModelSource
from uqseg.model.nnunet.dataset import Dataset
from uqseg.model.placement import Placement
from uqseg.options import Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.finder import Run
from uqseg.pipeline.organs import OrganSource, organ_finder, with_sites
from uqseg.pipeline.pooled import pooled_methods, with_pooled_findings
from uqseg.pipeline.segmenter import Segmenter
from uqseg.progress import Progress, silent
from uqseg.uncertainty.method import Evidence
from uqseg.uncertainty.opinions import Opinions

_WORST_FIRST = (Outcome.FAILED, Outcome.NOT_RUN, Outcome.PASSED)


class Ensemble:
    """Models with the same labels average each class, as in nnU-Net. Others average their probability of lesion."""

    def __init__(
        self,
        models: Sequence[ModelSource],
        options: Options,
        progress: Progress = silent,
        organs: OrganSource | None = None,
    ) -> None:
        if options.reference not in (None, "none"):
            raise InputError(
                "A reference belongs to one model; save it as that model's default, and leave it out here."
            )
        own = replace(options, method="combined", also=())
        self.options, self.members = options, [Segmenter(model, own, progress) for model in models]
        if len({"pet" in member.roles for member in self.members}) > 1:
            raise InputError("Some of the models take a PET and some do not; an ensemble needs models of one task.")
        first = self.members[0].model
        self._are_alike = all(
            (each.model.classes, each.model.dataset.label_names) == (first.classes, first.dataset.label_names)
            for each in self.members
        )
        dataset = first.dataset if self._are_alike else Dataset.of_labels(["lesion"])
        self._names, self._classes = (
            dataset.label_names,
            first.classes if self._are_alike else Classes.of(dataset, (1,)),
        )
        self._mirrors = all(member.conditions.mirror for member in self.members)
        pooled_methods(options, members=len(models), mirrors=self._mirrors)
        self._organs = None if organs is None else organ_finder(organs, options)

    @property
    def roles(self) -> tuple[str, ...]:
        return max((member.roles for member in self.members), key=len)

    @property
    def identity(self) -> list:
        return [[member.identity for member in self.members], self.options.method, self.options.also]

    def begin(self, case: Case) -> Run:
        scans = [self.members[0].gather(case)]
        volumes = {**scans[0].images, **dict(zip(scans[0].roles, scans[0].channels, strict=True))}
        held = replace(case, ct=case.ct and volumes["ct"], pet=case.pet and volumes["pet"])
        scans += [member.gather(held) for member in self.members[1:]]
        find = organ_finder(case.organs, self.options) if case.organs is not None else self._organs

        def run(progress: Progress) -> Result:
            finders = [find] if find else [member.find_organs for member in self.members]
            organs = next(filter(None, (each(scans[0], progress) for each in finders)), None)
            focused = [member.focus(scan, organs) for member, scan in zip(self.members, scans, strict=True)]
            return with_sites(self._run(focused, progress), organs)

        return run

    def _run(self, scans: Sequence[Scan], progress: Progress) -> Result:
        grid, results, tiles = scans[0].grid, [], {"all": 0, "empty": 0}
        opinions, variance = Opinions(self._classes, grid), np.zeros(grid.shape if self._mirrors else (), np.float32)
        for number, (member, scan) in enumerate(zip(self.members, scans, strict=True)):
            heads = _Heads(member.model.classes) if self._are_alike else None
            result, evidence = member.examine(scan, _share_of(progress, number, len(scans)), heads)
            results.append(result)
            if evidence is None:
                return self._joined(results)
            own = evidence.prediction.probability
            opinions.add(heads.on_scan(evidence) if heads else np.stack([1 - own, own]), _members_of(evidence))
            if evidence.prediction.mirror_std is not None and self._mirrors:
                variance += np.square(evidence.view.restore(evidence.prediction.mirror_std)) / len(scans)
            tiles = {name: count + (evidence.prediction.tiles or {})[name] for name, count in tiles.items()}
        prediction = opinions.prediction(np.sqrt(variance) if self._mirrors else None, tiles)
        scan = max(scans, key=lambda each: each.examined is not None)
        if masks := [each.examined for each in scans if each.examined is not None]:
            examined = np.logical_and.reduce(masks)
            scan = replace(scan, examined=examined, partial=any(each.partial for each in scans))
            prediction.labels[~examined] = prediction.probability[~examined] = 0
        return with_pooled_findings(
            self._joined(results), scan, prediction, self._classes, self._names, self.options, progress
        )

    def _joined(self, results: Sequence[Result]) -> Result:
        """Each check counts as it went for the model that it went worst for."""
        checks: dict[str, list[Check]] = {}
        for check in (check for result in results for check in result.check.checks):
            checks.setdefault(check.name, []).append(check)
        worst = [min(same, key=lambda check: _WORST_FIRST.index(check.outcome)) for same in checks.values()]
        records = [member.provenance.model for member in self.members]
        model = ModelRecord(
            name=" + ".join(record.name for record in records),
            origin=Origin.ENSEMBLE,
            notice=" ".join(dict.fromkeys(filter(None, (record.notice for record in records)))) or None,
            configuration=" + ".join(record.configuration for record in records),
            trainer=" + ".join(record.trainer for record in records),
            weights_sha256={
                f"{n}.{fold}": digest
                for n, record in enumerate(records, 1)
                for fold, digest in record.weights_sha256.items()
            },
            mirror_axes=records[0].mirror_axes if self._mirrors else (),
            channels=self.roles,
            labels=self._names,
            lesion_labels=tuple(sorted(self._classes.lesion_labels)),
        )
        made = results[-1].provenance
        options = {**made.options, "method": self.options.method, "also": list(self.options.also)}
        notes = tuple(dict.fromkeys(note for result in results for note in result.notes))
        return replace(
            results[-1], check=ScanCheck.of(worst), provenance=replace(made, model=model, options=options), notes=notes
        )


class _Heads:
    """Keeps each head's probability as the logits stream by."""

    def __init__(self, classes: Classes) -> None:
        self._classes, self._arrays = classes, list[np.ndarray]()

    def __call__(self, placement: Placement, rows: slice, logits: torch.Tensor) -> None:
        self._arrays = self._arrays or [placement.blank(np.float32) for _ in logits]
        for array, head in zip(self._arrays, self._classes.probabilities(logits).cpu().numpy(), strict=True):
            placement.window(array)[rows] = head

    def on_scan(self, evidence: Evidence) -> np.ndarray:
        array = np.stack([evidence.prepared.placement.onto_scan(each) for each in self._arrays])
        if not self._classes.has_regions:  # what was cropped away is background
            np.clip(1 - array[1:].sum(0), 0, 1, out=array[0])
        return array


def _members_of(evidence: Evidence) -> list[np.ndarray] | None:
    """The flat indices on the scan's grid that each fold and mirror image found."""
    prediction, grid = evidence.prediction, evidence.lesions.grid
    if prediction.members is None or prediction.votes is None:
        return None
    voxels = np.argwhere((evidence.view.restore(prediction.votes) > 0.01) | (prediction.probability > 0.5))
    nearest = evidence.view.grid.to_index(grid.to_lps(voxels)).round(4).round().astype(int)
    found = prediction.members.find(
        nearest, logit(prediction.probability[*voxels.T].astype(float).clip(1e-6, 1 - 1e-6))
    )
    places = np.atleast_1d(np.ravel_multi_index(tuple(voxels.T), grid.shape))
    return [places[own] for own in found.T]


def _share_of(progress: Progress, number: int, count: int) -> Progress:
    return lambda step, done: progress(step, (number + done) / count if step == "Segmenting" else done)
