"""Read a checkpoint without letting it run code."""

from __future__ import annotations

import io
import pickle
import re
import warnings
import zipfile
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np
import torch

from uqseg.errors import InputError
from uqseg.storage.json_file import parsing

# nnU-Net logs its losses as NumPy scalars. These build numbers only, under the names of NumPy 1 and 2.
_SCALAR = np.float32().__reduce__()[0]
_NUMPY_SCALARS: list[Any] = [
    *((_SCALAR, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    np.dtype,
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
]


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, torch.Tensor]
    configuration: str
    trainer: str
    mirror_axes: tuple[int, ...]


def read_checkpoint(file: Traversable) -> Checkpoint:
    try:
        content = file.read_bytes()
        if content.startswith(b"version https://git-lfs"):
            raise InputError(f"{file} is a Git LFS pointer, not the weights; fetch them with 'git lfs pull'.")
        stream = io.BytesIO(content)
        if zipfile.is_zipfile(stream) and (part := zipfile.ZipFile(stream).testzip()):  # torch checks no checksum
            raise zipfile.BadZipFile(part)
        with torch.serialization.safe_globals(_NUMPY_SCALARS), warnings.catch_warnings(action="ignore"):
            data = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # damage surfaces as any of a dozen types
        if isinstance(error, pickle.UnpicklingError) and (name := re.search(r"GLOBAL ([\w.]+)", str(error))):
            raise InputError(
                f"{file} could run code when loaded (it calls {name[1]}), so it was refused as unsafe; "
                "ask its author for a checkpoint with weights only."
            ) from error
        raise InputError(f"{file} is truncated, damaged or not a checkpoint; download it again.") from error
    with parsing(f"The checkpoint {file}"):
        # Training under torch.compile or on several GPUs puts a prefix on every name.
        weights = {re.sub(r"^(module\.|_orig_mod\.)+", "", name): w for name, w in data["network_weights"].items()}
        if not all(tensor.sum(dtype=torch.float32).isfinite() for tensor in weights.values()):
            raise InputError(f"{file} holds weights that are NaN or infinite; train or download the model again.")
        mirror_axes = tuple(sorted({int(axis) for axis in data.get("inference_allowed_mirroring_axes") or ()}))
        return Checkpoint(weights, str(data["init_args"]["configuration"]), str(data["trainer_name"]), mirror_axes)
