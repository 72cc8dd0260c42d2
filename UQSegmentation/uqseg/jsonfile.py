"""The JSON files that users keep: read with a clear error, written whole or not at all."""

from __future__ import annotations

import json
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from uqseg.errors import InputError


def read_json(file: Traversable, *, format_version: int | None = None) -> dict[str, Any]:
    """One JSON object. With `format_version`, a file from a later release is refused."""
    try:
        data = json.loads(file.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"{file} is missing; check the path, or copy the whole folder again.") from error
    except (OSError, ValueError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file} is damaged or is not JSON ({error}); copy it again.") from error
    if not isinstance(data, dict):
        raise InputError(f"{file} is damaged (it holds no JSON object); copy it again.")
    if format_version is not None and data.get("format_version") not in range(1, format_version + 1):
        raise InputError(
            f"{file} has format version {data.get('format_version')!r}, and this release reads up to "
            f"{format_version}; check that it is the right file, or update UQSegmentation."
        )
    return data


def write_json(path: Path, data: dict[str, Any], *, indent: int | None = 1) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(data, indent=indent, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, with the same ending, which takes the place of `path` only if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Blame the file, not the program, when its contents have an unexpected shape."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError, ArithmeticError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{what} is damaged or incomplete ({detail}); copy it again.") from error
