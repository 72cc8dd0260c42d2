"""Tables that users type, and tables that spreadsheets open."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqseg.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DELIMITERS = ",;\t|"
_MOST_BYTES = 50_000_000


@dataclass(frozen=True)
class TypedRow:
    """Cells by column name, in lower case with underscores. An empty cell is absent."""

    place: str
    cells: dict[str, str]

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise InputError(f"{self.place} has no {column}; fill it in, or delete the row.")
        return self.cells[column]

    def number(self, column: str) -> float:
        """With a decimal point or comma."""
        text = self.text(column)
        if not re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", text) or re.fullmatch(
            r"[1-9]\d?,\d{3}", text
        ):
            raise InputError(f"{self.place} has {text!r} as its {column}; write a plain number, such as 71.5.")
        return float(text.replace(",", "."))


def read_table(path: Path, required: Sequence[str]) -> list[TypedRow]:
    """The rows below the first line that names the required columns, whatever the separator and letter case."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is larger than {_MOST_BYTES // 10**6} MB; check that it is the right table.")
        text = path.read_text("utf-8-sig")
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
            for at, (_, cells) in enumerate(lines):
                if set(required) <= set(header := [_column_name(cell) for cell in cells]):
                    return _rows(path, header, lines[at + 1 :])
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8 text; save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the path.") from error
    raise InputError(f"{path} has no header row with {' and '.join(required)}; add one, and save it as 'CSV UTF-8'.")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """UTF-8 with decimal points in every locale. Text that a spreadsheet would run as a formula gets an apostrophe."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_safe_cell(row.get(column)) for column in columns] for row in rows)


def cell_text(value: Any) -> str:
    return "" if value is None or value != value else f"{value:.7g}" if isinstance(value, float) else str(value)


def _safe_cell(value: Any) -> str:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else cell_text(value)


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _rows(path: Path, header: list[str], lines: list[tuple[int, list[str]]]) -> list[TypedRow]:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path} has the column {min(repeated)} twice; keep one.")
    rows = []
    for number, cells in lines:
        place = f"Line {number} of {path.name}"
        if any(cells[len(header) :]):
            raise InputError(f"{place} has more cells than the header; put quotes around a value with a comma in it.")
        if any(cells) and [_column_name(cell) for cell in cells] != header:
            rows.append(TypedRow(place, {name: cell for name, cell in zip(header, cells, strict=False) if cell}))
    return rows
