"""What an uncertainty method is, and what it is given."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from uqseg.imaging.grid import Grid
from uqseg.imaging.volume import Volume
from uqseg.lesions.regions import Regions
from uqseg.lesions.surroundings import Surroundings
from uqseg.model.classes import Classes
from uqseg.model.model import Model
from uqseg.model.predict import OnLogits, Prediction, predict
from uqseg.model.prepare import Prepared
from uqseg.options import Options
from uqseg.progress import Progress
from uqseg.uncertainty.member_outlines import POSSIBLE, MemberOutlines
from uqseg.uncertainty.ranking import Ranking

_BY_ANYONE = 0.001


@dataclass(frozen=True, kw_only=True)
class Method:
    """Give `lesion_scores`, `voxel_map` or both. With a map alone, a lesion scores its mean (Schott 2025, eq. 10).

    `scale` has the scores shown as most and least certain; a first that is the larger says "higher is more certain".
    `map_ceiling` is the highest value that a voxel can have.
    `obstacle` says why the method would mean nothing for a model, or returns None.
    A method that is `free` needs no pass of its own, and is computed in every run.
    Commissioning divides one that is `normalised` by its 95th percentile, which also sets the scale if `unbounded`.
    """

    title: str
    scale: tuple[float, float]
    lesion_scores: Callable[[Evidence], np.ndarray] | None = None
    voxel_map: Callable[[Evidence], np.ndarray] | None = None
    map_ceiling: float = 0.5
    obstacle: Callable[[Model, Options], str | None] = lambda model, options: None
    free: bool = True
    normalised: bool = False
    unbounded: bool = False

    @property
    def direction(self) -> int:
        """What turns its scores so that higher is less certain (Schott 2025, eq. 20 and 21)."""
        return 1 if self.scale[1] > self.scale[0] else -1


def get_method(name: str) -> Method:
    return importlib.import_module(f"uqseg.uncertainty.methods.{name.replace('-', '_')}").METHOD


@dataclass(frozen=True, eq=False)
class View:
    """How a prediction saw its scan. `restore` takes a map on its `grid` to the scan's.

    `image` is what lesions stand out in: the PET, or else the first channel. If it `is_the_networks`, in its units.
    """

    grid: Grid
    image: Volume
    examined: np.ndarray | None
    restore: Callable[[np.ndarray], np.ndarray]
    is_the_networks: bool = True


@dataclass(eq=False)
class Evidence:
    """One prediction and its lesions, with each of the `methods` computed once. Only the chosen one's map is kept.

    It `lists_all` that any member found, if those were drawn. Only a network's has `model` and `prepared`.
    """

    classes: Classes
    label_names: Mapping[int, str]
    methods: Sequence[str]
    options: Options
    ranking: Ranking
    view: View
    prediction: Prediction
    lesions: Regions
    progress: Progress
    lists_all: bool = False
    model: Model = field(init=False)
    prepared: Prepared = field(init=False)
    notes: list[str] = field(default_factory=list)
    features: dict[str, np.ndarray] = field(default_factory=dict)
    map_sums: dict[str, float] = field(default_factory=dict)
    _scores: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def gather(
        cls,
        model: Model,
        methods: Sequence[str],
        options: Options,
        ranking: Ranking,
        prepared: Prepared,
        progress: Progress,
        on_logits: OnLogits | None = None,
    ) -> Evidence:
        """Run the network and find every lesion, whatever its size."""
        prediction, placement = predict(model, prepared, options, progress, on_logits), prepared.placement
        lesions = Regions.connected_within(model.classes.lesion_masks(prediction.labels), placement.scan_grid)
        roles = model.settings.channels or ()
        image = Volume(prepared.image[roles.index("pet") if "pet" in roles else 0].numpy(), placement.grid)
        view = View(placement.grid, image, prepared.examined, placement.restore)
        evidence = cls(
            model.classes, model.dataset.label_names, methods, options, ranking, view, prediction, lesions, progress
        )
        evidence.model, evidence.prepared = model, prepared
        return evidence

    @functools.cached_property
    def surroundings(self) -> Surroundings:
        """By the probability or the share of members that found a voxel, whichever is higher."""
        backing, votes = self.prediction.probability, self.prediction.votes
        if votes is not None:
            shares = self.view.restore(votes)
            backing = np.maximum(shares, backing, out=shares)
            if self.view.examined is not None:
                backing *= self.view.examined
        return Surroundings.of(self.lesions, backing, _BY_ANYONE if self.lists_all else POSSIBLE)

    @functools.cached_property
    def member_outlines(self) -> MemberOutlines:
        return MemberOutlines.of(self.prediction, self.view.grid, self.lesions, self.surroundings.rims)

    @property
    def resolution_mm(self) -> float:
        """The finest detail that both the scan and the network have."""
        return max(self.view.grid.spacing_mm.min(), self.lesions.grid.spacing_mm.min())

    @property
    def kept(self) -> np.ndarray:
        """Which of `lesions` pass the user's size filter."""
        return self.lesions.at_least(self.options.min_volume_ml)

    @property
    def lesion_probabilities(self) -> np.ndarray:
        """One for each voxel of `lesions`."""
        return self.lesions.values(self.prediction.probability).astype(np.float64)

    def scores(self, name: str) -> np.ndarray:
        """A method's own value for each lesion."""
        if name not in self._scores:
            if lesion_scores := get_method(name).lesion_scores:
                self._scores[name] = lesion_scores(self)
            else:
                self.voxel_map(name)
        return self._scores[name]

    def uncertainty(self, name: str) -> np.ndarray:
        return get_method(name).direction * self.scores(name)

    def scan_score(self, name: str) -> float | None:
        """The sum of a computed map over the number of lesion voxels (eq. 12); None without a map or a lesion."""
        voxels = len(self.lesions.indices)
        return self.map_sums[name] / voxels if name in self.map_sums and voxels else None

    def voxel_map(self, name: str) -> np.ndarray | None:
        """A method's map on the scan's grid, if it has one."""
        method = get_method(name)
        if method.voxel_map is None:
            return None
        voxels = method.voxel_map(self)
        examined = self.view.examined
        self.map_sums[name] = float(voxels.sum(dtype=np.float64, where=True if examined is None else examined))
        if method.lesion_scores is None:
            self._scores[name] = self.lesions.mean(self.lesions.values(voxels))
        if examined is not None:
            voxels[~examined] = method.map_ceiling  # what was not looked at must never read as certain
        return voxels
