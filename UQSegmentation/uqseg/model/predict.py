"""Tiled inference: nnU-Net's mask, and how far its members were from agreeing on it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch

from uqseg.errors import UQSegError
from uqseg.model.members import MemberBlend, TileMembers
from uqseg.model.model import Model
from uqseg.model.moments import RunningMoments
from uqseg.model.passes import mirrors_of, run_passes
from uqseg.model.placement import Placement
from uqseg.model.prepare import Prepared
from uqseg.model.schedule import Schedule, Tick
from uqseg.model.tiles import Tile, blend, lay_tiles
from uqseg.options import Options
from uqseg.progress import Progress, silent

_EMPTY_BELOW = -4.0  # log-odds of anything but background: a probability of 1.8%


OnLogits = Callable[[Placement, slice, torch.Tensor], None]
"""Is shown the final logits of each run of slices of the placement's window."""


class MemberVotes(Protocol):
    def find(self, voxels: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        """(voxels, members): whether each calls it lesion. For voxels of the network's grid, with the mean log-odds."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """`labels` and `probability` (of lesion) lie on the scan's grid; the rest on the network's.

    A member is one fold under one mirror. A `std` is the standard deviation of members' lesion probability, and
    `votes` is the share of members that call a voxel lesion. Each is None where there was nothing to compare.
    """

    labels: np.ndarray
    probability: np.ndarray
    tiles: dict[str, int] | None
    mirror_std: np.ndarray | None
    fold_std: np.ndarray | None
    votes: np.ndarray | None
    members: MemberVotes | None


@dataclass(frozen=True, eq=False)
class _TileAnswer:
    """`channels` has the mean logits, followed by one for each of the maps; for a `std`, its variance."""

    channels: torch.Tensor
    members: TileMembers | None = None


@torch.no_grad()
def predict(
    model: Model, prepared: Prepared, options: Options, progress: Progress = silent, on_logits: OnLogits | None = None
) -> Prediction:
    """The mask comes from the mean of logits over mirrors, folds and tiles, as in nnU-Net."""
    placement, classes = prepared.placement, model.classes
    inference = Inference(model, prepared, options, progress)
    labels = placement.blank(classes.label_type)
    probability = placement.blank(np.float32)
    with closing(inference.logits()) as stream:
        for rows, logits in placement.resize_back.stream(stream):
            placement.window(labels)[rows] = classes.labels(logits).cpu().numpy()
            placement.window(probability)[rows] = classes.lesion_log_odds(logits).sigmoid_().cpu().numpy()
            if on_logits is not None:
                on_logits(placement, rows, logits)
    labels, probability = placement.onto_scan(labels), placement.onto_scan(probability)
    if prepared.examined is not None:
        labels *= prepared.examined
        probability *= prepared.examined
    mirror_std, fold_std, votes = map(inference.maps.get, ("mirror_std", "fold_std", "votes"))
    tiles = {"all": len(inference.tiles), "empty": len(inference.empty)}
    members = inference.member_blend.members if inference.maps else None
    return Prediction(labels, probability, tiles, mirror_std, fold_std, votes, members)


class Inference:
    """Streams the blended logits on the network's grid, filling in `maps` on the way."""

    def __init__(self, model: Model, prepared: Prepared, options: Options, progress: Progress = silent) -> None:
        self.model, self.classes, self.image, self.progress = model, model.classes, prepared.image, progress
        self.shape = prepared.placement.grid.shape
        self.mirrors = mirrors_of(model.mirror_axes if options.mirror else ())
        self.tiles = lay_tiles(self.shape, model.plans.patch, step=options.tile_step)
        self.schedule = Schedule.of(model, len(self.tiles))
        self.members = len(model.networks) * len(self.mirrors)
        # Every fold once, and two passes at the least, under mirrors as unlike as can be.
        count = len(model.networks)
        self.scouts = [(at % count, self.mirrors[-(at % 2)]) for at in range(max(2, count))]
        self.scouting = not options.compute_everything and self.members > len(self.scouts)
        self.empty: list[Tile] = []
        counts = {"mirror_std": len(self.mirrors), "fold_std": len(model.networks), "votes": self.members}
        self.maps = {name: np.empty(self.shape, np.float16) for name, count in counts.items() if count > 1}
        self.member_blend = MemberBlend(self.shape, self.members)

    def logits(self) -> Generator[torch.Tensor]:
        """(heads, slices, y, x), in order."""
        heads = len(self.classes.head_labels)
        with closing(self.schedule.run(self._run_tile, self.tiles, partial(self.progress, "Segmenting"))) as answers:
            for rows, run in blend(self.tiles, map(self._take_members, answers), self.shape):
                self.member_blend.close(rows.stop)
                for (name, out), blended in zip(self.maps.items(), run[heads:], strict=True):
                    out[rows] = (blended if name == "votes" else blended.sqrt()).half().cpu().numpy()
                yield run[:heads]

    def _take_members(self, answer: _TileAnswer) -> torch.Tensor:
        if answer.members is not None:
            self.member_blend.add(answer.members)
        return answer.channels

    @torch.no_grad()
    def _run_tile(self, tile: Tile, tick: Tick) -> _TileAnswer:
        model, patch = self.model, tile.cut(self.image).to(self.model.device)
        scouts = {}
        if self.scouting:  # if none of these sees anything at all, the rest are not asked
            for fold, mirror in self.scouts:
                (scouts[fold, mirror],) = run_passes(model.networks[fold], patch, [mirror])
                tick(1 / self.members)
            if all(
                self.classes.foreground_log_odds(one[:, *tile.inner]).max() < _EMPTY_BELOW for one in scouts.values()
            ):
                self.empty.append(tile)
                tick(1 - len(scouts) / self.members)
                return self._summed(tile, [iter(scouts.values())], empty=True)

        def passes(fold: int) -> Iterator[torch.Tensor]:
            left = [mirror for mirror in self.mirrors if (fold, mirror) not in scouts]
            yield from (scouts.pop(key) for key in list(scouts) if key[0] == fold)
            for first in range(0, len(left), self.schedule.batch):
                batch = left[first : first + self.schedule.batch]
                yield from run_passes(model.networks[fold], patch, batch)
                tick(len(batch) / self.members)

        return self._summed(tile, [passes(fold) for fold in range(len(model.networks))])

    def _summed(self, tile: Tile, folds: list[Iterator[torch.Tensor]], *, empty: bool = False) -> _TileAnswer:
        """In an empty tile, the variance of its few passes stands for both."""
        total = mirror_variance = votes = torch.zeros(())
        over_folds, each_members = RunningMoments(), []
        for passes in folds:
            fold_total, over_mirrors = torch.zeros(()), RunningMoments()
            for logits in passes:
                if self.maps:
                    odds = self.classes.lesion_log_odds(logits)
                    votes = votes + (odds > 0)
                    each_members.append(odds.half())
                    over_mirrors.add(odds.sigmoid_())
                fold_total = logits.add_(fold_total)
            if self.maps:
                fold_total /= over_mirrors.count
                over_folds.add(self.classes.lesion_log_odds(fold_total).sigmoid_())
                mirror_variance = over_mirrors.variance.div_(len(folds)).add_(mirror_variance)
            total = fold_total.div_(len(folds)).add_(total)
        if not total.sum().isfinite():
            raise UQSegError("The network gave NaN or infinity; check the scan's values, or run on the CPU.")
        if not self.maps:
            return _TileAnswer(total)
        channels = {"mirror_std": mirror_variance, "fold_std": mirror_variance if empty else over_folds.variance}
        channels["votes"] = votes / self.members
        members = None if empty else TileMembers.of(tile, torch.stack(each_members), self.shape)
        return _TileAnswer(torch.cat([total, *(channels[name][None] for name in self.maps)]), members)
