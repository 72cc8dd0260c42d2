"""The default strategy: the network finds the structure on a coarse grid, and the walker fits it to the image."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from uqseg.imaging.grid import Box
from uqseg.imaging.resample import bounding_box
from uqseg.walker import box as boxes
from uqseg.walker.band import walk_in_band
from uqseg.walker.blocks import Blocks
from uqseg.walker.fitted import FITTED
from uqseg.walker.foresight import doubt_left
from uqseg.walker.inputs import check_size
from uqseg.walker.plane import Plane
from uqseg.walker.prior.features import Evidence, joined
from uqseg.walker.prior.window import Window
from uqseg.walker.prompts import DrawnSlice, Prompt
from uqseg.walker.seeds import Seeds
from uqseg.walker.solver import FOREGROUND, UNKNOWN
from uqseg.walker.workspace import Estimate, Workspace, expected_error

_SEARCH_BLOCKS, _FINAL_BLOCKS, _FORESIGHT_BLOCKS, _MOST_GROWTHS = 60_000, 160_000, 45_000, 5
_PLAUSIBLE, _IN_DOUBT, _SURE = 0.3, 0.45, 0.85
_CLICK_REACHES, _CLEAR_ENOUGH = (boxes.CLICK_REACH, 45, 120), 0.2
_TOUCHING = np.ones((3, 3, 3), bool)


@dataclass(frozen=True, eq=False)
class _Sketch:
    """`believed` is the network's probability. `kept` is over a half in what is taken for the structure."""

    window: Window
    seeds: Seeds
    evidence: Evidence
    believed: np.ndarray
    kept: np.ndarray
    extent: Box | None

    @property
    def raw_error(self) -> float:
        return expected_error(self.believed, self.kept > 0.5)


