"""A batch's tables and index page, from its cases' own results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from uqseg.cohort.case_summary import CaseSummary, marks_in
from uqseg.cohort.index import FORMAT_VERSION, INDEX, CaseStatus, Entry, read_locked_index
from uqseg.errors import InputError
from uqseg.export import layout
from uqseg.export.pages import write_page
from uqseg.export.read_folder import read_summary
from uqseg.findings.result import NOTICE
from uqseg.plain import Row
from uqseg.storage.json_file import parsing
from uqseg.storage.output_folder import Layout, OutputFolder
from uqseg.storage.transaction import drafting, locked
from uqseg.tables import write_table

BATCH_LAYOUT = Layout("batch", INDEX, "cases", FORMAT_VERSION, ("cases.csv", "lesions.csv", "index.html"))
_WEIGHT_OF_DICE = 6


def summarise(top: Path, listed: Sequence[Entry] = ()) -> list[CaseSummary]:
    """Of the `listed` cases, and of every earlier one that has a result. One result is in memory at a time."""
    output = OutputFolder(top, BATCH_LAYOUT)
    with locked(top), drafting(top) as draft:
        earlier = read_locked_index(top) if (top / INDEX).exists() else []
        entries = {entry.folder: entry for entry in earlier if not listed or _has_work(top / entry.folder)}
        entries |= {entry.folder: entry for entry in listed}
        lesion_columns = dict.fromkeys(["case"])
        cases = _by_need([_summary(top, entry, lesion_columns) for entry in entries.values()])
        notices = dict.fromkeys(filter(None, [*(case.get("model_notice") for case in cases), NOTICE]))
        write_table(draft / "cases.csv", list(dict.fromkeys(column for case in cases for column in case)), cases)
        write_table(draft / "lesions.csv", list(lesion_columns), _lesions(top, cases))
        write_page(draft / "index.html", "index.html", cases=cases, notice=" ".join(notices))
        rows = [
            {**case, "message": entry.message, "sources": entry.sources.to_json()}
            for case in cases
            for entry in [entries[case.folder]]
        ]
        output.write_index(draft, {"location": str(top.absolute()), "cases": rows})
        output.publish(draft, keep_earlier=False)
    return cases


def _has_work(folder: Path) -> bool:
    return (folder / layout.SUMMARY).exists() or (folder / layout.REVIEW).exists()


def _summary(top: Path, entry: Entry, lesion_columns: dict[str, None]) -> CaseSummary:
    """It adds the case's columns to `lesion_columns`."""
    if entry.message:
        return CaseSummary.failed(entry, entry.message)
    try:
        document = read_summary(top / entry.folder)
        with parsing(f"The result in {entry.folder}"):
            summary = CaseSummary.of(entry, document)
            if summary.totals is not None:
                lesion_columns |= dict.fromkeys([*document["tables"]["lesions"]["columns"], *marks_in(document)])
    except InputError as error:
        return CaseSummary.failed(entry, str(error))
    return summary


def _lesions(top: Path, cases: Sequence[CaseSummary]) -> Iterator[Row]:
    for case in cases:
        if case.totals is not None:
            document = read_summary(top / case.folder)
            rows = document["tables"].get("lesions", {"rows": []})["rows"]
            yield from ({"case": case.name, **row, **marks_in(document)} for row in rows)


def _by_need(cases: list[CaseSummary]) -> list[CaseSummary]:
    """Flagged, done, reviewed, failed; within each by expected Dice, then expected errors and OOD score together."""

    def ranks(values: list[float]) -> np.ndarray:
        return np.searchsorted(np.sort(values), values)

    def place(at: int) -> tuple[bool, bool, bool, int, str]:
        case = cases[at]
        return case.status is CaseStatus.FAILED, case.is_reviewed, case.status is CaseStatus.DONE, -need[at], case.name

    need = ranks([case.expected_errors for case in cases]) + ranks([case.get("strangeness") or 0 for case in cases])
    need += _WEIGHT_OF_DICE * ranks([-(case.get("expected_dice") or 1) for case in cases])
    ordered = [cases[at] for at in sorted(range(len(cases)), key=place)]
    for number, case in enumerate(ordered, 1):
        case["review_order"] = number
    return ordered
