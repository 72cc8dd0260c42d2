"""Know a case's inputs by their content, so that moving, copying or touching them changes nothing."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uqseg.cohort.index import Sources
from uqseg.imaging.dicom.media import is_dicomdir, listed_in
from uqseg.imaging.files import paths_of
from uqseg.storage.output_folder import sha256_of


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=list).encode()).hexdigest()[:24]


def are_at_hand(sources: Sources) -> bool:
    return all(path.exists() for path in paths_of(sources.ct, sources.pet, *sources.images))


def digest_of_files(sources: Sources) -> str:
    channels = [paths_of(source) for source in (sources.ct, sources.pet, *sources.images)]
    distinct = {path for paths in channels for path in paths}
    digests = {path: _digests_in(path) for path in distinct}
    return digest_of([[digests[path] for path in paths] for paths in channels])


def digest_of_paths(paths: Sequence[Path]) -> str:
    return digest_of(list(map(_digests_in, paths)))


def _digests_in(path: Path) -> list[str]:
    return sorted({sha256_of(file) for file in _files_of(path)})


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        found = [file for file in path.rglob("*") if not file.name.startswith(".")]
    elif is_dicomdir(path):
        found = listed_in(path)
    elif path.suffix in (".nhdr", ".mhd") and path.exists():  # its voxels lie in a file of the same name beside it
        found = [file for file in path.parent.iterdir() if file.name.startswith(f"{path.stem}.")]
    else:
        found = [path]
    return [file for file in found if file.is_file()]
