"""How well each of the walker's fields points at the real error, from one random slice (Kim 2023, Tables 2 and 3)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import mutual_info_score

from uqseg.evaluation.protocol import Structure
from uqseg.plain import Row
from uqseg.walker import fields
from uqseg.walker.workspace import Workspace

_BINS = 20
_HIGH_DICE_FROM = 0.4  # the paper's two groups lie around 0.6 and 0.2


def field_rows(structure: Structure, *, starts: int = 3, seed: int = 0) -> Iterator[Row]:
    """TPR and FPR of a field above its mean, and its mutual information with the error in bits.

    As in the paper, they are taken within the structure's box.
    """
    structure = structure.cropped()
    rng, image, truth = np.random.default_rng(seed), structure.image, structure.truth
    for index in rng.permutation(np.flatnonzero(truth.any((1, 2))))[:starts].tolist():
        seeds = np.zeros(truth.shape, np.uint8)
        seeds[index] = truth[index] + 1
        space = Workspace(image, structure.spacing_mm, torch.device("cpu"))
        walker = fields.Walker(space, tuple(slice(0, n) for n in truth.shape))
        probability, combined = fields.weighted_sum(walker, seeds)
        found = fields.energies(walker, seeds, probability)
        found |= {"all": combined, "ensemble": fields.ensemble(walker, seeds)[1]}
        for form in fields.REGIONAL_FORMS[1:]:
            found[f"regional, {form}"] = fields.energies(walker, seeds, probability, form)["regional"]
        mask = probability >= 0.5
        wrong, group = mask != truth, "high" if structure.dice(mask) >= _HIGH_DICE_FROM else "low"
        for name, field in found.items() if wrong.any() else ():
            marked, bins = field > field.mean(), np.digitize(field, np.histogram_bin_edges(field, _BINS)[1:-1])
            yield {
                "dice": group,
                "field": name,
                "tpr": marked[wrong].mean(),
                "fpr": marked[~wrong].mean(),
                "mutual_information": mutual_info_score(wrong.ravel(), bins.ravel()) / np.log(2),
            }
