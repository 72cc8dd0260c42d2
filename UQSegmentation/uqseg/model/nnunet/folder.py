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
NAMED_MODELS = (STARTER, *CATALOGUE)


@dataclass(frozen=True)
class ModelFolder:
    """A trainer folder, on disk or inside a zip, and the checkpoint of each chosen fold."""

    root: Traversable
    plans: dict[str, Any]
    dataset: dict[str, Any]
    checkpoints: dict[str, Traversable]

    @property
    def notes(self) -> list[str]:
        """nnU-Net's own predictor leaves its postprocessing to a later command, too."""
        root: Any = self.root
        for folder in (root, *(each for each in root.iterdir() if each.name.startswith("crossval_results"))):
            if (folder / "postprocessing.pkl").is_file() and b"largest_component" in (
                folder / "postprocessing.pkl"
            ).read_bytes():
                return ["Its postprocessing.pkl, which keeps only a label's largest part, is not applied."]
        return []

    def stage(self, configuration: str) -> ModelFolder:
        """The cascade's earlier stage, which lies beside it, with the same folds where it has them."""
        root: Any = self.root
        beside = [
            each for each in root.parent.iterdir() if _is_of(each, configuration) and (each / "plans.json").is_file()
        ]
        same = [each for each in beside if each.name.rpartition("__")[0] == root.name.rpartition("__")[0]] or beside
        if len(same) != 1:
            raise InputError(
                f"The model is a cascade's second stage, and {len(same)} folders beside it end in "
                f"__{configuration}; put the one of its first stage there."
            )
        return _with_folds(same[0], [f for f in self.checkpoints if (same[0] / f"fold_{f}").is_dir()], _CHECKPOINTS)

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
    path, configuration = _located(where)
    if entry := CATALOGUE.get(str(where)):
        folds = folds or entry.folds
        if not path.exists():
            raise InputError(f"The model {where} is not here yet; get it with: uqseg models download {where}")
    if not path.exists():
        raise InputError(f"There is no model at {where}; give an nnU-Net folder or zip, or '{STARTER}'.")
    names: Sequence[str] = _CHECKPOINTS
    if path.suffix == ".pth":
        path, names = path.parent, [path.name]
    if fold := _fold_of(path.name):
        path, folds = path.parent, folds or [fold]
    return _with_folds(_only_trainer_folder(path, configuration), folds, names)


def is_model(where: str | os.PathLike[str]) -> bool:
    """As against a scan or a segmentation. nnU-Net leaves its plans with its masks too, but no fold."""
    return str(where) in NAMED_MODELS or bool(configurations_in(where))


def configurations_in(where: str | os.PathLike[str]) -> list[str]:
    """Each trained model there, as a path that `find_model` takes."""
    path, configuration = _located(where)
    if _fold_of(path.name) or not (path.is_dir() or zipfile.is_zipfile(path)):
        return [str(path)] if _fold_of(path.name) or path.suffix == ".pth" else []
    folders = _trainer_folders(_open_zip(path) if path.is_file() else path, _DEEPEST)
    trained = (each for each in folders if any(_fold_of(entry.name) for entry in each.iterdir()))
    return sorted(str(each).rstrip("/") for each in trained if _is_of(each, configuration))


def _located(where: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file or folder, and what the rest of the path names within it."""
    if entry := CATALOGUE.get(str(where)):
        return entry.path, entry.configuration
    path = STARTER_FOLDER if str(where) == STARTER else Path(where).expanduser().resolve()
    there = next(each for each in (path, *path.parents) if each.exists())
    is_within = there != path and (there.is_file() or (there == path.parent and re.match(r"[23]d(_|$)", path.name)))
    return (there, path.name) if is_within else (path, None)


def _is_of(folder: Traversable, configuration: str | None) -> bool:
    return configuration in (None, folder.name) or folder.name.endswith(f"__{configuration}")


def _with_folds(root: Traversable, folds: Sequence[int | str] | None, names: Sequence[str]) -> ModelFolder:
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


def _only_trainer_folder(path: Path, configuration: str | None) -> Traversable:
    folders = list(_trainer_folders(_open_zip(path) if path.is_file() else path, _DEEPEST))
    current = [folder for folder in folders if (folder / "plans.json").is_file()]
    chosen = [folder for folder in current if _is_of(folder, configuration)]
    if current and len(chosen) != 1:
        listed = "; ".join(sorted(str(folder).rstrip("/") for folder in chosen or current))
        raise InputError(
            f"{path} holds {'several configurations' if chosen else f'no {configuration}'}; give one of: {listed}"
        )
    if folders and not current:
        raise InputError(f"{path} is an nnU-Net v1 model (plans.pkl), which cannot be run; use an nnU-Net v2 model.")
    if not folders:
        raise InputError(f"{path} holds no nnU-Net model (no plans.json); give the folder that has fold_0 in it.")
    return chosen[0]


def _trainer_folders(folder: Traversable, depth: int) -> Iterator[Traversable]:
    if (folder / "plans.json").is_file() or (folder / "plans.pkl").is_file():
        yield folder
    elif depth:
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.name.startswith((".", "__MACOSX")):
                yield from _trainer_folders(entry, depth - 1)
