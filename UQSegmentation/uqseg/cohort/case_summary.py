"""One case of a batch, as its line in `cases.csv`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from typing import Any

import numpy as np

from uqseg.cohort.index import CaseStatus, Entry
from uqseg.export.render import marks_of
from uqseg.findings.kinds import Decision, Level
from uqseg.findings.lesion import column_of
from uqseg.findings.scan_check import ScanCheck
from uqseg.findings.scoring import COMBINED, THRESHOLD_SHIFT
from uqseg.findings.totals import Totals
from uqseg.plain import Row, from_plain

_REAL_PER_SUPPORT = 0.25  # a possibly missed region's chance of being a lesion, over its support


@dataclass(frozen=True, eq=False)
class CaseSummary(dict[str, Any]):
    """One case of a batch. It is also its row of `cases.csv`, as a dictionary.

    Attributes:
        name: As the case list or the file names gave it.
        folder: Of its result, relative to the batch's.
        status: How it ended. `message` says why, if it failed.
        check: The scan check. None if it failed.
        totals: With any reader's decisions. None if it failed, or its lesions are withheld.
        expected_errors: How many of its undecided lesions are likely false, and of its possibly missed regions real.
        is_reviewed: Whether a reader has been at work on it, and no lesion is left to decide.

    Example:
        >>> case = uqseg.batch("my_model", cases="good_scans", pet_units="suv", out="cohort").cases[0]
        >>> case.status, case.totals.volume_ml == case["volume_ml"]
        (<CaseStatus.DONE: 'done'>, True)
    """

    name: str
    folder: str
    status: CaseStatus
    message: str | None = None
    check: ScanCheck | None = field(default=None, repr=False)
    totals: Totals | None = field(default=None, repr=False)
    expected_errors: float = 0.0
    is_reviewed: bool = False
    cells: InitVar[Row | None] = None

    def __post_init__(self, cells: Row | None) -> None:
        named = {"case": self.name, "folder": self.folder, "status": self.status.value, "message": self.message}
        self.update({"review_order": None} | named | (cells or {}))

    @classmethod
    def failed(cls, entry: Entry, message: str) -> CaseSummary:
        return cls(entry.case, entry.folder, CaseStatus.FAILED, message)

    @classmethod
    def of(cls, entry: Entry, document: Mapping[str, Any]) -> CaseSummary:
        # `document` is the content of its result.json, of any version.
        check = from_plain(ScanCheck, document["ood"])
        status = CaseStatus.FLAGGED if check.flagged else CaseStatus.DONE
        cells = marks_in(document) | {"strangeness": check.score}
        if document["totals"] is None:
            return cls(entry.case, entry.folder, status, None, check, cells=cells)
        totals, lesions = Totals.read(document["totals"]), document["tables"]["lesions"]["rows"]
        missed = [row for row in document["tables"]["possibly_missed"]["rows"] if not row.get("decision")]
        left = [row for row in lesions if row["volume_ml"] and (not row.get("decision") or row.get("another_look"))]
        expected_errors = sum(row.get(COMBINED, row.get(column_of(THRESHOLD_SHIFT))) or 0 for row in left)
        expected_errors += sum(_REAL_PER_SUPPORT * (row["support"] or 1) for row in missed)
        decided = sum(bool(row.get("decision")) for row in lesions)
        cells |= {name: value for name, value in totals.items() if not name.startswith("interval")}
        for name, limits in totals.intervals.items():
            cells[f"{name}_low"], cells[f"{name}_high"] = limits or (None, None)
        cells |= {
            "scan_uncertainty": document["scan_uncertainty"],
            "expected_errors": expected_errors,
            "expected_dice": _expected_dice(lesions) if COMBINED in document["measures"] else None,
            "interval_basis": totals.interval_basis.value,
            "interval_level": totals.interval_level,
            "doubtful": sum(row["level"] == Level.DOUBTFUL for row in lesions),
            "possibly_missed": len(missed),
            "decided": decided,
            "another_look": sum(bool(row.get("another_look")) for row in (*lesions, *missed)),
            "model": document["provenance"]["model"]["name"],
            "method": document["method"],
        }
        is_reviewed = decided > 0 and not left and not cells["another_look"]
        return cls(entry.case, entry.folder, status, None, check, totals, expected_errors, is_reviewed, cells)


def _expected_dice(rows: Sequence[Row]) -> float | None:
    """Of the whole mask, by volume. What a reader has accepted or drawn counts as right."""
    counted = [row for row in rows if row["volume_ml"] and row.get("decision") != Decision.REJECTED]
    dice = [
        1 if row.get("decision") or row.get("edited") else (1 - (row[COMBINED] or 0)) * (row.get("expected_dice") or 1)
        for row in counted
    ]
    return float(np.average(dice, weights=[row["volume_ml"] for row in counted])) if counted else None


def marks_in(document: Mapping[str, Any]) -> Row:
    return marks_of(document["ood"]["status"], document["provenance"]["model"]["notice"])
