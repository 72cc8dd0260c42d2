"""What a result records about how it was made."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import uqseg
from uqseg.findings.provenance import Device, ModelRecord, Provenance, Software
from uqseg.imaging.scan import Scan
from uqseg.ood.protocol import are_apart
from uqseg.options import Options
from uqseg.plain import to_plain

if TYPE_CHECKING:
    from uqseg.model.device import DeviceChoice
    from uqseg.model.model import Model


def provenance_of(model: Model, options: Options, device: DeviceChoice) -> Provenance:
    import torch

    return Provenance(
        created=_now(),
        software=Software(uqseg.__version__, str(torch.__version__)),
        device=Device(str(device.device), device.reason),
        options=to_plain(options) | {"folds": list(model.sha256), "reference": bool(options.reference)},
        model=ModelRecord(
            name=model.name,
            notice=model.settings.notice,
            configuration=model.configuration,
            trainer=model.trainer,
            weights_sha256=model.sha256,
            mirror_axes=model.mirror_axes,
            orientation=model.orientation,
            channels=model.settings.channels,
            labels=model.dataset.label_names,
            lesion_labels=tuple(sorted(model.classes.lesion_labels)),
        ),
    )


def provenance_without_network(model: ModelRecord, options: Options) -> Provenance:
    plain = to_plain(options) | {"folds": None, "reference": False}
    return Provenance(
        created=_now(),
        software=Software(uqseg.__version__, None),
        device=Device("cpu", "No network was run."),
        options=plain,
        model=model,
    )


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def notes_on(scan: Scan, options: Options) -> list[str]:
    notes = list(scan.notes)
    if scan.pet and not scan.pet.suv_source:
        notes.append("No SUV is shown, because the PET's units are not known; if it is in SUV, say --pet-units suv.")
    if scan.ct and scan.pet and are_apart(scan.ct.acquisition, scan.pet.acquisition):
        notes.append("The CT and the PET were not scanned together, so the anatomy may not match the uptake.")
    if options.fast:
        notes.append("The fast preset was used: it finds fewer lesions and more false ones, and cannot compare passes.")
    return notes
