"""What readers do, as events. A review only ever gains events, so any two copies of it can be joined."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from uqseg.findings.kinds import Decision
from uqseg.findings.lesion import uid_of
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import Outline
from uqseg.plain import from_plain, to_plain

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A lesion as the reader saw it, with enough to know it again after a new run.

    `outline`, `hu_mean` and `suv_mean` are those that it was found or added with. `drawn` is the digest of the outline
    that had taken that one's place, and `decision` the one that stood.
    """

    id: int
    uid: str = field(repr=False)
    label: int | None
    outline: Outline = field(repr=False)
    hu_mean: float | None = field(repr=False)
    suv_mean: float | None = field(repr=False)
    decision: Decision | None = None
    drawn: str | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Event:
    """One thing that a reader did: an `Accept`, `Reject`, `Redraw`, `Add` or `Undo`.

    Attributes:
        id: Unique, so that two readers' copies of a review can be joined.
        reader: Who did it, and `time` when, in UTC. Both are None for what release 0.1 stored.
        scan: The `digest` of the study that it was done on, and `grid` the one that its outlines lie on.

    Example:
        >>> review = uqseg.Review(result, reader="AB")
        >>> review.reject(1)
        >>> [(event.kind, event.reader) for event in review.events]
        [('reject', 'AB')]
    """

    id: str = field(repr=False)
    reader: str | None
    time: datetime | None
    scan: str | None = field(repr=False)
    grid: Grid = field(repr=False)

    @property
    def kind(self) -> str:
        """Its name in `review.json`."""
        return type(self).__name__.lower()

    @functools.cached_property
    def plain(self) -> dict[str, Any]:
        """As `review.json` holds it."""
        return {"kind": self.kind, **to_plain(self)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Accept(Event):
    lesions: tuple[Sighting, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reject(Event):
    lesions: tuple[Sighting, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Redraw(Event):
    lesion: Sighting
    outline: Outline


@dataclass(frozen=True, eq=False, kw_only=True)
class Add(Event):
    """Of a possibly missed region, unless `by_hand`: drawn, or outlined from a click.

    `overlapped` says that it was put over a lesion of the model.
    """

    lesion: Sighting
    by_hand: bool
    overlapped: bool = False

    @property
    def is_clicked(self) -> bool:
        """Its uid tells, so that this outlasts a save by a release that knows no clicks."""
        return self.lesion.uid == clicked_uid(self.scan, self.lesion.id, self.lesion.outline)


@dataclass(frozen=True, eq=False, kw_only=True)
class Undo(Event):
    undone: str


_KINDS: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in (Accept, Reject, Redraw, Add, Undo)}


def clicked_uid(scan: str | None, number: int, outline: Outline) -> str:
    return uid_of(scan, "clicked", number, outline.digest)


def in_force(events: Sequence[Event]) -> list[Event]:
    undone = {event.undone for event in events if isinstance(event, Undo)}
    return [event for event in events if not isinstance(event, Undo) and event.id not in undone]


def joined(*reviews: Iterable[Event]) -> tuple[Event, ...]:
    """Each event once, in the order of time."""
    unique = {event.id: event for events in reviews for event in events}
    return tuple(sorted(unique.values(), key=lambda event: event.time.timestamp() if event.time else 0))


def event_from_json(plain: Mapping[str, Any]) -> Event:
    return from_plain(_KINDS[plain["kind"]], plain)
