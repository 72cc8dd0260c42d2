"""Typed records to and from what JSON holds, by their annotations.

A class with `to_json` and `from_json` converts itself. A value of the wrong type raises `TypeError`.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, get_args, get_origin, get_type_hints

Row = dict[str, Any]
"""One line of a table, by column."""


def to_plain(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if dataclasses.is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): to_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_plain(each) for each in value]
    if isinstance(value, enum.Enum):
        return value.value
    return value.isoformat() if isinstance(value, datetime) else value


def from_plain[Record](kind: type[Record], plain: Any) -> Record:
    """Keys that the record has no field for are passed over."""
    return _reader(kind)(plain)  # type: ignore[arg-type]


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda plain: plain
    if origin is types.UnionType:  # only ever `X | None`
        read = _reader(arguments[0])
        return lambda plain: None if plain is None else read(plain)
    if origin is tuple:
        read = _reader(arguments[0])
        return lambda plain: tuple(map(read, _checked(plain, list)))
    if origin is Mapping:
        key_kind, read = arguments[0], _reader(arguments[1])
        return lambda plain: {key_kind(key): read(each) for key, each in _checked(plain, dict).items()}
    if hasattr(kind, "from_json"):
        return kind.from_json
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        readers = {name: _reader(hint) for name, hint in get_type_hints(kind).items()}
        return lambda plain: kind(**{name: read(plain[name]) for name, read in readers.items() if name in plain})
    if issubclass(kind, enum.Enum):
        return kind
    if kind is datetime:
        return datetime.fromisoformat
    allowed = (int, float) if kind is float else kind
    return lambda plain: _checked(plain, allowed)


def _checked(plain: Any, allowed: Any) -> Any:
    if not isinstance(plain, allowed):
        raise TypeError(f"{str(plain)[:40]!r} is of the wrong type")
    return plain
