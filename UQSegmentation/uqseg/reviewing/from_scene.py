"""Save a review that was held in Slicer, whose volumes have lost their DICOM headers on the way."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from uqseg.errors import InputError
from uqseg.export.read_folder import read_folder
from uqseg.export.write_folder import Saved
from uqseg.findings.review import Review
from uqseg.imaging.dicom.series import choose_series
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.files import Source
from uqseg.reviewing.open_review import save_review


def export_review(
    review: Review,
    folder: Path,
    home: Path | None,
    dicom: Mapping[str, list[str] | None],
    plain_files: Mapping[str, str],
) -> Saved:
    """`dicom` has, by role, the files of each scan that came from DICOM; none if they have been lost."""
    study = review.computed.study
    fingerprints, images = dict(study.fingerprints), dict(study.images)
    for role, files in dicom.items():
        if files is not None and role in fingerprints:
            fingerprints[role] = replace(fingerprints[role], from_dicom=True)
            with contextlib.suppress(OSError, KeyError, InputError):  # the result's note will say that they are gone
                images[role] = replace(images[role], dicom_headers=tuple(choose_series(Dicom(files), role)))
    computed = replace(review.computed, study=replace(study, fingerprints=fingerprints, images=images))
    source = None
    if home is not None and home != folder:
        with contextlib.suppress(InputError):  # it only lends its pictures and DICOM headers
            source = read_folder(home)
    scans: dict[str, Source] = {**plain_files, **{role: Dicom(files) for role, files in dicom.items() if files}}
    with_headers = Review(computed, review.events, measured=review.measured)
    return save_review(with_headers, folder, source, scans, is_home=home == folder)