class Guided:
    def __init__(self, space: Workspace) -> None:
        self._space = space

    def estimate(self, prompts: Sequence[Prompt], seen: Box, wished: Box | None) -> Estimate:
        space, box = self._space, self._find_box(prompts, seen, wished)
        check_size(boxes.shape_of(box))
        sketch = self._sketch(prompts, box, _FINAL_BLOCKS, mirrored=True)
        blocks, seeds, inside = sketch.window.blocks, sketch.seeds.values, sketch.kept > 0.5
        outline = ndimage.maximum_filter(inside, 3) != ndimage.minimum_filter(inside, 3)
        probability, known = blocks.smooth(sketch.kept), np.flatnonzero(seeds != UNKNOWN)
        probability.put(known, labels := seeds.take(known) == FOREGROUND)
        band = np.flatnonzero(blocks.repeated(outline))
        walk_in_band(
            probability,
            band[seeds.take(band) == UNKNOWN],
            space.image[:, *box],
            space.spacing_mm,
            beta=FITTED.beta,
            prior_weight=FITTED.prior_weight / min(blocks.factors * space.spacing_mm / space.spacing_mm.min()) ** 2,
            device=space.device,
        )
        doubt = sketch.believed * (1 - sketch.believed) * ~sketch.evidence.known
        if space.prior is not None:
            inside = self._keep_uncorrected(probability, sketch)
            probability.put(known, labels)
        if (start := sketch.window.start) is not None:  # also where it was unsure, or is kept against the network
            doubt += ((2 * start * (1 - start)) ** 2 + (sketch.believed - inside) ** 2 / 4) * ~sketch.evidence.known
        if space.prior_uncertainty is not None:
            hint = blocks.means(space.prior_uncertainty[box])
            doubt *= 1 + hint / max(float(hint.max()), 1e-9)
        voxels = np.argwhere(inside) * sketch.window.spacing_mm
        radius_mm = float(np.sqrt(voxels.var(0).sum())) + 2 if len(voxels) else 2.0
        blur = (1 - 1 / max(blocks.factors)) * outline.sum() / max(1, len(voxels))
        raw_error = expected_error(sketch.believed, inside)
        reach_mm = FITTED.reach * radius_mm
        # A prior's own doubt is nothing that the network could foresee.
        foresee = functools.partial(self._foresee, prompts, sketch) if space.prior is None else None
        return Estimate(box, probability, doubt, blocks, known, reach_mm, raw_error, blur, sketch.kept, foresee)

    def _foresee(self, prompts: Sequence[Prompt], sketch: _Sketch, planes: Sequence[Plane]) -> np.ndarray:
        if max(sketch.window.blocks.factors) > 1:  # a large structure, for which a still coarser grid will do
            sketch = self._sketch(prompts, sketch.window.box, _FORESIGHT_BLOCKS)
        return doubt_left(sketch.window, sketch.evidence, sketch.kept > 0.5, planes)

    def _find_box(self, prompts: Sequence[Prompt], seen: Box, wished: Box | None) -> Box:
        """Widen a first guess until the structure ends within it, and then close in on the structure."""
        space = self._space
        has_size = space.prior is not None or any(
            isinstance(prompt, DrawnSlice) and (prompt.labels == space.structure).any() for prompt in prompts
        )
        if wished or has_size:
            box = wished or boxes.around(seen, space.spacing_mm, space.shape)
            sketch = self._sketch(prompts, boxes.grown(box, seen, space.spacing_mm, space.shape), _SEARCH_BLOCKS)
        else:
            sketch = self._surest_around_clicks(prompts, seen)
        for growths in range(_MOST_GROWTHS + 1):
            found = boxes.union([seen, sketch.extent or seen])
            box = boxes.grown(sketch.window.box, found, space.spacing_mm, space.shape)
            if box == sketch.window.box or growths == _MOST_GROWTHS:
                break
            sketch = self._sketch(prompts, box, _SEARCH_BLOCKS)
        return box if wished else boxes.snug(found, space.spacing_mm, space.shape)

    def _surest_around_clicks(self, prompts: Sequence[Prompt], clicks: Box) -> _Sketch:
        """A click gives no size. Deep in an organ, a close view shows no outline at all, so wider ones are tried."""
        space = self._space
        sketches: list[_Sketch] = []
        for reach in _CLICK_REACHES:
            box = boxes.around_clicks(clicks, space.spacing_mm, space.shape, reach)
            if not sketches or box != sketches[-1].window.box:
                sketches.append(self._sketch(prompts, box, _SEARCH_BLOCKS))
            if sketches[-1].raw_error < _CLEAR_ENOUGH:
                break
        return min(sketches, key=lambda sketch: sketch.raw_error)

    def _sketch(self, prompts: Sequence[Prompt], box: Box, most_blocks: int, *, mirrored: bool = False) -> _Sketch:
        space = self._space
        window = Window(space, box, Blocks.within(most_blocks, boxes.shape_of(box), space.spacing_mm))
        evidence = window.evidence(seeds := Seeds.of(prompts, space.structure, box))
        believed = np.where(evidence.known, evidence.share, window.probability(evidence, mirrored=mirrored))
        is_joined = joined(believed > _PLAUSIBLE, evidence.anchors, _TOUCHING)
        extent = bounding_box(is_joined)
        extent = extent and boxes.moved(window.blocks.fine_box(extent), boxes.corner_of(box))
        # The best Dice is had by taking all that is likelier than half of it, so that level is moved to a half.
        level = max(_PLAUSIBLE, (1 - expected_error(believed, is_joined & (believed > 0.5))) / 2)
        raised = believed * (1 - level) / (believed * (1 - level) + (1 - believed) * level)
        kept = np.where(is_joined, np.where(evidence.known, believed, raised), believed.clip(0, _IN_DOUBT))
        return _Sketch(window, seeds, evidence, believed, kept, extent)

    def _keep_uncorrected(self, probability: np.ndarray, sketch: _Sketch) -> np.ndarray:
        """Only what the user changed spreads, so confirming a slice as it is changes nothing. Gives the coarse mask."""
        assert self._space.prior is not None
        window, seeds = sketch.window, sketch.seeds.values
        before = self._space.prior[window.box] > 0.5
        was_inside = window.blocks.means(before) > 0.5
        corrected = window.blocks.sums((seeds != UNKNOWN) & ((seeds == FOREGROUND) != before)) > 0
        free = ndimage.maximum_filter(joined(np.abs(sketch.kept - was_inside) > _SURE, corrected, _TOUCHING), 5)
        put_back = ((probability > 0.5) != before) & ~window.blocks.repeated(free)
        probability[put_back] = np.where(before[put_back], 1 - _IN_DOUBT, _IN_DOUBT)
        return np.where(free, sketch.kept > 0.5, was_inside)
