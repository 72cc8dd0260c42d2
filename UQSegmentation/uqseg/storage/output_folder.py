"""A folder that a command writes to, and which of the files in it are that command's own."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqseg.errors import InputError
from uqseg.storage.json_file import LaterVersionError, json_bytes, read_json
from uqseg.storage.single_file import check_writable
from uqseg.storage.transaction import PREVIOUS, commit, settled


@dataclass(frozen=True)
class Layout:
    """`index` is the JSON file that lists the others, and has the key `mark`. `names` are all that it can list."""

    what: str
    index: str
    mark: str
    format_version: int
    names: Sequence[str]


@dataclass(frozen=True)
class OutputFolder:
    """Own files are those that the index lists. In a folder that `is_reserved`, such as a batch's case, all are."""

    path: Path
    layout: Layout
    is_reserved: bool = False

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Before the work: refuse a folder that cannot be written, or where that would replace a user's file."""
        check_writable(self.path)
        with settled(self.path):
            own = self.own_files()
        for given in inputs:
            if given.exists() and any(given.samefile(self.path / name) for name in own):
                raise InputError(f"{given} is an input, and would be replaced; choose another folder, or rename it.")

    def own_files(self) -> dict[str, str | None]:
        """Those that are there, with the digests that they were written with. Any other in the way is refused."""
        layout = self.layout
        present = [name for name in (layout.index, *layout.names) if (self.path / name).exists()]
        listed = self._listed()
        foreign = [name for name in present if name not in listed and not self.is_reserved]
        if (self.path / PREVIOUS).is_file():
            foreign.append(PREVIOUS)
        if foreign:
            raise InputError(
                f"{self.path} has a {foreign[0]} that is not from an earlier {layout.what}, and would be replaced; "
                "choose another folder, or move that file."
            )
        return {name: listed.get(name) for name in present}

    def publish(
        self, draft: Path, *, keep_earlier: bool, staying: Collection[str] = (), copy: Sequence[str] = ()
    ) -> None:
        """Put the draft's files in the place of the own ones, but for those `staying`. The caller holds the lock.

        With `keep_earlier`, all that go move to `previous/`. Otherwise only those do that nothing replaces, or that
        someone has changed since they were written.
        """
        retire = []
        for name, digest in self.own_files().items():
            if name in staying:
                continue
            is_replaced = (draft / name).exists() and (digest is None or digest == sha256_of(self.path / name))
            if keep_earlier or not is_replaced:
                retire.append(name)
        commit(self.path, self.layout.index, retire=retire, copy=copy if keep_earlier else ())

    def write_index(self, draft: Path, content: Mapping[str, Any], staying: Mapping[str, str] | None = None) -> None:
        """With the names and digests of the draft's own files, and of those `staying`."""
        digests = {file.name: sha256_of(file) for file in draft.iterdir() if file.name in self.layout.names}
        digests = dict(sorted({**(staying or {}), **digests}.items()))
        index = {"format_version": self.layout.format_version, **content, "files": list(digests), "sha256": digests}
        (draft / self.layout.index).write_bytes(json_bytes(index))

    def _listed(self) -> dict[str, str | None]:
        layout = self.layout
        try:
            index = read_json(self.path / layout.index, format_version=layout.format_version)
        except LaterVersionError:
            raise
        except InputError:
            return {}
        names, digests = index.get("files", layout.names), index.get("sha256", {})  # version 1 lacks one or both
        if layout.mark not in index or not isinstance(names, list | tuple) or not isinstance(digests, dict):
            return {}
        return {name: digests.get(name) for name in (layout.index, *map(str, names))}


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
