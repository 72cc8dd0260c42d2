"""How a result was made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from uqseg.findings.kinds import Origin


@dataclass(frozen=True)
class Software:
    uqseg: str
    torch: str | None


@dataclass(frozen=True)
class Device:
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    """`weights_sha256` is by fold, and `labels` has the name of each class. Only networks have the settings."""

    name: str
    origin: Origin = Origin.NETWORK
    notice: str | None = None
    configuration: str = ""
    trainer: str = ""
    weights_sha256: Mapping[str, str] = field(default_factory=dict)
    mirror_axes: tuple[int, ...] = ()
    orientation: str = ""
    channels: tuple[str, ...] | None
    labels: Mapping[int, str]
    lesion_labels: tuple[int, ...]

    @property
    def only_lesion_label(self) -> int | None:
        return self.lesion_labels[0] if len(self.lesion_labels) == 1 else None


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """How a result was made. It holds no path, since a path may name the patient.

    Attributes:
        created: When, in UTC.
        software: The versions of `uqseg` and, if a network ran, `torch`.
        device: Its `name`, and the `reason` that it was used.
        options: The fields of `Options`, as the release that made the result had them.
        model: What made the outlines: its `origin`, `name`, `labels`, `weights_sha256` by fold, and its settings.

    Example:
        >>> result.provenance.model.channels
        ('ct', 'pet')
    """

    created: datetime
    software: Software
    device: Device
    options: Mapping[str, Any]
    model: ModelRecord
