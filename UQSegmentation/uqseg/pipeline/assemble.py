"""Regions become a result's lesions, whatever found them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uqseg.findings.intervals import bounds_of, totals_of
from uqseg.findings.kinds import MapName
from uqseg.findings.lesion import Candidate, Lesion, Measurements, records_of, uid_of
from uqseg.findings.result import Result
from uqseg.findings.scoring import Scoring
from uqseg.findings.study import Study
from uqseg.findings.totals import Totals
from uqseg.imaging.outline import Outline
from uqseg.imaging.scan import Scan
from uqseg.imaging.volume import Volume
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions


def described(regions: Regions, kinds: Sequence[str], study: Study) -> list[dict[str, Any]]:
    """The fields that lesions and candidates share."""
    columns = measure_lesions(regions, ct=study.images.get("ct"), pet=study.images.get("pet"))
    parts = zip(map(Outline.of, regions), records_of(Measurements, columns), kinds, strict=True)
    return [
        {"id": number, "uid": uid_of(study.digest, kind, outline.digest), "outline": outline, "measurements": measured}
        for number, (outline, measured, kind) in enumerate(parts, 1)
    ]


def candidates_of(regions: Regions, support: np.ndarray, study: Study) -> tuple[Candidate, ...]:
    fields = described(regions, ["candidate"] * len(regions), study)
    return tuple(Candidate(**region, support=each) for region, each in zip(fields, support.tolist(), strict=True))


def completed(
    empty: Result,
    scan: Scan,
    lesions: Sequence[Lesion],
    settings: Totals,
    scoring: Scoring,
    arrays: Mapping[MapName, np.ndarray | None],
) -> Result:
    """`empty` has the study, the check and the provenance. `settings` has what the totals do not get from lesions."""
    settings = replace(settings, partial=scan.partial, has_suv=empty.study.has_suv)
    bounded = tuple(replace(lesion, bounds=bounds_of(lesion, settings)) for lesion in lesions)
    arrays = {**arrays, MapName.EXAMINED: None if scan.examined is None else scan.examined.view(np.uint8)}
    maps = {name: Volume(array, scan.grid) for name, array in arrays.items() if array is not None}
    return replace(
        empty, lesions=bounded, totals=totals_of(bounded, like=settings), scoring=scoring, maps={**maps, **empty.maps}
    )
