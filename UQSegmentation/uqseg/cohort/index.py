"""`batch.json`: a batch's cases, in the order in which they need review, and where their scans are."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from uqseg.jsonfile import parsing, read_json

FORMAT_VERSION = 1
INDEX = "batch.json"
CASES = "cases"


def read_index(top: Path) -> list[dict[str, Any]]:
    content = read_json(top / INDEX, format_version=FORMAT_VERSION)
    with parsing(str(top / INDEX)):
        # A folder is always one name below `cases`, whatever the file says.
        return [
            case | {"folder": f"{CASES}/{Path(case['folder']).name}", "status": case["status"]}
            for case in content["cases"]
        ]


def entry_of(folder: Path) -> dict[str, Any] | None:
    """A case folder's entry, if it belongs to a batch."""
    if folder.parent.name != CASES or not (folder.parents[1] / INDEX).is_file():
        return None
    return next((case for case in read_index(folder.parents[1]) if case["folder"] == f"{CASES}/{folder.name}"), None)
