"""The rules of a review: what a result becomes under a list of events.

An event holds for a lesion that is unchanged: it has the same voxels and class, with the same values in them. Where a
new run changed the lesion, whatever lies there now needs another look, and an outline that the reader had drawn, or
kept where there is now nothing, comes back as a possibly missed region.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uqseg.findings.events import Accept, Add, Event, Redraw, Reject, Sighting, in_force
from uqseg.findings.intervals import bounds_of, totals_of
from uqseg.findings.kinds import Decision, Level
from uqseg.findings.lesion import Bounds, Candidate, Lesion, Measurements, Region, Trust, uid_of
from uqseg.findings.result import Result
from uqseg.imaging.outline import Outline

_SAME_VALUE = 1e-4
_UNKNOWN_READER = "an earlier reader"


@dataclass(eq=False)
class Standing:
    """Where one lesion stands. `found` is as the model found it or a reader added it."""

    found: Lesion
    redrawn: Outline | None = None
    decision: Decision | None = None
    reader: str | None = None
    another_look: str | None = None
    is_touched: bool = False

    @property
    def outline(self) -> Outline:
        """Before any voxel that it shares with another lesion is taken off."""
        return self.found.outline if self.redrawn is None else self.redrawn

    @property
    def drawn(self) -> str | None:
        return None if self.redrawn is None else self.redrawn.digest

    @property
    def is_the_models(self) -> bool:
        return self.redrawn is None and self.found.trust.level is not Level.ADDED

    def sighting(self) -> Sighting:
        as_found = sighting_of(self.found, self.found.label, self.found.id)
        return replace(as_found, decision=self.decision, drawn=self.drawn)


@dataclass(eq=False)
class _Displaced:
    """A lesion that a reader worked on, and that this result does not have."""

    event: Event
    outline: Outline
    is_drawn: bool = False
    is_rejected: bool = False


def sighting_of(region: Region, label: int | None, number: int) -> Sighting:
    measured = region.measurements
    return Sighting(
        id=number,
        uid=region.uid,
        label=label,
        outline=region.outline,
        hu_mean=measured.hu_mean,
        suv_mean=measured.suv_mean,
    )


def overlapping(outline: Outline, others: Sequence[Outline]) -> list[int]:
    """The places in `others` of those that share a voxel with it."""
    low = np.array([other.corner for other in others]).reshape(-1, 3)
    high = low + np.array([other.shape for other in others]).reshape(-1, 3)
    near = ((low < np.add(outline.corner, outline.shape)) & (high > outline.corner)).all(1)
    return [at for at in np.flatnonzero(near).tolist() if others[at].holds(outline.voxels).any()]


class Replay:
    """`result` is the outcome, and `standings` has each of its lesions by uid."""

    def __init__(self, computed: Result, events: Sequence[Event], measure: Callable[[Outline], Measurements]) -> None:
        self._computed, self._measure, self._scan = computed, measure, computed.study.digest
        self.standings = {lesion.uid: Standing(lesion) for lesion in computed.lesions}
        self._by_outline = {lesion.outline: self.standings[lesion.uid] for lesion in computed.lesions}
        self._displaced: dict[str, _Displaced] = {}
        self._added_regions: list[Outline] = []
        self._applied: dict[str, Event] = {}
        for event in in_force(events):
            if isinstance(event, Add):
                self._add(event)
            elif isinstance(event, Redraw):
                self._redraw(event)
            elif isinstance(event, Accept | Reject):
                for seen in event.lesions:
                    self._decide(event, seen)
        self.result = self._outcome() if self._applied or self._displaced else computed

    def has_applied(self, event: Event) -> bool:
        return event.id in self._applied

    def _decide(self, event: Accept | Reject, seen: Sighting) -> None:
        decision = Decision.ACCEPTED if isinstance(event, Accept) else Decision.REJECTED
        standing = self._find(event, seen)
        if standing is None:
            self._displace(event, seen).is_rejected = decision is Decision.REJECTED
            return
        conflict = None
        if standing.decision not in (None, seen.decision, decision):
            conflict = f"{standing.decision} it"
        elif standing.drawn != seen.drawn:
            conflict = "redrew it"
        self._note(event, standing, conflict)
        standing.decision = decision

    def _redraw(self, event: Redraw) -> None:
        standing = self._find(event, event.lesion)
        if standing is None:
            displaced = self._displace(event, event.lesion)
            displaced.outline, displaced.is_drawn = event.outline, True
            return
        conflict = None
        if standing.drawn != event.lesion.drawn:
            conflict = "redrew it"
        elif standing.decision not in (None, event.lesion.decision):
            conflict = f"{standing.decision} it"
        self._note(event, standing, conflict)
        standing.redrawn = None if event.outline == standing.found.outline else event.outline

    def _add(self, event: Add) -> None:
        seen = event.lesion
        if seen.uid not in self.standings:  # two readers may each have added the same region
            if not self._can_add(event):
                self._displace(event, seen).is_drawn = event.by_hand
                return
            self.standings[seen.uid] = Standing(self._added_lesion(event))
        standing = self.standings[seen.uid]
        self._note(event, standing, "rejected it" if standing.decision is Decision.REJECTED else None)
        standing.decision = Decision.ACCEPTED
        if not event.by_hand:
            self._added_regions.append(seen.outline)

    def _can_add(self, event: Add) -> bool:
        """Not on another scan, and not where a new run has found a lesion itself."""
        outline = event.lesion.outline
        if self._computed.withheld or not event.grid.matches(self._computed.grid):
            return False
        if not event.overlapped and overlapping(outline, list(self._by_outline)):
            return False
        return self._has_same_values(event, event.lesion, self._measure(outline))

    def _added_lesion(self, event: Add) -> Lesion:
        seen, taken = event.lesion, {standing.found.id for standing in self.standings.values()}
        reason = "Drawn by the reader." if event.by_hand else "Added from the possibly missed regions."
        if event.is_clicked:
            reason = "Added from the reader's click."
        names = self._computed.provenance.model.labels
        return Lesion(
            id=max(taken) + 1 if seen.id in taken else seen.id,
            uid=seen.uid,
            label=seen.label,
            class_name=None if seen.label is None else names.get(seen.label),
            outline=seen.outline,
            measurements=self._measure(seen.outline),
            trust=Trust(Level.ADDED, reason),
            edited=event.by_hand,
        )

    def _find(self, event: Event, seen: Sighting) -> Standing | None:
        if seen.uid in self.standings:
            return self.standings[seen.uid]
        standing = self._by_outline.get(seen.outline)
        if standing is None or seen.uid in self._displaced or seen.label not in (None, standing.found.label):
            return None
        is_same = event.grid.matches(self._computed.grid)
        return standing if is_same and self._has_same_values(event, seen, standing.found.measurements) else None

    def _has_same_values(self, event: Event, seen: Sighting, now: Measurements) -> bool:
        if event.scan == self._scan:
            return True
        pairs = [(seen.hu_mean, now.hu_mean), (seen.suv_mean, now.suv_mean)]
        known = [(then, value) for then, value in pairs if then is not None and value is not None]
        if not known:  # then only a review from before scans had digests gets the benefit of the doubt
            return None in (event.scan, self._scan)
        return all(math.isclose(*pair, rel_tol=_SAME_VALUE, abs_tol=_SAME_VALUE) for pair in known)

    def _note(self, event: Event, standing: Standing, unseen: str | None) -> None:
        """`unseen` is what someone else had done to it that this reader did not know of. The later event stands."""
        standing.another_look = unseen and f"Meanwhile, {standing.reader or _UNKNOWN_READER} {unseen}."
        standing.reader, standing.is_touched = event.reader, True
        self._applied[event.id] = event

    def _displace(self, event: Event, seen: Sighting) -> _Displaced:
        displaced = self._displaced.setdefault(seen.uid, _Displaced(event, seen.outline))
        displaced.event = event
        found = list(self._by_outline)
        for at in overlapping(seen.outline.moved(event.grid, self._computed.grid), found):
            standing = self._by_outline[found[at]]
            standing.another_look, standing.is_touched = _displacement_note(event), True
        return displaced

    def _outcome(self) -> Result:
        computed = self._computed
        lesions, offered = self._lesions(), self._offered()
        regions = [*computed.candidates, *offered]
        added = {at for each in self._added_regions for at in overlapping(each, [r.outline for r in regions])}
        candidates = tuple(
            replace(region, decision=Decision.ADDED, another_look=None) if at in added else region
            for at, region in enumerate(regions)
        )
        return replace(
            computed,
            lesions=lesions,
            candidates=candidates,
            totals=computed.totals and totals_of(lesions, like=computed.totals),
            notes=(*computed.notes, *self._notes(lesions, candidates)),
            readers=tuple(dict.fromkeys(map(_who, self._applied.values()))),
        )

    def _lesions(self) -> tuple[Lesion, ...]:
        """So that no voxel counts twice, one that kept lesions share goes to the model's outline, or else the first."""
        standings = sorted(self.standings.values(), key=lambda standing: standing.found.id)
        kept = [standing for standing in standings if standing.decision is not Decision.REJECTED]
        claimed = [standing.outline for standing in kept if standing.is_the_models]
        counted = {}
        for standing in kept:
            if not standing.is_the_models:
                outline = standing.outline
                for at in overlapping(standing.outline, claimed):
                    outline = Outline.of(outline.voxels[~claimed[at].holds(outline.voxels)])
                counted[standing] = outline
                claimed.append(outline)
        return tuple(self._lesion(standing, counted.get(standing, standing.outline)) for standing in standings)

    def _lesion(self, standing: Standing, outline: Outline) -> Lesion:
        lesion = standing.found
        if outline != lesion.outline:
            measured = self._measure(outline)
            lesion = replace(lesion, outline=outline, measurements=measured, bounds=Bounds(), alternatives=None)
        if not standing.is_touched:
            return lesion
        lesion = replace(
            lesion,
            decision=standing.decision,
            edited=lesion.edited or standing.redrawn is not None,
            reader=standing.reader,
            another_look=standing.another_look,
        )
        if lesion.alternatives is None or self._computed.totals is None or not lesion.counts:
            return lesion
        return replace(lesion, bounds=bounds_of(lesion, self._computed.totals))

    def _offered(self) -> list[Candidate]:
        """The displaced outlines that would otherwise be lost."""
        computed, offered = self._computed, list[Candidate]()
        for each in self._displaced.values():
            if each.is_rejected or not each.outline or computed.withheld or not each.event.grid.matches(computed.grid):
                continue
            if each.is_drawn or not overlapping(each.outline, list(self._by_outline)):
                did = "drew" if each.is_drawn else "kept"
                candidate = Candidate(
                    id=len(computed.candidates) + len(offered) + 1,
                    uid=uid_of(self._scan, "offered", each.outline.digest),
                    outline=each.outline,
                    measurements=self._measure(each.outline),
                    support=None,
                    another_look=f"Before the case was computed again, {_who(each.event)} {did} this outline.",
                )
                offered.append(candidate)
        return offered

    def _notes(self, lesions: Sequence[Lesion], candidates: Sequence[Candidate]) -> list[str]:
        notes = []
        if count := len(self._displaced):
            notes.append(
                f"The review has decisions on lesions that this run did not find unchanged ({count}). "
                "They are kept, and not applied."
            )
        for name, regions in (("Lesions", lesions), ("Possibly missed regions", candidates)):
            if numbers := [str(region.id) for region in regions if region.another_look]:
                notes.append(f"{name} that need another look: {', '.join(numbers)}.")
        return notes


def _who(event: Event) -> str:
    return event.reader or _UNKNOWN_READER


def _displacement_note(event: Event) -> str:
    did = {"accept": "accepted", "reject": "rejected", "redraw": "redrew", "add": "added"}[event.kind]
    return f"Before the case was computed again, {_who(event)} {did} a different lesion here."
