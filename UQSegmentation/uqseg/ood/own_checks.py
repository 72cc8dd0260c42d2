"""The checks of a scan that need neither a network nor a reference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from uqseg.findings.scan_check import Check
from uqseg.imaging.scan import Scan
from uqseg.ood import physics, protocol
from uqseg.ood.alignment import check_alignment
from uqseg.ood.overview import Overview


def own_checks(
    scan: Scan, *, registered: bool, tracer: Sequence[Check] = (), is_fed_as_suv: bool = False
) -> Iterator[Check]:
    """As far as they apply to its images. `tracer` is a model's own check of that, to go in its place."""
    ct, pet = scan.ct, scan.pet
    if pet is None:
        return
    view = None if ct is None else Overview.of(ct, pet)
    if ct is not None and view is not None:
        yield protocol.check_study(ct.acquisition, pet.acquisition, registered=registered)
        yield check_alignment(view)
    yield from tracer
    yield protocol.check_uptake_time(pet.acquisition)
    yield protocol.check_dose(pet.acquisition)
    yield physics.check_uptake(pet, view, is_suv=pet.suv_source is not None or is_fed_as_suv)
    yield physics.check_scaling(pet)
    yield physics.check_saturation(pet)
