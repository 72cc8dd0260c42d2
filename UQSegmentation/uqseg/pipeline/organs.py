"""A scan's organs, from a segmentation or a model; and each lesion's place among them."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uqseg.errors import InputError
from uqseg.findings.kinds import Concern, Level, MapName, Origin
from uqseg.findings.lesion import Lesion, Region
from uqseg.findings.result import Result
from uqseg.imaging.anatomy import NORMAL_UPTAKE, structure_named
from uqseg.imaging.resample import bounding_box
from uqseg.imaging.scan import Scan
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.imaging.segmentation_files import SegmentationSource, read_segmentation, stem_of
from uqseg.lesions.sites import OrganMap, organs_in
from uqseg.model.nnunet.folder import is_model
from uqseg.options import Options
from uqseg.pipeline.inputs import check_belongs
from uqseg.progress import Progress

if TYPE_CHECKING:
    from uqseg.model.model import Model

type FindOrgans = Callable[[Scan, Progress], OrganMap | None]
type OrganSource = SegmentationSource | Model | FindOrgans


def organ_finder(source: OrganSource | None, options: Options) -> FindOrgans:
    """A model is loaded now, and once."""
    if source is None:
        return lambda scan, progress: None
    if callable(source):
        return source
    if hasattr(source, "networks") or (isinstance(source, str | os.PathLike) and is_model(source)):
        from uqseg.pipeline.organ_model import OrganModel

        return OrganModel(source, options)  # type: ignore[arg-type]

    def read(scan: Scan, progress: Progress) -> OrganMap:
        progress("Reading the organs", 0)
        given = read_segmentation(source, scan.grids.values())  # type: ignore[arg-type]
        check_belongs(given, scan, "The map of organs")
        organs = organs_in(given, scan.grid, only_name=_organ_in_name(source))
        if organs is None:
            raise InputError("The map of organs has no organ in it; check that it is the right file.")
        return organs

    return read


def _organ_in_name(source: object) -> str | None:
    """That alone, since the rest of a file's name may be the patient's."""
    stem = stem_of(Path(source)) if isinstance(source, str | os.PathLike) else None
    found = structure_named(stem or "")
    return f"{found.organ} {found.side or ''}".strip() if found.is_known else None


def context_of(result: Result) -> OrganMap | None:
    """The labels of the result's own model that are not lesions."""
    model = result.provenance.model
    context = {label: name for label, name in model.labels.items() if label not in model.lesion_labels}
    if not context or MapName.LABELS not in result.maps:
        return None
    return organs_in(Segmentation((Layer(result.maps[MapName.LABELS], context),)), result.grid)


def cropped_to(scan: Scan, organs: OrganMap | None, wanted: Sequence[str], margin_mm: float) -> Scan:
    """The same grid, of which only the box around these organs is to be examined."""
    named = " and ".join(wanted)
    if organs is None:
        raise InputError(f"The model looks only around the {named}; say where that is with --organs.")
    labels = [label for label, name in organs.names.items() if structure_named(name).organ in wanted]
    box = bounding_box(np.isin(organs.volume.array, labels))
    examined = np.zeros(scan.grid.shape, bool)
    if box is not None:
        margins = (margin_mm / scan.grid.spacing_mm).astype(int).tolist()
        box = tuple(slice(max(0, side.start - by), side.stop + by) for side, by in zip(box, margins, strict=True))
        examined[box] = True if scan.examined is None else scan.examined[box]
    if not examined.any():
        raise InputError(
            f"The model looks only around the {named}, and none was found in this scan; use another model."
        )
    return replace(
        scan, examined=examined, notes=(*scan.notes, f"Only the {named} and {margin_mm:g} mm around were examined.")
    )


def with_sites(result: Result, organs: OrganMap | None) -> Result:
    """Without organs, the model's own other labels serve."""
    organs = organs or context_of(result)
    if organs is None or result.withheld:
        return result

    def placed[Found: Region](region: Found) -> Found:
        return replace(region, measurements=replace(region.measurements, **organs.site_of(region.voxels)._asdict()))

    notes = list(result.notes)
    if any(name == f"label {label}" for label, name in organs.names.items()):
        notes.append(
            "Some organs have no name in their file, so they go by number; a dataset.json beside it can name them."
        )
    return replace(
        result,
        lesions=tuple(_warned(placed(lesion), result) for lesion in result.lesions),
        candidates=tuple(map(placed, result.candidates)),
        maps={**result.maps, MapName.ORGANS: organs.volume},
        organ_names=organs.names,
        notes=tuple(notes),
    )


def _warned(lesion: Lesion, result: Result) -> Lesion:
    """A network has had its say on whether that is a lesion, and a threshold has not."""
    organ, trust = lesion.measurements.organ, lesion.trust
    if organ not in NORMAL_UPTAKE:
        return lesion
    if result.provenance.model.origin is Origin.THRESHOLD:
        trust = replace(trust, level=Level.DOUBTFUL, concern=Concern.LESION, reason="")
    remark = ", where uptake is usually normal" if "pet" in result.study.fingerprints else ""
    return replace(lesion, trust=replace(trust, reason=f"It lies in the {organ}{remark}. {trust.reason}".strip()))
