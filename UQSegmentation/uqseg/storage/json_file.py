"""The JSON files that users keep: read with a clear error."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import Any

from uqseg.errors import InputError


class LaterVersionError(InputError):
    """The file is from a later release, so it must be neither read nor replaced."""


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
        version = data.get("format_version")
        kind = LaterVersionError if isinstance(version, int) and version > format_version else InputError
        raise kind(
            f"{file} has format version {version!r}, and this release reads up to "
            f"{format_version}; check that it is the right file, or update UQSegmentation."
        )
    return data


def json_bytes(data: Mapping[str, Any]) -> bytes:
    """A file name that is not UTF-8 stays what it is, as an escape."""
    return (json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode(errors="backslashreplace")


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
