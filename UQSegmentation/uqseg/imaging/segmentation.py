"""Named segments, such as lesions or organs, on a grid of their own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.volume import Volume

_HIGHEST_LABEL = 65535


@dataclass(frozen=True, eq=False)
class Layer:
    """A label map. `names` has each label that is a segment, with None if it has no name."""

    volume: Volume
    names: Mapping[int, str | None]

    @classmethod
    def of(cls, volume: Volume, names: Mapping[int, str], what: str) -> Layer:
        """Every label that it holds is a segment."""
        array = volume.array
        values = np.unique(array[array != 0]).astype(float)
        labels = values.round()
        if not (np.abs(values - labels) < 1e-3).all() or not ((labels > 0) & (labels <= _HIGHEST_LABEL)).all():
            is_probability = values[0] > 0 and values[-1] <= 1
            raise InputError(
                f"{what} is not a label map: its values run from {values[0]:.4g} to {values[-1]:.4g}, and should be "
                f"whole numbers from 0; {'give it as --probability' if is_probability else 'check the file'}."
            )
        if array.dtype not in (np.uint8, np.uint16):
            array = (array.round() if array.dtype.kind == "f" else array).astype(np.uint16)
        return cls(Volume(array, volume.grid), {label: names.get(label) for label in map(int, labels)})


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Segments that overlap lie on different layers. Only DICOM says which `frame_of_reference` they are in."""

    layers: tuple[Layer, ...]
    frame_of_reference: str | None = None

    @classmethod
    def of(cls, volume: Volume, names: Mapping[int, str], what: str) -> Segmentation:
        return cls((Layer.of(volume, names, what),))
