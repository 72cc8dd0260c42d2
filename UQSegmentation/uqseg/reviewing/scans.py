"""Find a saved result's scan again, and make sure that it is the same."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from uqseg.cohort.index import Sources
from uqseg.errors import InputError
from uqseg.findings.result import Result
from uqseg.findings.study import Study
from uqseg.imaging.files import Source, read_volume
from uqseg.imaging.scan import as_examined
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions

_ROLES = {"hu_mean": "ct", "suv_max": "pet"}


def by_role(sources: Sources, result: Result) -> dict[str, Source]:
    named: dict[str, Source] = {role: source for role, source in (("ct", sources.ct), ("pet", sources.pet)) if source}
    others = [role for role in result.provenance.model.channels or ["other"] if role not in named]
    for role, source in zip(others, sources.images, strict=False):
        named.setdefault("image" if role == "other" else role, source)
    return {role: source for role, source in named.items() if role in result.study.fingerprints}


def read_study(result: Result, sources: Mapping[str, Source]) -> Study:
    """The result's study with these images in it."""
    images = {}
    for role, source in sources.items():
        if (fingerprint := result.study.fingerprints.get(role)) is None:
            raise InputError(f"The result was made without a {_name(role)}; leave that one out.")
        images[role] = as_examined(read_volume(source, role=role, suv_factors=fingerprint.suv_factors), role)
        if not fingerprint.fits(images[role]):
            raise _another_scan(role)
    study = result.study.with_images(images)
    if study.digest is None:
        _check_by_measuring(result, study)
    return study


def _check_by_measuring(result: Result, study: Study) -> None:
    """Version 1 has no fingerprints, but what it measured must still be there."""
    regions = [region for region in (*result.lesions, *result.candidates) if region.outline]
    listed = Regions.listed(study.grid, [region.voxels for region in regions])
    now = measure_lesions(listed, ct=study.images.get("ct"), pet=study.images.get("pet"))
    for column in now.keys() & _ROLES.keys():
        then = np.array([region[column] for region in regions], float)
        if not np.isclose(now[column], then, rtol=1e-3, atol=1e-3)[np.isfinite(then)].all():
            raise _another_scan(_ROLES[column])


def _another_scan(role: str) -> InputError:
    return InputError(
        f"The {_name(role)} is not the one that the result was made from, so its lesions would be shown over the wrong "
        "scan; put the original back, or run the case again."
    )


def _name(role: str) -> str:
    return role if role == "image" else role.upper()
