"""Small arrays as text, so that a correction's slices are saved with the scene."""

from __future__ import annotations

import base64
import zlib
from typing import Any

import numpy as np


def pack(array: np.ndarray) -> dict[str, Any]:
    """For booleans and numbers up to 255."""
    return {
        "shape": array.shape,
        "bytes": base64.b64encode(zlib.compress(np.asarray(array, np.uint8).tobytes(), 1)).decode(),
    }


def unpack(packed: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(packed["bytes"])), np.uint8).reshape(packed["shape"]).copy()
