"""The loop: the user draws a slice or clicks, the walker fills the volume, and the next slice is chosen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uqseg.errors import InputError
from uqseg.imaging.grid import Box
from uqseg.model.device import choose_device
from uqseg.walker.box import corner_of
from uqseg.walker.choice import best_plane
from uqseg.walker.error_estimate import ErrorEstimate
from uqseg.walker.filler import Filled, Filler
from uqseg.walker.inputs import as_channels, as_priors, as_probability, as_spacing
from uqseg.walker.loop import SliceLoop
from uqseg.walker.plane import Plane
from uqseg.walker.prompts import DrawnSlice, Mark, Prompt
from uqseg.walker.workspace import Estimate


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
    """Segments a structure, or several, from as few slices and clicks as it can. Nothing is computed until asked for.

    Args:
        image: 3D, or (channels, z, y, x) for PET and CT together.
        spacing: In mm, in the array's axis order.
        structures: How many there are. They are numbered from 1, and never overlap.
        prior: A mask or a probability to start from. For several structures, a map of their numbers, or
            (structures, z, y, x). `prior_uncertainty`, from 0 to 1, says where to doubt it.
        strategy: "default", "paper" or "ensemble".
        box: Three slices to work within; it still grows if need be.
        device: As in `Options`.

    Raises:
        InputError: If an array or slice does not fit the image, or a result is asked for with nothing to start from.

    Example:
        >>> ball = np.linalg.norm(np.indices((20, 20, 20)) - 10, axis=0) < 6
        >>> session = uqseg.ActiveSession(100 * ball, spacing=(1, 1, 1))
        >>> session.add_click((10, 10, 10))
        >>> bool(session.mask[8, 10, 10])
        True
    """

    def __init__(
        self,
        image: np.ndarray,
        spacing: ArrayLike = (1, 1, 1),
        *,
        structures: int = 1,
        prior: np.ndarray | None = None,
        prior_uncertainty: np.ndarray | None = None,
        strategy: str = "default",
        box: Box | None = None,
        device: str = "auto",
    ) -> None:
        if structures not in range(1, 256):
            raise InputError(f"There can be 1 to 255 structures, not {structures!r}.")
        channels, self.spacing_mm = as_channels(image), as_spacing(spacing)
        self.shape, self.structures, self.strategy = channels.shape[1:], int(structures), strategy
        if prior_uncertainty is not None:
            prior_uncertainty = as_probability("prior_uncertainty", prior_uncertainty, self.shape)
        priors = as_priors(prior, self.structures, self.shape)
        self._filler = Filler(
            channels, self.spacing_mm, priors, prior_uncertainty, strategy, choose_device(device).device
        )
        self.loop = SliceLoop()
        self._filled: Filled | None = None
        self.set_box(box)

    def add_slice(self, axis: int, index: int, mask: np.ndarray) -> None:
        """Give a whole slice as a 2D boolean array, or with several structures, as their numbers.

        Where it meets an earlier slice or click, it wins.
        """
        self._confirm(DrawnSlice.along(axis, index, mask, self.shape, self.structures))

    def add_plane(self, point: ArrayLike, normal: ArrayLike, mask: np.ndarray) -> None:
        """Give an oblique slice. `mask` is 3D, and only its voxels on the plane are read."""
        if np.shape(mask) != self.shape:
            raise InputError(f"The mask must have the image's shape {self.shape}, not {np.shape(mask)}.")
        plane = Plane.through(point, normal, self.spacing_mm)
        self.add(plane, np.asarray(mask)[*plane.voxels(self.shape)[0]])

    def add(self, plane: Plane, mask: np.ndarray) -> None:
        self._confirm(DrawnSlice.checked(plane, mask, self.shape, self.structures))

    def add_click(self, voxel: ArrayLike, inside: bool = True, *, structure: int = 1) -> None:
        """Say that a voxel, as three indices, is inside a structure or outside all. It may be the first prompt."""
        self.add_scribble(np.asarray(voxel)[None], inside, structure=structure)

    def add_scribble(self, voxels: ArrayLike, inside: bool = True, *, structure: int = 1) -> None:
        """The same for many voxels, one a row, as `np.argwhere` gives them."""
        self._confirm(Mark.checked(voxels, inside, structure, self.shape, self.structures))

    def undo(self) -> None:
        """Forget the slice, click or scribble added last. A slice may then be asked for again."""
        if self.loop.undo():
            self._filled = None

    def take_up(self, loop: SliceLoop) -> None:
        ours, theirs = self.loop.prompts, loop.prompts
        is_same = len(ours) == len(theirs) and all(one.equals(other) for one, other in zip(ours, theirs, strict=True))
        if not is_same or loop.wished_box != self.loop.wished_box:  # what was solved holds if only the questions differ
            self._filled = None
        self.loop = loop
        loop.wished_box = self._checked(loop.wished_box)

    def set_box(self, box: Box | None) -> None:
        """Three slices to work within. None lets the session find them."""
        self.loop.wished_box, self._filled = self._checked(box), None

    def next_slice(self) -> Query | None:
        """The best slice that was neither drawn nor asked for before, so asking again skips. None when none is left."""
        return self._ask(next(iter(self._open_slices()), None))

    def next_plane(self) -> Query | None:
        """The same, at any angle."""
        starts = self._open_slices()[:200]
        if not starts or not self._fill().is_in_box(starts[0]):
            return self._ask(next(iter(starts), None))
        corner = corner_of(self.box)
        best_of_axes = list({plane.axis: plane for plane in reversed(starts)}.values())
        starts, taken = (
            [plane.shifted(corner.tolist()) for plane in planes]
            for planes in ([starts[0], *best_of_axes], [*self.loop.asked, *(drawn.plane for drawn in self.loop.drawn)])
        )
        return self._ask(best_plane(self.estimate, self.spacing_mm, starts, taken).shifted((-corner).tolist()))

    @property
    def box(self) -> Box:
        return self.estimate.box

    @property
    def estimate(self) -> Estimate:
        """The maps within `box` only, which for a large image is much less to hold."""
        return self._fill().estimate

    @property
    def labels_in_box(self) -> np.ndarray:
        return self._fill().labels

    @property
    def probability(self) -> np.ndarray:
        """Of the structure, or of the likeliest of several, for each voxel of the image."""
        return self._whole(self.estimate.probability)

    @property
    def mask(self) -> np.ndarray:
        """The structure as it stands, or all of them together."""
        return self._whole(self.estimate.mask)

    @property
    def labels(self) -> np.ndarray:
        """Each voxel's structure, or 0."""
        return self._whole(self.labels_in_box)

    @property
    def uncertainty(self) -> np.ndarray:
        """The field that slices are chosen by: 0 where drawn, and 1 where it is highest."""
        return self._whole(self.estimate.gain / max(float(self.estimate.gain.max()), 1e-30))

    @property
    def errors(self) -> list[ErrorEstimate]:
        """Each structure's estimated error, with its range."""
        return self._fill().errors

    @property
    def error(self) -> ErrorEstimate:
        """The estimated error with its range; for several structures, their mean."""
        return ErrorEstimate.mean(self.errors)

    @property
    def estimated_error(self) -> float:
        """1 - Dice, as `error.expected`. It is 1 while there is no evidence, so that no loop stops on it."""
        return self.error.expected

    def _confirm(self, prompt: Prompt) -> None:
        self.loop.confirm([prompt])
        self._filled = None

    def _checked(self, box: Box | None) -> Box | None:
        if box is not None:
            box = tuple(slice(*side.indices(n)[:2]) for side, n in zip(box, self.shape, strict=False))
            if len(box) != 3 or any(side.start >= side.stop for side in box):
                raise InputError(f"The box must be three slices that hold some of the image, not {box}.")
        return box

    def _whole(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.shape, values.dtype)
        whole[self.box] = values
        return whole

    def _open_slices(self) -> list[Plane]:
        """The neighbours of a skipped slice show much the same, so they come last."""
        asked, reach_mm = set(self.loop.asked), self.estimate.reach_mm
        skipped = [plane for plane in asked - {drawn.plane for drawn in self.loop.drawn} if not plane.is_oblique]

        def is_beside_skipped(plane: Plane) -> bool:
            reach = 1 + reach_mm / self.spacing_mm[plane.axis]
            return any(other.axis == plane.axis and abs(other.index - plane.index) <= reach for other in skipped)

        return sorted((plane for plane in self._fill().slices if plane not in asked), key=is_beside_skipped)

    def _ask(self, plane: Plane | None) -> Query | None:
        if plane is None:
            return None
        self.loop.ask(plane)
        point = plane.point_mm([(side.start + side.stop - 1) / 2 for side in self.box], self.spacing_mm)
        index = None if plane.is_oblique else int(plane.index)
        return Query(plane, plane.axis, index, tuple(point.tolist()), tuple(plane.normal(self.spacing_mm).tolist()))

    def _fill(self) -> Filled:
        if self._filled is None:
            self._filled = self._filler.fill(self.loop.prompts, self.loop.wished_box)
        return self._filled
