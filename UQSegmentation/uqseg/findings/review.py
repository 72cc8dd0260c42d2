"""What people decided about a result."""

from __future__ import annotations

import getpass
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from uqseg.errors import InputError
from uqseg.findings.events import Accept, Add, Event, Redraw, Reject, Undo, clicked_uid, in_force, joined
from uqseg.findings.kinds import Decision, MapName
from uqseg.findings.lesion import Candidate, Lesion, Measurements, Region, records_of, uid_of
from uqseg.findings.replay import Replay, Standing, overlapping, sighting_of
from uqseg.findings.result import Result
from uqseg.findings.scoring import MethodRecord
from uqseg.findings.study import Study
from uqseg.findings.totals import Totals
from uqseg.imaging.anatomy import structure_named
from uqseg.imaging.outline import Outline
from uqseg.imaging.volume import Volume
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions
from uqseg.lesions.sites import OrganMap
from uqseg.plain import Row


class Review:
    """A result and the list of what readers did to it. `open_review` gives one that can be saved.

    Args:
        computed: What the model found.
        events: What has been done so far.
        reader: The name that new events get. By default the user's login name.
        measured: The measurements of redrawn outlines, by their digests, so that these need no scan.

    Example:
        >>> review = uqseg.Review(result)
        >>> review.reject(review.lesions[0].id)  # the least certain
        >>> review.totals.lesion_count == result.totals.lesion_count - 1
        True
    """

    def __init__(
        self,
        computed: Result,
        events: Iterable[Event] = (),
        *,
        reader: str | None = None,
        measured: Mapping[str, Measurements] | None = None,
    ) -> None:
        self.reader = reader or _login_name()
        self._begin(computed, events, measured or {})

    def __repr__(self) -> str:
        left = sum(lesion.needs_decision for lesion in self.result.lesions)
        return f"Review({len(self.result.lesions)} lesions, {left} to decide)"

    @property
    def events(self) -> tuple[Event, ...]:
        """All that was ever done, oldest first, with what was undone."""
        return self._events

    @property
    def result(self) -> Result:
        """The result as it stands, with the decisions and edits. `computed` stays the model's own."""
        return self._replay.result

    @property
    def lesions(self) -> list[Lesion]:
        """The least certain first, rejected ones included."""
        return sorted(self.result.lesions, key=self.method.urgency, reverse=True)

    @property
    def candidates(self) -> list[Candidate]:
        """The possibly missed regions that have not been added."""
        return [region for region in self.result.candidates if region.decision is None]

    @property
    def totals(self) -> Totals | None:
        """With intervals from the doubt that is left. None if the scan was flagged and its lesions withheld."""
        return self.result.totals

    @property
    def table(self) -> list[Row]:
        """The rows of `lesions.csv`, as plain dictionaries."""
        return self.result.table

    @property
    def method(self) -> MethodRecord:
        """The uncertainty method that ranks the lesions."""
        assert self.computed.scoring is not None  # there is no lesion to rank without it
        return self.computed.scoring.chosen

    @property
    def can_undo(self) -> bool:
        """Whether `undo` would do anything."""
        return self._last_undoable() is not None

    def lesion(self, number: int) -> Lesion:
        """The one with this id. Like every method that takes an id, it raises `InputError` if there is none."""
        return _with_id(self.result.lesions, number, "lesion")

    def candidate(self, number: int) -> Candidate:
        """The possibly missed region with this id."""
        return _with_id(self.result.candidates, number, "possibly missed region")

    def lesion_at(self, voxel: Sequence[int]) -> Lesion | None:
        """The one that holds this voxel, given as three indices. One that counts comes before a rejected one."""
        holding = [lesion for lesion in self.result.lesions if lesion.outline.holds(np.array([voxel]))[0]]
        return min(holding, key=lambda lesion: lesion.decision is Decision.REJECTED, default=None)

    def beyond(self, position: float) -> list[int]:
        """The ids of the untouched lesions at or past a place on the method's scale, from 0 (certain) to 1."""
        return [lesion.id for lesion in self._untouched if max(0, self.method.position(lesion)) >= position]

    def accept(self, *numbers: int) -> None:
        """Accept the lesions with these ids, as one step."""
        if numbers:
            self._record(Accept, lesions=tuple(self._standing(number).sighting() for number in numbers))

    def reject(self, *numbers: int) -> None:
        """Reject the lesions with these ids, as one step. They leave the totals, and stay in the table."""
        if numbers:
            self._record(Reject, lesions=tuple(self._standing(number).sighting() for number in numbers))

    def in_organ(self, organ: str) -> list[int]:
        """The ids of the untouched lesions in an organ, such as "bladder", on either side."""
        wanted, known = (
            structure_named(organ).organ,
            {structure_named(name).organ for name in self.computed.organ_names.values()},
        )
        if wanted not in known:
            have = f"its organs are {', '.join(sorted(known))}" if known else "run it again with --organs"
            raise InputError(f"This result knows no {wanted}; {have}.")
        return [lesion.id for lesion in self._untouched if lesion.measurements.organ == wanted]

    def reject_organ(self, organ: str) -> None:
        """Reject those of `in_organ` as normal uptake, in one step. What a reader has accepted or edited stays."""
        self.reject(*self.in_organ(organ))

    def redraw(self, number: int, mask: np.ndarray | Outline) -> None:
        """Give a lesion another outline, as a boolean array of the grid's shape, and measure it. Empty erases it."""
        standing, outline = self._standing(number), self._outline_of(mask)
        if outline != standing.outline:
            self._prepare_to_measure()
            self._measure(outline)
            self._record(Redraw, lesion=standing.sighting(), outline=outline)

    def add(self, mask: np.ndarray | Outline, *, label: int | None = None, clicked: bool = False) -> int:
        """Add a lesion, as a boolean array of the grid's shape, and return its id.

        `label` is its class. `clicked` says that the reader did not draw it, but had it outlined from a click.
        """
        outline = self._outline_of(mask)
        if not outline:
            raise InputError("The mask is empty; mark the new lesion's voxels in it.")
        self._prepare_to_measure()
        measured = self._measure(outline)
        uid = clicked_uid(self.computed.study.digest, self._next_id, outline) if clicked else uid_of(uuid.uuid4())
        region = Candidate(id=0, uid=uid, outline=outline, measurements=measured, support=None)
        return self._add(region, label, by_hand=True)

    def add_missed(self, number: int, *, label: int | None = None) -> int:
        """Make the possibly missed region with this id a lesion, and return the lesion's id."""
        region = self.candidate(number)
        if region.decision is not None:
            raise InputError(f"The possibly missed region {number} has already been added.")
        return self._add(region, label, by_hand=False)

    def undo(self) -> Event | None:
        """Take back this reader's last step, also one from before the review was saved. Returns it, if there is one."""
        event = self._last_undoable()
        if event is not None:
            self._record(Undo, undone=event.id)
        return event

    def join(self, events: Iterable[Event]) -> None:
        """Take in what was done in another copy of this review. Where the two disagree, the later step stands."""
        self._set_events(joined(self.events, events))

    def _begin(self, computed: Result, events: Iterable[Event], measured: Mapping[str, Measurements]) -> None:
        self.computed, self.measured = computed, dict(measured)
        self._of_candidates = {region.outline: region.measurements for region in computed.candidates}
        self._events = joined(events)
        self._replayed: Replay | None = None

    @property
    def _replay(self) -> Replay:
        if self._replayed is None:
            self._replayed = Replay(self.computed, self._events, self._measure)
        return self._replayed

    @property
    def _untouched(self) -> list[Lesion]:
        return [lesion for lesion in self.result.lesions if lesion.decision is None and not lesion.edited]

    @property
    def _next_id(self) -> int:
        return max((lesion.id for lesion in self.result.lesions), default=0) + 1

    def _set_events(self, events: Sequence[Event]) -> None:
        self._events, self._replayed = tuple(events), None

    def _study(self) -> Study:
        """With the images that are at hand."""
        return self.computed.study

    def _organs(self) -> Volume | None:
        return self.computed.maps.get(MapName.ORGANS)

    def _prepare_to_measure(self) -> None:
        if absent := self._study().absent_roles:
            given = ", ".join(f"{role}=..." for role in absent)
            raise InputError(f"A new outline is measured on the scan; give it, as in open_review(folder, {given}).")

    def _last_undoable(self) -> Event | None:
        return next((event for event in reversed(in_force(self.events)) if self._may_undo(event)), None)

    def _may_undo(self, event: Event) -> bool:
        return event.reader == self.reader and self._replay.has_applied(event)

    def _standing(self, number: int) -> Standing:
        uid = self.lesion(number).uid
        return self._replay.standings[uid]

    def _add(self, region: Candidate, label: int | None, *, by_hand: bool) -> int:
        model = self.computed.provenance.model
        if self.computed.withheld:
            raise InputError("The scan was flagged and its lesions withheld; run it again with keep_flagged first.")
        if label is not None and label not in model.lesion_labels:
            raise InputError(f"The label {label!r} is not one of the lesion labels, {list(model.lesion_labels)}.")
        seen = sighting_of(region, label or model.only_lesion_label, self._next_id)
        overlapped = bool(overlapping(region.outline, [lesion.outline for lesion in self.computed.lesions]))
        self._record(Add, lesion=seen, by_hand=by_hand, overlapped=overlapped)
        return self._replay.standings[region.uid].found.id

    def _record(self, kind: type[Event], **details: Any) -> None:
        """Never before an event that the reader has seen, whatever the two computers' clocks say."""
        time, last = datetime.now(UTC), self._events[-1].time if self._events else None
        if last is not None:
            time = max(time, last + timedelta(milliseconds=1))
        study = self.computed.study
        event = kind(id=uuid.uuid4().hex, reader=self.reader, time=time, scan=study.digest, grid=study.grid, **details)
        self._set_events((*self._events, event))

    def _outline_of(self, mask: np.ndarray | Outline) -> Outline:
        shape = self.computed.grid.shape
        if isinstance(mask, Outline):
            if min(mask.corner) < 0 or (np.add(mask.corner, mask.shape) > shape).any():
                raise InputError(f"The outline reaches beyond the scan, whose shape is {shape}.")
            return mask
        if not isinstance(mask, np.ndarray) or mask.shape != shape:
            given = mask.shape if isinstance(mask, np.ndarray) else f"a {type(mask).__name__}"
            raise InputError(f"The mask must be an array of the result's shape {shape}, not {given}.")
        return Outline.of(np.argwhere(mask > 0))

    def _measure(self, outline: Outline) -> Measurements:
        """What cannot be measured is left empty; an old number never stands for a new outline."""
        if not outline:
            return Measurements(0.0)
        if known := self.measured.get(outline.digest) or self._of_candidates.get(outline):
            return known
        study = self._study()
        regions = Regions.listed(study.grid, [outline.voxels])
        columns = measure_lesions(regions, ct=study.images.get("ct"), pet=study.images.get("pet"))
        (measurements,) = records_of(Measurements, columns)
        if (organs := self._organs()) is not None:
            site = OrganMap(organs, self.computed.organ_names).site_of(outline.voxels)
            measurements = replace(measurements, **site._asdict())
        if not study.absent_roles:
            self.measured[outline.digest] = measurements
        return measurements


def _with_id[Found: Region](regions: Sequence[Found], number: int, what: str) -> Found:
    for region in regions:
        if region.id == number:
            return region
    ids = f"its ids run from 1 to {max(region.id for region in regions)}" if regions else "it has none"
    raise InputError(f"There is no {what} {number!r} in this result; {ids}.")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that runs under a bare user id
        return "unknown"
