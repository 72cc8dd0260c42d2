"""The slice loop, with a known label in the user's place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.errors import InputError
from uqseg.imaging.distance import signed_distance_mm
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import bounding_box, resample
from uqseg.imaging.volume import Volume
from uqseg.walker.box import corner_of
from uqseg.walker.plane import Plane
from uqseg.walker.session import ActiveSession

# The session's strategy, and how the next slice is chosen.
METHODS = {
    "default": ("default", "next_slice"),
    "oblique": ("default", "next_plane"),
    "clicks": ("default", "click"),
    "paper": ("paper", "next_slice"),
    "paper-oblique": ("paper", "next_plane"),
    "ensemble": ("ensemble", "next_slice"),
    "random": ("paper", "random"),
}
_MARGIN_MM = 10
_WOBBLE_MM = 8  # how far along a contour one error of the hand lasts


@dataclass(frozen=True, eq=False)
class Structure:
    """A structure in its whole scan, with the axial axis first."""

    image: np.ndarray
    truth: np.ndarray
    spacing_mm: np.ndarray

    @classmethod
    def of(cls, scans: Sequence[Volume], truth: np.ndarray, grid: Grid) -> Structure:
        order = AxisOrder.towards(grid, "LPS")
        if not truth.any():
            raise InputError("Its labels do not have the structure; check --label.")
        image = np.stack([order.view(resample(scan, grid)) for scan in scans])
        return cls(image, order.view(truth).copy(), order.turn(grid).spacing_mm)

    def cropped(self) -> Structure:
        """To its box plus 10 mm."""
        margins = np.ceil(_MARGIN_MM / self.spacing_mm).astype(int)
        sides = zip(bounding_box(self.truth) or (), margins, strict=True)
        box = tuple(slice(max(0, side.start - by), side.stop + by) for side, by in sides)
        return Structure(self.image[:, *box], self.truth[box], self.spacing_mm)

    @property
    def first_plane(self) -> Plane:
        """A third of the way through the axial slices that hold it."""
        holding = np.flatnonzero(self.truth.any((1, 2)))
        return Plane(0, int(holding[len(holding) // 3]))

    def dice(self, mask: np.ndarray) -> float:
        return float(2 * np.count_nonzero(mask & self.truth) / (np.count_nonzero(mask) + np.count_nonzero(self.truth)))

    def next_click(self, mask: np.ndarray) -> tuple[np.ndarray, bool] | None:
        """The deepest voxel of the largest error, and whether it is inside. None if there is no error."""
        if (box := bounding_box(mask != self.truth)) is None:
            return None
        candidates = []
        for inside in (True, False):
            pieces = ndimage.label((mask[box] != inside) & (self.truth[box] == inside))[0]
            sizes = np.bincount(pieces.ravel(), minlength=2)[1:]
            candidates.append((sizes.max(), inside, pieces == sizes.argmax() + 1))
        _, inside, piece = max(candidates, key=lambda candidate: candidate[0])
        part = bounding_box(piece) or ()
        depth = ndimage.distance_transform_edt(np.pad(piece[part], 1), self.spacing_mm)
        # With thick slices many voxels are equally deep, and the one amid them is taken.
        deepest = np.argwhere(depth == depth.max())
        voxel = deepest[np.linalg.norm(deepest - deepest.mean(0), axis=1).argmin()]
        return voxel - 1 + corner_of(part) + corner_of(box), inside


def run_protocol(
    structure: Structure, method: str, prompts: int, *, sloppiness_mm: float = 0, seed: int = 0, device: str = "auto"
) -> Iterator[ActiveSession]:
    """The session after each prompt. An asked slice is labelled whole from the truth; nothing else of it is used."""
    (strategy, choice), rng = METHODS[method], np.random.default_rng(seed)
    session = ActiveSession(structure.image, structure.spacing_mm, strategy=strategy, device=device)
    if choice == "click":
        for number in range(prompts):
            if click := structure.next_click(session.mask if number else np.zeros(session.shape, bool)):
                session.add_click(*click)
            yield session
        return
    plane: Plane | None = structure.first_plane
    crossing = [Plane(axis, int(index)) for axis, at in enumerate(structure.truth.nonzero()) for index in np.unique(at)]
    shuffled = (crossing[n] for n in rng.permutation(len(crossing)) if crossing[n] != structure.first_plane)
    for _ in range(prompts):
        if plane is not None:
            session.add(
                plane, _sloppy(plane.take(structure.truth), plane.pixel_mm(structure.spacing_mm), sloppiness_mm, rng)
            )
        yield session
        plane = next(shuffled, None) if choice == "random" else (query := getattr(session, choice)()) and query.plane


def _sloppy(mask: np.ndarray, pixel_mm: np.ndarray, sloppiness_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The contour, moved in and out smoothly with this standard deviation."""
    if not sloppiness_mm or mask.all() or not mask.any():
        return mask
    wobble = ndimage.gaussian_filter(rng.standard_normal(mask.shape), _WOBBLE_MM / pixel_mm)
    return signed_distance_mm(mask, pixel_mm) + sloppiness_mm * wobble / wobble.std() > 0
