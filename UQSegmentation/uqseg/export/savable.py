"""A result that can write its files, and reading one back."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from uqseg.export.read_folder import Stored, read_folder
from uqseg.export.write_folder import ResultFolder
from uqseg.findings.result import Result
from uqseg.findings.review import Review


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavableResult(Result):
    """The `Result` that `segment` and `load_result` give.

    Attributes:
        dicom_note: Why its folder has no DICOM SEG, if the scan came from DICOM.

    Example:
        >>> result.save("copy")
        >>> uqseg.load_result("copy").table == result.table
        True
    """

    dicom_note: str | None = None
    _origin: Result | Review | Stored | None = field(default=None, init=False)

    @classmethod
    def of(cls, shown: Result, origin: Result | Review | Stored, dicom_note: str | None = None) -> SavableResult:
        # `shown` may have decisions in it. `origin` is the model's own result, a review of it, or their folder.
        result = cls(**{each.name: getattr(shown, each.name) for each in fields(Result)}, dicom_note=dicom_note)
        object.__setattr__(result, "_origin", origin)
        return result

    @property
    def summary(self) -> dict[str, Any]:
        return super().summary | ({"dicom_note": self.dicom_note} if self.dicom_note else {})

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write its files. Another result there moves to `previous/`, and the review there carries over to this one.

        Raises:
            InputError: If the folder cannot be written, or has a file of the user's under one of the names.
        """
        if isinstance(self._origin, Stored):
            ResultFolder(Path(folder)).save_review(self._origin.review, self._origin)
        elif isinstance(self._origin, Review):
            ResultFolder(Path(folder)).save_review(self._origin)
        else:
            ResultFolder(Path(folder)).save_result(self._origin or self)


def load_result(folder: str | os.PathLike[str]) -> SavableResult:
    """Read a saved result as its files show it, with any reader's decisions. To change those, use `open_review`.

    Args:
        folder: That of one scan, from any release.

    Raises:
        InputError: If it holds no result, or one whose images were replaced or damaged since.

    Example:
        >>> uqseg.load_result("result").totals == result.totals
        True
    """
    stored = read_folder(Path(folder).expanduser())
    return SavableResult.of(stored.review.result, stored, stored.dicom_note)
