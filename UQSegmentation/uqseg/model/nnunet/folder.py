"""Find the trained model in whatever the user points at: a zip, a dataset or trainer folder, a fold or a checkpoint."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from uqseg.errors import InputError
from uqseg.model.catalogue import CATALOGUE
from uqseg.storage.json_file import read_json

STARTER = "starter"
STARTER_FOLDER = Path(__file__).resolve().parents[2] / "starter_model"
_CHECKPOINTS = ("checkpoint_final.pth", "checkpoint_best.pth")
_DEEPEST = 4


@dataclass(frozen=True)
class ModelFolder:
    """A trainer folder, on disk or inside a zip, and the checkpoint of each chosen fold."""

    root: Traversable
    plans: dict[str, Any]
    dataset: dict[str, Any]
    checkpoints: dict[str, Traversable]

    def close(self) -> None:
        """Let go of a zip, which Windows cannot move while it is open."""
        if isinstance(self.root, zipfile.Path):
            self.root.root.close()

    def stamp(self) -> object:
        """Differs once any file that makes up the model has been replaced."""
        files = [f.root.filename if isinstance(f, zipfile.Path) else f for f in self.checkpoints.values()]
        states = [(state.st_size, state.st_mtime_ns) for state in (Path(str(file)).stat() for file in files)]
        return self.plans, self.dataset, list(map(str, self.checkpoints.values())), states


def find_model(where: str | os.PathLike[str], folds: Sequence[int | str] | None = None) -> ModelFolder:
    """Without `folds`: the fold pointed at, or else every numbered fold, or else `fold_all`."""
    named = {STARTER: STARTER_FOLDER} | {name: entry.path for name, entry in CATALOGUE.items()}
    path = named.get(str(where)) or Path(where).expanduser().resolve()
    if str(where) in CATALOGUE and not path.exists():
        raise InputError(f"The model {where} is not here yet; get it with: uqseg models download {where}")
    if not path.exists():
        raise InputError(f"There is no model at {where}; give an nnU-Net folder or zip, or '{STARTER}'.")
    names: Sequence[str] = _CHECKPOINTS
    if path.suffix == ".pth":
        path, names = path.parent, [path.name]
    if fold := _fold_of(path.name):
        path, folds = path.parent, folds or [fold]
    root = _only_trainer_folder(path, _open_zip(path) if path.is_file() else path)
    found = {}
    for entry in sorted(root.iterdir(), key=lambda entry: (len(entry.name), entry.name)):
        if (fold := _fold_of(entry.name)) and entry.is_dir():
            found[fold] = [entry / name for name in names if (entry / name).is_file()]
    if not any(found.values()):
        raise InputError(f"The model {root} has no fold_N/{' or '.join(names)}; copy the whole trained folder.")
    chosen = choose_folds(list(found), folds)
    if empty := [fold for fold in chosen if not found[fold]]:
        whole = ",".join(fold for fold, files in found.items() if files)
        raise InputError(f"fold_{empty[0]} of {root} has no {names[0]}; copy it again, or choose --folds {whole}.")
    checkpoints = {fold: found[fold][0] for fold in chosen}
    return ModelFolder(root, read_json(root / "plans.json"), read_json(root / "dataset.json"), checkpoints)


def choose_folds(present: Sequence[str], wished: Sequence[int | str] | None) -> list[str]:
    chosen = {str(fold) for fold in wished or ()} or set(present) - {"all"} or {"all"}
    if missing := chosen - set(present):
        raise InputError(f"The model has no fold {', '.join(sorted(missing))}; its folds are {', '.join(present)}.")
    return [fold for fold in present if fold in chosen]


def _fold_of(name: str) -> str | None:
    match = re.fullmatch(r"fold_(\d+|all)", name)
    return match[1] if match else None


def _open_zip(path: Path) -> Traversable:
    """Nothing is unpacked: the files are read from the archive."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file; download it again, or give the model's folder.") from error
    for name in archive.namelist():
        if ".." in re.split(r"[/\\]", name) or name.startswith(("/", "\\")):
            raise InputError(f"{path.name} holds a path that leaves the archive ({name}); do not use this file.")
    return zipfile.Path(archive)


def _only_trainer_folder(path: Path, top: Traversable) -> Traversable:
    folders = list(_trainer_folders(top, _DEEPEST))
    current = [folder for folder in folders if (folder / "plans.json").is_file()]
    if len(current) > 1:
        listed = "; ".join(sorted(map(str, current)))
        remedy = "unpack it and give" if path.is_file() else "give"
        raise InputError(f"{path} holds several configurations; {remedy} one of: {listed}")
    if folders and not current:
        raise InputError(f"{path} is an nnU-Net v1 model (plans.pkl), which cannot be run; use an nnU-Net v2 model.")
    if not folders:
        raise InputError(f"{path} holds no nnU-Net model (no plans.json); give the folder that has fold_0 in it.")
    return current[0]


def _trainer_folders(folder: Traversable, depth: int) -> Iterator[Traversable]:
    if (folder / "plans.json").is_file() or (folder / "plans.pkl").is_file():
        yield folder
    elif depth:
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.name.startswith((".", "__MACOSX")):
                yield from _trainer_folders(entry, depth - 1)
