"""Fetch a catalogue model. It is installed only once it has arrived whole and has loaded."""

from __future__ import annotations

import http.client
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from uqseg.errors import InputError, UQSegError
from uqseg.model.catalogue import Entry
from uqseg.model.load import load_model
from uqseg.model.settings import ModelSettings, save_settings
from uqseg.progress import Progress, silent
from uqseg.storage.single_file import replacing

_CHUNK_BYTES, _PATIENCE_S = 1 << 20, 30


def download(entry: Entry, progress: Progress = silent) -> Path:
    if not entry.url.startswith(("https://", "http://")):
        raise InputError(f"The address {entry.url} must begin with https://.")
    with replacing(entry.path) as draft:
        with draft.open("wb") as file:
            for chunk in _chunks(entry.url, progress):
                file.write(chunk)
        progress("Checking the model", 0)
        folder = load_model(draft).folder
        try:
            save_settings(folder, ModelSettings.from_json(entry.settings))
        finally:
            folder.close()
    return entry.path


def _chunks(url: str, progress: Progress) -> Iterator[bytes]:
    try:
        with urllib.request.urlopen(url, timeout=_PATIENCE_S) as response:
            promised, arrived = int(response.headers.get("Content-Length") or 0), 0
            while chunk := response.read(_CHUNK_BYTES):
                arrived += len(chunk)
                progress("Downloading", min(1, arrived / promised) if promised else 0)
                yield chunk
    except (OSError, http.client.HTTPException) as error:
        raise UQSegError(f"The download failed ({error}), and nothing was installed; try again.") from error
    if arrived < promised:
        raise UQSegError(f"The download broke off at {arrived / promised:.0%}, and nothing was installed; try again.")
