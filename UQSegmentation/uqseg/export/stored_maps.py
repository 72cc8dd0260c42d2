"""A result's maps, unpacked only when they are used."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from nibabel.wrapstruct import WrapStructError

from uqseg.errors import InputError
from uqseg.export.layout import MAP_FILES
from uqseg.findings.kinds import MapName
from uqseg.imaging.grid import Grid
from uqseg.imaging.nifti import array_in
from uqseg.imaging.volume import Volume


class StoredMaps(Mapping[MapName, Volume]):
    """`files` has the content of the folder's files by name."""

    def __init__(self, folder: Path, files: Mapping[str, bytes], grid: Grid) -> None:
        self._folder, self._grid = folder, grid
        self.contents = {name: files[file] for name, file in MAP_FILES.items() if file in files}
        self._unpacked: dict[MapName, Volume] = {}

    def __getitem__(self, name: MapName) -> Volume:
        if name not in self._unpacked:
            self._unpacked[name] = volume_in(self.contents[name], self._grid, self._folder / MAP_FILES[name])
        return self._unpacked[name]

    def __contains__(self, name: object) -> bool:
        return name in self.contents

    def __iter__(self) -> Iterator[MapName]:
        return iter(self.contents)

    def __len__(self) -> int:
        return len(self.contents)


def volume_in(content: bytes, grid: Grid, file: Path) -> Volume:
    try:
        return Volume(array_in(content), grid)
    except (OSError, EOFError, ValueError, zlib.error, WrapStructError) as error:
        raise changed_file(file) from error


def changed_file(file: Path) -> InputError:
    return InputError(
        f"{file} was replaced or damaged after the result was made, so the tables no longer describe it; put the "
        "original back, or run the case again."
    )
