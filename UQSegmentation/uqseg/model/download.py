"""Fetch a catalogue model. It is installed only once it has arrived whole and has loaded."""

from __future__ import annotations

import hashlib
import http.client
import urllib.error
import urllib.request
import zipfile
import zlib
from http import HTTPStatus
from pathlib import Path

from uqseg.errors import InputError, UQSegError
from uqseg.model.catalogue import CATALOGUE, Entry
from uqseg.model.load import load_folder
from uqseg.model.nnunet.folder import find_model
from uqseg.model.settings import ModelSettings, save_settings
from uqseg.progress import Progress, silent
from uqseg.storage.transaction import locked

_CHUNK_BYTES, _PATIENCE_S = 1 << 20, 30


def download(entry: Entry, progress: Progress = silent) -> Path:
    """With the model that finds its organ. One that broke off or was cancelled goes on where it was."""
    if not entry.url.startswith(("https://", "http://")):
        raise InputError(f"The address {entry.url} must begin with https://.")
    if (finder := entry.settings.get("organ_model")) and not CATALOGUE[finder].path.is_file():
        download(CATALOGUE[finder], progress)
    work = entry.path.with_suffix(".part")
    with locked(work, patience_s=0):
        file = work / entry.path.name
        _fetch(entry.url, file, progress)
        progress("Checking the model", 0)
        if fault := _fault_of(file, entry.md5):
            file.unlink()
            raise UQSegError(f"What arrived {fault}, so it was deleted; try again, or check the address.")
        _install(entry, file)
    return entry.path


def _install(entry: Entry, file: Path) -> None:
    try:
        folder = find_model(file / entry.configuration if entry.configuration else file, entry.folds)
        try:
            load_folder(folder, entry.name)
            save_settings(folder, ModelSettings.from_json(entry.settings))
        finally:
            folder.close()
    except InputError as error:
        raise InputError(f"The download is whole, and is kept as {file}, but it cannot be run: {error}") from error
    file.replace(entry.path)


def _fetch(url: str, file: Path, progress: Progress) -> None:
    """A server sends only the rest if its file is still the one that was begun, which `version` records."""
    version = file.with_suffix(".version")
    had = file.stat().st_size if file.exists() and version.exists() else 0
    headers = {"Range": f"bytes={had}-"} if had else {}
    if had and (tag := version.read_text("utf-8")):
        headers["If-Range"] = tag
    arrived = promised = 0
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=_PATIENCE_S) as response:
            arrived = had if response.status == HTTPStatus.PARTIAL_CONTENT else 0
            promised = arrived + int(response.headers.get("Content-Length") or 0)
            with file.open("ab" if arrived else "wb") as stream:
                version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified") or "", "utf-8")
                while chunk := response.read(_CHUNK_BYTES):
                    arrived += stream.write(chunk)
                    progress(f"Downloading {promised / 1e6:.0f} MB", arrived / promised if arrived <= promised else 0)
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
        if (
            getattr(error, "code", None) != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        ):  # which says that nothing is left
            raise UQSegError(f"The download failed ({error}); try again, and it will go on where it was.") from error
    if arrived < promised:
        raise UQSegError(
            f"The download broke off at {arrived / promised:.0%}; try again, and it will go on from there."
        )


def _fault_of(file: Path, md5: str | None) -> str | None:
    """By the publisher's checksum if there is one, and otherwise by those that the zip has for each file."""
    if md5 is not None:
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
        return None if digest.hexdigest() == md5 else "does not have the publisher's checksum"
    try:
        with zipfile.ZipFile(file) as archive:
            return "is a damaged zip" if archive.testzip() else None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return "is not a whole zip"
