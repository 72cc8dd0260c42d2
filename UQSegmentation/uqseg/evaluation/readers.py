"""Several people's outlines of one structure: one of them draws, and the others judge."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uqseg.evaluation.protocol import Structure
from uqseg.imaging.files import read_volume
from uqseg.pipeline.cases import find_cases


@dataclass(frozen=True, eq=False)
class Readers:
    drawing: Structure
    judges: list[Structure]

    def dice(self, mask: np.ndarray) -> float:
        """The mean over the judges."""
        return float(np.mean([judge.dice(mask) for judge in self.judges]))


def read_readers(folder: Path) -> Iterator[Readers]:
    """In the folder's `readers`, bit k of a voxel is reader k. Who draws goes round from case to case."""
    for number, case in enumerate(find_cases(folder, folder / "readers")):
        scans = [read_volume(path) for path in case.images]
        bits = case.true_labels(scans[0].grid)
        outlines = [(bits >> k) & 1 > 0 for k in range(int(bits.max()).bit_length())]
        structures = [Structure.of(scans, outline, scans[0].grid) for outline in outlines if outline.any()]
        yield Readers(structures.pop(number % len(structures)), structures)
