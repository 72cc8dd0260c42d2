"""The loop: the user draws a slice, the walker fills the volume, and the next slice is chosen."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uqseg.errors import InputError
from uqseg.imaging.grid import Box
from uqseg.imaging.resample import bounding_box
from uqseg.model.device import choose_device
from uqseg.walker import STRATEGIES, fields, guided
from uqseg.walker.box import around, box_of, grown
from uqseg.walker.choice import best_plane, ranked_slices
from uqseg.walker.inputs import as_channels, as_probability, as_spacing, as_tensor
from uqseg.walker.loop import DrawnSlice, SliceLoop
from uqseg.walker.plane import Plane
from uqseg.walker.solver import BACKGROUND, FOREGROUND, UNKNOWN
from uqseg.walker.workspace import Estimate, Labels, Workspace

_STRATEGIES = dict(zip(STRATEGIES, (guided.estimate, fields.weighted_sum, fields.ensemble), strict=True))
_MOST_GROWTHS = 3


@dataclass(frozen=True)
class Query:
    """A slice to draw.

    Attributes:
        axis: The array axis that it lies across, or most nearly so.
        index: Along that axis. None if it is oblique.
        point: With `normal`, the plane in mm along the array's axes, from the centre of the first voxel.

    Example:
        >>> ball = np.linalg.norm(np.indices((20, 20, 20)) - 10, axis=0) < 6
        >>> query = uqseg.ActiveSession(100 * ball, prior=ball).next_slice()
        >>> ball.take(query.index, query.axis).shape
        (20, 20)
    """

    plane: Plane
    axis: int
    index: int | None
    point: tuple[float, ...]
    normal: tuple[float, ...]


class ActiveSession:
    """Segments one structure from as few drawn slices as it can. Nothing is computed until it is asked for.

    Args:
        image: 3D, or (channels, z, y, x) for PET and CT together.
        spacing: In mm, in the array's axis order.
        prior: A mask or a probability to start from. `prior_uncertainty`, from 0 to 1, says where to doubt it.
        strategy: "default", "paper" or "ensemble".
        box: Three slices to work within; it still grows if need be.
        device: As in `Options`.

    Raises:
        InputError: If an array or slice does not fit the image, or a result is asked for with nothing to start from.

    Example:
        >>> ball = np.linalg.norm(np.indices((20, 20, 20)) - 10, axis=0) < 6
        >>> session = uqseg.ActiveSession(100 * ball, spacing=(1, 1, 1))
        >>> session.add_slice(0, 10, ball[10])
        >>> bool(session.mask[8, 10, 10])
        True
    """

    def __init__(
        self,
        image: np.ndarray,
        spacing: ArrayLike = (1, 1, 1),
        *,
        prior: np.ndarray | None = None,
        prior_uncertainty: np.ndarray | None = None,
        strategy: str = "default",
        box: Box | None = None,
        device: str = "auto",
    ) -> None:
        if strategy not in _STRATEGIES:
            raise InputError(f"There is no strategy {strategy!r}; choose from {', '.join(_STRATEGIES)}.")
        self._image, self.spacing_mm, self.strategy = as_channels(image), as_spacing(spacing), strategy
        self.shape = self._image.shape[1:]
        self._priors = [
            None if values is None else as_probability(name, values, self.shape)
            for name, values in (("prior", prior), ("prior_uncertainty", prior_uncertainty))
        ]
        self._prior_box = None if prior is None else bounding_box(np.asarray(prior) > 0.5)
        if self._prior_box is None:
            self._priors[0] = None
        self._device = choose_device(device).device
        self.loop = SliceLoop()
        self._space: tuple[Box, Workspace] | None = None
        self._solved: tuple[Box, Labels, Estimate] | None = None
        self.set_box(box)

    def add_slice(self, axis: int, index: int, mask: np.ndarray) -> None:
        """Give a whole slice as a 2D boolean array. Where it crosses an earlier one, it wins."""
        self._confirm(DrawnSlice.along(axis, index, mask, self.shape))

    def add_plane(self, point: ArrayLike, normal: ArrayLike, mask: np.ndarray) -> None:
        """Give an oblique slice. `mask` is 3D, and only its voxels on the plane are read."""
        if np.shape(mask) != self.shape:
            raise InputError(f"The mask must have the image's shape {self.shape}, not {np.shape(mask)}.")
        plane = Plane.through(point, normal, self.spacing_mm)
        self.add(plane, plane.take(np.asarray(mask)))

    def add(self, plane: Plane, mask: np.ndarray) -> None:
        self._confirm(DrawnSlice.checked(plane, mask, self.shape))

    def undo(self) -> None:
        """Forget the slice added last, which may then be asked for again."""
        if self.loop.undo():
            self._solved = None

    def take_up(self, loop: SliceLoop) -> None:
        ours, theirs = self.loop, loop
        is_same = len(ours.drawn) == len(theirs.drawn) and all(map(DrawnSlice.equals, ours.drawn, theirs.drawn))
        self.loop = theirs
        if not is_same or theirs.wished_box != ours.wished_box:  # what was solved holds if only the questions differ
            self.set_box(theirs.wished_box)

    def set_box(self, box: Box | None) -> None:
        """Three slices to work within. None lets the session find them."""
        if box is not None:
            box = tuple(slice(*side.indices(n)[:2]) for side, n in zip(box, self.shape, strict=False))
            if len(box) != 3 or any(side.start >= side.stop for side in box):
                raise InputError(f"The box must be three slices that hold some of the image, not {box}.")
        self.loop.wished_box, self._solved = box, None

    def next_slice(self) -> Query | None:
        """The best slice that was neither drawn nor asked for before, so asking again skips. None when none is left."""
        return self._ask(next(self._open_slices(), None))

    def next_plane(self) -> Query | None:
        """The same, at any angle."""
        box, _, estimate = self._solve()
        corner = np.array([side.start for side in box])
        starts = [plane.shifted(corner.tolist()) for plane in itertools.islice(self._open_slices(), 200)]
        if not starts:
            return None
        taken = [
            plane.shifted(corner.tolist()) for plane in (*self.loop.asked, *(drawn.plane for drawn in self.loop.drawn))
        ]
        best_of_axes = list({plane.axis: plane for plane in reversed(starts)}.values())
        return self._ask(
            best_plane(estimate, self.spacing_mm, [starts[0], *best_of_axes], taken).shifted((-corner).tolist())
        )

    @property
    def box(self) -> Box:
        return self._solve()[0]

    @property
    def estimate(self) -> Estimate:
        """The maps within `box` only, which for a large image is much less to hold."""
        return self._solve()[2]

    @property
    def probability(self) -> np.ndarray:
        """Of the structure, for each voxel of the image."""
        return self._whole(self.estimate.probability)

    @property
    def mask(self) -> np.ndarray:
        """The structure as it stands."""
        return self._whole(self.estimate.probability > 0.5)

    @property
    def uncertainty(self) -> np.ndarray:
        """The field that slices are chosen by: 0 where drawn, and at most 1."""
        return self._whole(self.estimate.gain / max(1.0, float(self.estimate.gain.max())))

    @property
    def estimated_error(self) -> float:
        """1 - Dice, as expected if the probabilities are right."""
        probability = self.estimate.probability
        inside = probability[probability > 0.5]
        both = inside.size + probability.sum(dtype=np.float64)
        return float(1 - 2 * inside.sum(dtype=np.float64) / both) if both else 0.0

    def _confirm(self, drawn: DrawnSlice) -> None:
        self.loop.confirm([drawn])
        self._solved = None

    def _whole(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.shape, values.dtype)
        whole[self.box] = values
        return whole

    def _open_slices(self) -> Iterator[Plane]:
        box, labels, estimate = self._solve()
        unknown = labels.seeds == UNKNOWN
        across = unknown.any(0)
        ranked = ranked_slices(estimate, self.spacing_mm, [unknown.any((1, 2)), across.any(1), across.any(0)])
        planes = (plane.shifted([-side.start for side in box]) for plane in ranked)
        return (plane for plane in planes if plane not in self.loop.asked)

    def _ask(self, plane: Plane | None) -> Query | None:
        if plane is None:
            return None
        self.loop.ask(plane)
        point = plane.point_mm([(side.start + side.stop - 1) / 2 for side in self.box], self.spacing_mm)
        index = None if plane.is_oblique else int(plane.index)
        return Query(plane, plane.axis, index, tuple(point.tolist()), tuple(plane.normal(self.spacing_mm).tolist()))

    def _solve(self) -> tuple[Box, Labels, Estimate]:
        if self._solved is None:
            box = self._first_box()
            for _ in range(_MOST_GROWTHS + 1):
                self._solved = box, *self._solve_in(box)
                found = bounding_box(self._solved[2].probability > 0.5) or ()
                reached = tuple(slice(b.start + f.start, b.start + f.stop) for b, f in zip(box, found, strict=False))
                if not reached or (box := grown(box, reached, self.spacing_mm, self.shape)) == self._solved[0]:
                    break
        assert self._solved is not None
        return self._solved

    def _first_box(self) -> Box:
        """It depends on the slices alone, so undo and reopening give back the same result."""
        corners = [drawn.voxels(self.shape) for drawn in self.loop.drawn]
        if self._prior_box is not None:
            corners.append(np.array([(side.start, side.stop - 1) for side in self._prior_box]).T)
        if not sum(map(len, corners)):
            if not self.loop.steps:
                raise InputError("There is nothing to start from; add a slice through the structure, or give a prior.")
            return self.loop.wished_box or tuple(slice(0, n) for n in self.shape)
        structure = box_of(np.concatenate(corners))
        box = self.loop.wished_box or around(structure, self.spacing_mm, self.shape)
        return grown(box, structure, self.spacing_mm, self.shape)

    def _solve_in(self, box: Box) -> tuple[Labels, Estimate]:
        if self._space is None or self._space[0] != box:
            prior, doubt = (None if p is None else p[box].astype(np.float32, order="C") for p in self._priors)
            self._space = box, Workspace(as_tensor(self._image[:, *box]), self.spacing_mm, self._device, prior, doubt)
        space = self._space[1]
        labels = _labels_in(box, self.loop.drawn)
        if space.prior is None and not (labels.seeds == FOREGROUND).any():
            # Nothing of the structure has been seen: look next in the middle of what is left.
            middle = np.einsum("i,j,k", *(np.hanning(n + 2)[1:-1].astype(np.float32) for n in space.shape))
            estimate = Estimate(np.zeros(space.shape, np.float32), middle)
        else:
            estimate = _STRATEGIES[self.strategy](space, labels)
        estimate.gain[labels.seeds != UNKNOWN] = 0
        return labels, estimate


def _labels_in(box: Box, slices: Sequence[DrawnSlice]) -> Labels:
    seeds, planes = np.zeros([side.stop - side.start for side in box], np.uint8), []
    for drawn in slices:
        plane = drawn.plane.shifted([side.start for side in box])
        voxels, inside = plane.voxels(seeds.shape)
        part = drawn.mask[tuple(side for axis, side in enumerate(box) if axis != plane.axis)]
        seeds[*voxels[:, inside]] = np.where(part[inside], FOREGROUND, BACKGROUND)
        planes += [plane] if inside.any() else []
    return Labels(seeds, list(dict.fromkeys(planes)))
