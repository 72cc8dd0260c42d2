"""A review that lives in a result's folder."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from uqseg.calibration.reviewed_lessons import note_lesson
from uqseg.calibration.reviewed_scans import note_review
from uqseg.cohort.digests import are_at_hand, digest_of_files
from uqseg.cohort.index import entry_of
from uqseg.cohort.summarise import summarise
from uqseg.errors import InputError
from uqseg.export.read_folder import Stored, read_folder
from uqseg.export.write_folder import ResultFolder, Saved
from uqseg.findings.kinds import Origin
from uqseg.findings.review import Review
from uqseg.findings.study import Study
from uqseg.imaging.files import Source
from uqseg.reviewing.clicked import LesionClick
from uqseg.reviewing.scans import by_role, read_study


class SavableReview(Review):
    """The `Review` that `open_review` gives.

    Attributes:
        folder: Where it was opened from.
        dicom_note: Why the folder has no DICOM SEG, if the scan came from DICOM.

    Example:
        >>> review = uqseg.open_review("result")
        >>> review.accept(1)
        >>> review.save()
        >>> uqseg.open_review("result").undo().kind
        'accept'
    """

    def __init__(self, folder: Path, given: Mapping[str, Source], reader: str | None) -> None:
        self.folder, self._stored = folder, read_folder(folder)
        self.dicom_note = self._stored.dicom_note
        review = self._stored.review
        super().__init__(review.computed, review.events, reader=reader, measured=review.measured)
        self._unread, self._is_at_hand = dict(given), bool(given)
        must_compare = bool(given)
        if not given and (entry := entry_of(folder)):
            self._unread, self._is_at_hand = by_role(entry.sources, self.computed), are_at_hand(entry.sources)
            stamp = self._stored.stamp
            must_compare = self._is_at_hand and (stamp is None or stamp.inputs != digest_of_files(entry.sources))
        self._sources = dict(self._unread)
        if must_compare:
            self.read_scan()

    def read_scan(self) -> Study:
        """The study with its images, if they were given or the case's batch names them.

        Raises:
            InputError: If they cannot be read, or are not those that the result was made from.
        """
        if self._unread:
            study, self._unread = read_study(self.computed, self._unread), {}
            self._begin(replace(self.computed, study=study), self.events, self.measured)
        return self.computed.study

    def add_click(self, voxel: ArrayLike) -> int:
        """Add the lesion at a voxel of the result's grid, given as three indices, and return its id.

        It is outlined as by `ActiveSession.add_click`, and takes no voxel of another lesion.

        Raises:
            InputError: If the voxel is beyond the grid or in a lesion, or the scan was not given.
        """
        click, number = LesionClick(self, self._study().images, voxel), None
        while number is None:
            number = click.take(click.surroundings().grow())
        return number

    def save(self, folder: str | os.PathLike[str] | None = None) -> None:
        """Write `review.json`, and bring the other files, and a batch's tables, in line with it.

        What another reader saved meanwhile is kept, and shows in this review from then on. If the case was computed
        again meanwhile, the review carries over to the new result, whose ids may differ.

        Args:
            folder: Another folder, to get a copy of the result with the review.

        Raises:
            InputError: If the folder has gone or cannot be written, or a file of the user's would be replaced.
        """
        target = self.folder if folder is None else Path(folder).expanduser().absolute()
        if folder is None and not target.is_dir():
            raise InputError(f"The folder {target} has been moved or deleted; give save() the one to write to.")
        if self.dicom_note is not None:
            self._study()  # a SEG may be due now, and there is none to take its headers from
        saved = save_review(self, target, self._stored, self._sources, is_home=target == self.folder)
        if target == self.folder:
            if saved.review.computed.study.digest != self.computed.study.digest:
                self._unread = {}
            self._stored, self.dicom_note = read_folder(target), saved.dicom_note
            self._begin(saved.review.computed, saved.review.events, saved.review.measured)

    def _study(self) -> Study:
        return self.read_scan() if self._is_at_hand else self.computed.study


def open_review(
    folder: str | os.PathLike[str],
    *,
    reader: str | None = None,
    ct: Source | None = None,
    pet: Source | None = None,
    image: Source | None = None,
) -> SavableReview:
    """Open a saved result to accept, reject, redraw and add lesions. Nothing is written until `save`.

    Args:
        folder: Any result's folder, a batch's case too, from any release.
        reader: The name to record. By default the user's login name.
        ct: With `pet`, or `image` for any other first channel, the scan. Only `redraw`, `add` and `add_click` need
            it, and a batch's case finds its own.

    Raises:
        InputError: If the folder holds no result or a damaged one, or the scan is not the one that it was made from.

    Example:
        >>> review = uqseg.open_review("result", reader="AB", ct="ct.nii.gz", pet="pet.nii.gz")
        >>> review.reject(review.lesions[0].id)  # the least certain
        >>> review.redraw(1, (review.result.lesion_ids.array == 1) & (uqseg.read_volume("pet.nii.gz").array > 9))
        >>> review.save()
        >>> uqseg.load_result("result").lesions[0].edited
        True
    """
    given = {role: source for role, source in (("ct", ct), ("pet", pet), ("image", image)) if source is not None}
    return SavableReview(Path(folder).expanduser().absolute(), given, reader)


def save_review(
    review: Review, folder: Path, source: Stored | None, scans: Mapping[str, Source], *, is_home: bool
) -> Saved:
    """If the folder is a case of a batch, the batch's tables follow. `scans` says where the images are, by role."""
    saved = ResultFolder(folder).save_review(review, source, is_home=is_home)
    if entry := entry_of(folder):
        scans = by_role(entry.sources, saved.review.computed)
        summarise(folder.parents[1])
    if saved.review.computed.provenance.model.origin is Origin.NETWORK:
        note_review(saved.review, scans)
        note_lesson(saved.review)
    return saved
