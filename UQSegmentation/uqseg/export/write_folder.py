"""Save a result or a review in a folder, so that no decision that is there is lost."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from uqseg.errors import InputError
from uqseg.export import layout
from uqseg.export.read_folder import BatchStamp, Stored, digest_of_events, read_events, read_locked_folder
from uqseg.export.render import render
from uqseg.findings import events, version_1
from uqseg.findings.document import to_document
from uqseg.findings.events import Event, joined
from uqseg.findings.result import Result
from uqseg.findings.review import Review
from uqseg.plain import to_plain
from uqseg.storage.json_file import json_bytes, parsing, read_json
from uqseg.storage.output_folder import OutputFolder
from uqseg.storage.transaction import drafting, locked

_LOST = "The earlier result in this folder is damaged, so its decisions could not be carried over; it is in previous/."


@dataclass(frozen=True, eq=False)
class Saved:
    """`review` is what the folder now shows: with other readers' events, and of a newer result if there was one."""

    review: Review
    dicom_note: str | None


class ResultFolder:
    """In one that `is_reserved`, as a batch's cases are, any file with one of our names is ours."""

    def __init__(self, path: Path, *, is_reserved: bool = False) -> None:
        self.path = path.expanduser()
        self._output = OutputFolder(self.path, layout.RESULT_LAYOUT, is_reserved)

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse, before the work, what would make saving fail."""
        self._output.check(inputs)
        read_events(self.path)

    def save_result(self, computed: Result, stamp: BatchStamp | None = None) -> Saved:
        """The result that is there moves to `previous/`, and its review carries over."""
        self.check()
        with locked(self.path):
            try:
                earlier = self._earlier_events()
            except _DamagedReviewError:
                earlier, computed = read_events(self.path), replace(computed, notes=(*computed.notes, _LOST))
            return self._write(Review(computed, earlier), None, stamp, is_new=True)

    def save_review(self, review: Review, source: Stored | None = None, *, is_home: bool = False) -> Saved:
        """Join it with the review that is there. `source` is the folder that it was opened from, as it was then.

        If this is its home, a result that was computed there since stays, and the review carries over to that.
        """
        self.check()
        with locked(self.path):
            present = self._present()
            if present is None or not (is_home or _is_same(present.review.computed, review.computed)):
                joint = Review(review.computed, joined(self._earlier_events(), review.events), measured=review.measured)
                is_of_this = source is not None and _is_same(source.review.computed, review.computed)
                return self._write(joint, source if is_of_this else None, None, is_new=True)
            return self._write(_carried_over(review, present.review), present, present.stamp, is_new=False)

    def set_aside(self) -> None:
        """Move the result to `previous/`. Its review stays, for the next."""
        with locked(self.path), drafting(self.path) as draft:
            with contextlib.suppress(_DamagedReviewError):
                self._draft_review(draft, self._earlier_events())
            self._output.publish(draft, keep_earlier=True, copy=self._review_file())

    def _present(self) -> Stored | None:
        try:
            return read_locked_folder(self.path)
        except InputError:
            return None

    def _earlier_events(self) -> tuple[Event, ...]:
        """Those of `review.json`, and any that a result of version 1 holds."""
        saved = read_events(self.path)
        try:
            with parsing(layout.SUMMARY):
                document = read_json(self.path / layout.SUMMARY)
                holds_some = document["format_version"] == 1 and version_1.has_decisions(document)
        except InputError:
            holds_some = False
        if not holds_some:
            return saved
        if (present := self._present()) is None:
            raise _DamagedReviewError(f"The reviewed result in {self.path} is damaged; choose another folder.")
        return present.review.events

    def _write(self, review: Review, earlier: Stored | None, stamp: BatchStamp | None, *, is_new: bool) -> Saved:
        is_unchanged = earlier is not None and _shows(earlier, review)
        if earlier is not None and is_unchanged and not is_new:
            return Saved(review, earlier.dicom_note)
        with drafting(self.path) as draft:
            self._draft_review(draft, review.events)
            staying = {}
            if earlier is not None and is_unchanged:
                dicom_note = earlier.dicom_note
                for name, content in earlier.files.items():
                    (draft / name).write_bytes(content)
            else:
                # Version 1 is kept whole, since it is not written again in the same form.
                is_new |= earlier is not None and layout.PICTURES not in earlier.files
                if earlier is not None and not is_new:
                    maps = earlier.files.keys() & layout.MAP_FILES.values()
                    staying = {name: hashlib.sha256(earlier.files[name]).hexdigest() for name in maps}
                dicom_note = self._draft_files(draft, review, earlier, stamp, staying, with_maps=is_new)
            self._output.publish(draft, keep_earlier=is_new, staying=staying, copy=self._review_file())
        return Saved(review, dicom_note)

    def _draft_files(
        self,
        draft: Path,
        review: Review,
        earlier: Stored | None,
        stamp: BatchStamp | None,
        staying: dict[str, str],
        *,
        with_maps: bool,
    ) -> str | None:
        pictures = {} if earlier is None else earlier.pictures
        seg = None if earlier is None else earlier.files.get(layout.DICOM_SEG)
        dicom_note = render(review.result, draft, with_maps=with_maps, pictures=pictures, seg=seg)
        document = to_document(review.computed, review.result) | {
            "redrawn": to_plain(review.measured),
            "review_sha256": digest_of_events(review.events),
            "batch_stamp": to_plain(stamp),
        }
        if dicom_note:
            document["dicom_note"] = dicom_note
        self._output.write_index(draft, document, staying)
        return dicom_note

    def _draft_review(self, draft: Path, review_events: tuple[Event, ...]) -> None:
        """Only if there is something new to say, so a run leaves the file alone."""
        if digest_of_events(review_events) != digest_of_events(read_events(self.path)):
            content = {"format_version": events.FORMAT_VERSION, "events": [event.plain for event in review_events]}
            with (draft / layout.REVIEW).open("wb") as file:
                file.write(json_bytes(content))
                file.flush()
                os.fsync(file.fileno())  # of all the files, this one cannot be made again

    def _review_file(self) -> list[str]:
        return [layout.REVIEW] if (self.path / layout.REVIEW).exists() else []


class _DamagedReviewError(InputError):
    """A result of version 1 has decisions, and cannot be read."""


def _carried_over(review: Review, onto: Review) -> Review:
    """The result of `onto` with the events of both, and with the images of `review` as far as they are of its scan."""
    ours, theirs, measured = review.computed.study, onto.computed.study, onto.measured
    if (ours.digest, ours.has_suv) == (theirs.digest, theirs.has_suv):
        study, measured = ours, measured | review.measured
    else:
        fingerprints = theirs.fingerprints
        fitting = {
            role: each for role, each in ours.images.items() if role in fingerprints and fingerprints[role].fits(each)
        }
        study = theirs.with_images(fitting)
    return Review(replace(onto.computed, study=study), joined(onto.events, review.events), measured=measured)


def _is_same(one: Result, other: Result) -> bool:
    uids = [[region.uid for region in (*result.lesions, *result.candidates)] for result in (one, other)]
    return uids[0] == uids[1] and one.provenance == other.provenance and one.study.digest == other.study.digest


def _shows(stored: Stored, review: Review) -> bool:
    """Whether its files are already what would be written."""
    could_gain_a_seg = stored.dicom_note is not None and bool(review.computed.study.images)
    same_events = digest_of_events(stored.review.events) == digest_of_events(review.events)
    return stored.is_intact and same_events and not could_gain_a_seg
