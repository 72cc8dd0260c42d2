"""The files of a study, wherever they lie: in a folder, in a zip, or listed in a DICOMDIR."""

from __future__ import annotations

import contextlib
import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from uqseg.errors import InputError

MOST_ZIP_BYTES = 16 * 10**9
_MOST_MEMBER_BYTES = 2 * 10**9
_MOST_MEMBERS = 200_000
_PREAMBLE_BYTES = 128
_ENCRYPTED = 0x1
# Older archives leave out the preamble, and start with the file meta group or the identifying group.
_BARE_STARTS = (b"\x02\x00\x00\x00UL", b"\x02\x00\x01\x00OB", b"\x08\x00")


@dataclass(frozen=True)
class StoredFile:
    """A file, or the `member` of one that is a zip."""

    path: Path
    member: str | None = None


class Media(contextlib.ExitStack):
    """Opens stored files. A zip is read where it lies, so that no copy of a patient's files can be left behind."""

    def __init__(self) -> None:
        super().__init__()
        self._zips: dict[Path, zipfile.ZipFile] = {}

    def files(self, source: str | os.PathLike[str] | Sequence[str]) -> list[StoredFile]:
        if not isinstance(source, str | os.PathLike):
            return self._unpacked(dict.fromkeys(map(Path, source)))
        path = Path(source).expanduser()
        if path.is_dir():
            return [StoredFile(file) for file in _files_below(path)]
        return self._unpacked(listed_in(path) if is_dicomdir(path) else [path])

    def open(self, file: StoredFile) -> BinaryIO:
        if file.member is None:
            return file.path.open("rb")
        return cast(BinaryIO, self._zip(file.path).open(file.member))

    def _unpacked(self, paths: Iterable[Path]) -> list[StoredFile]:
        files = []
        for path in paths:
            if _is_zip(path):
                files += [StoredFile(path, name) for name in sorted(self._zip(path).namelist())]
            else:
                files.append(StoredFile(path))
        return files

    def _zip(self, path: Path) -> zipfile.ZipFile:
        if path not in self._zips:
            try:
                archive = self.enter_context(zipfile.ZipFile(path))
            except zipfile.BadZipFile:
                raise InputError("The zip is cut short or damaged; copy or download it again.") from None
            _check_members(archive.infolist())
            self._zips[path] = archive
        return self._zips[path]


def starts_like_dicom(stream: BinaryIO) -> bool:
    start = stream.read(_PREAMBLE_BYTES + 4)
    stream.seek(0)
    return start[_PREAMBLE_BYTES:] == b"DICM" or start.startswith(_BARE_STARTS)


def may_hold_dicom(path: Path) -> bool:
    """Whether it is a folder, a zip or a DICOM file."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as stream:
        return starts_like_dicom(stream) or _is_zip(path)


def is_dicomdir(path: Path) -> bool:
    return _as_on_a_disc(path.name) == "DICOMDIR" and path.is_file()


def listed_in(dicomdir: Path) -> list[Path]:
    """The files below its folder that it names; all of them if it is damaged, or they have been renamed."""
    import pydicom  # slow to load

    listed = set()
    with contextlib.suppress(Exception):  # damage surfaces as any of a dozen types
        records = pydicom.dcmread(dicomdir).DirectoryRecordSequence
        names = [record.ReferencedFileID for record in records if record.get("ReferencedFileID")]
        listed = {_as_on_a_disc(name if isinstance(name, str) else "/".join(name)) for name in names}
    folder = dicomdir.parent
    below = {file: _as_on_a_disc(file.relative_to(folder).as_posix()) for file in _files_below(folder)}
    if not listed or not listed <= set(below.values()):
        return list(below)
    return [file for file, name in below.items() if name in listed]


def _as_on_a_disc(name: str) -> str:
    """Some systems show a disc's names in lower case, or with a version."""
    return re.sub(r"\.?(;1)?$", "", name.upper())


def _files_below(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def _is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04"


def _check_members(members: Sequence[zipfile.ZipInfo]) -> None:
    """`zipfile` never yields more than the size that a member states."""
    sizes = [member.file_size for member in members]
    if sum(sizes) > MOST_ZIP_BYTES or max(sizes, default=0) > _MOST_MEMBER_BYTES or len(sizes) > _MOST_MEMBERS:
        raise InputError(
            f"The zip unpacks to {sum(sizes) / 1e9:.1f} GB in {len(sizes):,} files, which is too much to read in "
            "place; unpack the study that you need, and give its folder."
        )
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError("The zip is locked with a password; unpack it, and give the folder.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("The zip is packed by an unusual method; unpack it, and give the folder.")
