"""What the commands show in the terminal."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import uqseg
from uqseg.progress import Progress

if TYPE_CHECKING:
    from uqseg.export.savable import SavableResult

FLAGGED_STATUS = 3


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar on standard error that starts again for each step. In a log it shows only in long steps, and seldom."""
    from tqdm import tqdm

    pause = 0.0 if sys.stderr.isatty() else 5.0
    layout = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"
    bars: dict[str, tqdm] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def show(step: str, fraction: float) -> None:
        if step not in bars:
            close()
            bars[step] = tqdm(
                desc=step, total=1000, bar_format=layout, leave=False, delay=pause, mininterval=max(0.1, pause)
            )
        bars[step].update(round(1000 * fraction) - bars[step].n)

    try:
        yield show
    finally:
        close()


def print_summary(result: SavableResult) -> None:
    from uqseg.export.wording import check_title, interval_title, organ_lines, total_lines

    totals = result.totals
    print(f"{check_title(result.check)}. {result.check.reason}")
    if totals is None:
        print("Its lesions are withheld; --keep-flagged gives them anyway.")
    else:
        for title, value, interval in total_lines(totals):
            print(f"{title}: {value}" + (f" ({interval_title(totals).lower()} {interval})" if interval else ""))
        for organ, count, volume, tlg in organ_lines(result):
            print(f"  {organ}: {', '.join(filter(None, [count, volume, tlg]))}")
        if totals.lesions_dropped:
            print(f"Lesions dropped for their size: {totals.lesions_dropped}")
    if result.readers:
        print(f"These figures include the review by {', '.join(result.readers)}, which was in the folder.")
    print(*filter(None, [*result.notes, result.dicom_note, result.notice]), sep="\n")
    if result.check.score is None and result.provenance.model.origin is uqseg.Origin.NETWORK:
        offer_reference(result.provenance.model.weights_sha256.values())


def offer_reference(weights: Collection[str]) -> None:
    from uqseg.calibration.reviewed_scans import ENOUGH, reviewed_files

    if (count := len(reviewed_files(weights))) >= ENOUGH:
        print(f"{count} reviewed scans could be this model's reference: uqseg commission --reviewed --save-default ...")


def print_table(title: str, rows: list[dict[str, Any]]) -> None:
    """Each estimate with its interval in one cell."""
    columns = [
        name for name in dict.fromkeys(key for row in rows for key in row) if not name.endswith(("_low", "_high"))
    ]

    def cell(row: dict[str, Any], name: str) -> str:
        value = row.get(name, "")
        if f"{name}_low" in row:
            return f"{value:.2f} [{row[f'{name}_low']:.2f}, {row[f'{name}_high']:.2f}]"
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    lines = [columns, *([cell(row, name) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(title, *("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), "", sep="\n")
