"""A result without running a model: from masks, probability maps or a threshold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqseg.errors import InputError
from uqseg.findings.kinds import IntervalBasis, Level, MapName, Origin
from uqseg.findings.lesion import Alternatives, Lesion, Trust
from uqseg.findings.provenance import ModelRecord
from uqseg.findings.result import Result
from uqseg.findings.scan_check import Check, ScanCheck
from uqseg.findings.scoring import NO_METHOD, UNSCORED, Scoring
from uqseg.findings.study import Study
from uqseg.findings.totals import Totals
from uqseg.imaging.fit import corner_on
from uqseg.imaging.grid import Grid
from uqseg.imaging.scan import Scan
from uqseg.imaging.segmentation import Segmentation
from uqseg.imaging.segmentation_files import read_segmentation
from uqseg.lesions.masks import Mask
from uqseg.lesions.regions import Regions
from uqseg.lesions.sites import OrganMap, organs_in
from uqseg.lesions.threshold import SMALLEST_ML, Thresholded
from uqseg.ood.own_checks import own_checks
from uqseg.options import Options, Threshold, threshold_named
from uqseg.pipeline.assemble import candidates_of, completed, described
from uqseg.pipeline.cases import Case
from uqseg.pipeline.finder import Run
from uqseg.pipeline.inputs import check_belongs, read_scan
from uqseg.pipeline.organs import OrganSource, organ_finder, with_sites
from uqseg.pipeline.provenance import notes_on, provenance_without_network
from uqseg.progress import Progress
from uqseg.uncertainty import threshold_shift

_LESION = {1: "lesion"}
_NO_PET = Check.not_run("Scan", "Without a model, only a PET is checked.")


class Measurer:
    """`lesion_labels` says which segments or classes are lesions, by number or name."""

    roles = ("ct", "pet")

    def __init__(
        self, options: Options, organs: OrganSource | None = None, lesion_labels: Sequence[int | str] | None = None
    ) -> None:
        self.options, self._labels, self._organs = options, lesion_labels, organ_finder(organs, options)

    @property
    def identity(self) -> list:
        return [self.options.identity, self._labels and list(map(str, self._labels))]

    def begin(self, case: Case) -> Run:
        if sum(map(bool, (case.lesions, case.probability, case.threshold))) != 1:
            raise InputError("Give one of --lesions, --probability and --threshold, to say where the lesions are.")
        threshold = threshold_named(case.threshold) if case.threshold else None
        scan = read_scan(case, case.pet_units or self.options.pet_units)
        find = self._organs if case.organs is None else organ_finder(case.organs, self.options)

        def run(progress: Progress) -> Result:
            progress("Measuring lesions", 0)
            if threshold is not None:
                own, context, result = scan, None, self._at_threshold(scan, threshold)
            else:
                own, context, result = (
                    self._of_masks(scan, case, progress) if case.lesions else self._of_maps(scan, case, progress)
                )
            return result if result.withheld else with_sites(result, find(own, progress) or context)

        return run

    def _at_threshold(self, scan: Scan, threshold: Threshold) -> Result:
        if scan.pet is None or scan.pet.suv_source is None:
            remedy = "give one with --pet" if scan.pet is None else "if this one is, say --pet-units suv"
            raise InputError(f"A threshold needs a PET in SUV; {remedy}.")
        self._refuse_methods("a threshold")
        empty = self._empty(scan, Origin.THRESHOLD, threshold.title)
        if self._withholds(empty):
            return empty
        found, pet = Thresholded.of(scan.pet, threshold), scan.pet.array
        outlines, kept = found.outlines, found.outlines.at_least(self.options.min_volume_ml)
        order = outlines.usual_order()
        large = order[(kept & ~found.is_small)[order]]
        small = order[np.argsort(-outlines.max(outlines.values(pet))[order], kind="stable")]
        small = small[(kept & found.is_small)[small]]
        volumes = np.stack([each.volumes_ml for each in (found.narrower, found.wider)], 1).tolist()
        tlgs = (
            np.stack([each.sum(each.values(pet)) for each in (found.narrower, found.wider)], 1) * scan.grid.voxel_ml
        ).tolist()
        trust, regions = threshold_shift.trust_in(found), outlines.select(large)
        lesions = [
            Lesion(
                **region,
                label=1,
                class_name=_LESION[1],
                trust=trust[at],
                alternatives=Alternatives(tuple(volumes[at]), tuple(tlgs[at])),
            )
            for region, at in zip(described(regions, ["lesion 1"] * len(large), empty.study), large, strict=True)
        ]
        settings = Totals(lesions_dropped=int((~kept & ~found.is_small).sum()), interval_basis=IntervalBasis.THRESHOLDS)
        arrays = {
            MapName.LABELS: _painted(outlines.select(~found.is_small)),
            MapName.UNCERTAINTY: threshold_shift.shift_map(found),
        }
        support = np.where(found.narrower.sizes[small] > 0, 1, 2 / 3)  # the share of the three thresholds that find it
        note = (
            f"A threshold finds normal uptake too; reject that. Regions under {SMALLEST_ML:g} ml at SUV "
            f"{threshold.suv:g} are listed as possibly missed."
        )
        result = completed(empty, scan, lesions, settings, threshold_shift.SCORING, arrays)
        return replace(
            result, candidates=candidates_of(outlines.select(small), support, empty.study), notes=(*empty.notes, note)
        )

    def _of_masks(self, scan: Scan, case: Case, progress: Progress) -> tuple[Scan, OrganMap | None, Result]:
        names = ["The mask"] if len(case.lesions) == 1 else [f"Mask {n + 1}" for n in range(len(case.lesions))]
        given = [read_segmentation(source, scan.grids.values()) for source in case.lesions]
        for each, name in zip(given, names, strict=True):
            check_belongs(each, scan, name)
        scan = _led_by(scan, [layer.volume.grid for each in given for layer in each.layers if layer.names])
        masks = [Mask.of(each, scan.grid, self._labels, name) for each, name in zip(given, names, strict=True)]
        scan = replace(
            scan, notes=tuple(dict.fromkeys([*scan.notes, *(note for mask in masks for note in mask.notes)]))
        )
        context = organs_in(_named_only(masks[0].context), scan.grid)
        if len(masks) == 1:
            return scan, context, self._of_mask(scan, masks[0])
        from uqseg.pipeline.given_members import of_masks  # it needs torch

        empty = self._empty(scan, Origin.PROBABILITY, f"{len(masks)} masks")
        return scan, context, empty if self._withholds(empty) else of_masks(empty, scan, masks, self.options, progress)

    def _of_mask(self, scan: Scan, mask: Mask) -> Result:
        self._refuse_methods("a single mask")
        empty = self._empty(scan, Origin.MASK, "A given mask")
        if self._withholds(empty):
            return empty
        kept = mask.lesions.at_least(self.options.min_volume_ml)
        regions = described(mask.lesions.select(kept), ["lesion 1"] * kept.sum(), empty.study)
        trust = Trust(Level.UNSCORED, "It came as a mask, which says nothing of its certainty.")
        lesions = [
            Lesion(**region, label=1, class_name=mask.class_names[at] or _LESION[1], trust=trust)
            for region, at in zip(regions, np.flatnonzero(kept), strict=True)
        ]
        settings = Totals(lesions_dropped=int((~kept).sum()), interval_basis=IntervalBasis.NONE)
        return completed(
            empty,
            scan,
            lesions,
            settings,
            Scoring(NO_METHOD, {NO_METHOD: UNSCORED}),
            {MapName.LABELS: _painted(mask.lesions)},
        )

    def _of_maps(self, scan: Scan, case: Case, progress: Progress) -> tuple[Scan, None, Result]:
        from uqseg.pipeline.given_members import GivenMaps  # it needs torch

        maps = GivenMaps(case.probability, scan, self._labels)
        scan = _led_by(scan, [maps.grid])
        count = len(case.probability)
        empty = self._empty(scan, Origin.PROBABILITY, f"{count} probability maps" if count > 1 else "A probability map")
        return scan, None, empty if self._withholds(empty) else maps.findings(empty, scan, self.options, progress)

    def _empty(self, scan: Scan, origin: Origin, name: str) -> Result:
        model = ModelRecord(name=name, origin=origin, channels=tuple(scan.images), labels=_LESION, lesion_labels=(1,))
        return Result(
            study=Study.of(scan.grid, scan.images),
            check=ScanCheck.of(list(own_checks(scan, registered=self.options.registered)) or [_NO_PET]),
            provenance=provenance_without_network(model, self.options),
            notes=tuple(notes_on(scan, replace(self.options, fast=False))),
        )

    def _withholds(self, empty: Result) -> bool:
        return empty.flagged and not self.options.keep_flagged

    def _refuse_methods(self, what: str) -> None:
        if wished := {self.options.method, *self.options.also} - {Options.method}:
            raise InputError(f"The method {min(wished)} needs probabilities, and {what} has none; leave it out.")


def _led_by(scan: Scan, grids: Sequence[Grid]) -> Scan:
    """Results lie on the grid that the outlines were made on, so that no volume changes; or else on the finest."""
    own = list(scan.grids.values())[::-1]
    if exact := [grid for grid in own if all(corner_on(each, grid) is not None for each in grids)]:
        return scan.led_by(exact[0])
    covering = [grid for grid in own if all(grid.holds(each.corners_lps().mean(0)) for each in grids)] or own
    note = "The outlines lie on other voxels than the scan and were resampled, so volumes may differ a little."
    return replace(scan.led_by(min(covering, key=lambda grid: grid.voxel_ml)), notes=(*scan.notes, note))


def _named_only(given: Segmentation) -> Segmentation:
    return Segmentation(
        tuple(replace(layer, names={n: name for n, name in layer.names.items() if name}) for layer in given.layers)
    )


def _painted(regions: Regions) -> np.ndarray:
    labels = np.zeros(regions.grid.shape, np.uint8)
    labels[*regions.indices.T] = 1
    return labels
