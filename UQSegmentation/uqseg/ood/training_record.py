"""Is the scan anything like the model's training scans, as far as its plans record them, and do its members agree?"""

from __future__ import annotations

import numpy as np

from uqseg.findings.scan_check import Check
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import sample
from uqseg.imaging.scan import Scan
from uqseg.model.model import Model
from uqseg.model.predict import Prediction
from uqseg.ood.overview import TISSUE_FROM_HU, thinned

_SPACING, _EXTENT, _DENSITY, _AGREEMENT = "Voxel size", "Extent", "Outlined tissue", "Agreement"
_ANOTHER_MODEL = "Use a model that was made for such scans."
_ONE_AXIS_FACTOR = 5.0
_ALL_AXES_FACTOR = 2.5  # coarser only: a finer scan loses nothing by being resampled
_EXTENT_FACTOR, _LEAST_EXCESS_L = 2.0, 10.0
_MOST_UNLIKE, _LEAST_UNLIKE_ML = 0.5, 100.0
_LEAST_AGREEMENT, _LEAST_DISPUTED_ML = 0.4, 100.0
_SAMPLES = 200_000


def check_spacing(scan: Scan, model: Model) -> Check:
    """Compares the finest channel with both the network's spacing and the median of its training scans."""
    plans = model.plans
    turned = [AxisOrder.towards(c.grid, model.orientation, plans.transpose).turn(c.grid) for c in scan.channels]
    spacings = np.array([grid.spacing_mm[-plans.rank :] for grid in turned])
    known = np.array([plans.spacing_mm, plans.training_spacing_mm])
    real = np.array(turned[0].shape[-plans.rank :]) > 1  # the thickness of a single slice is often not stored
    coarser, finer = (spacings.min(0) / known.max(0))[real], (known.min(0) / spacings.max(0))[real]
    if not real.any() or (
        max(coarser.max(), finer.max()) <= _ONE_AXIS_FACTOR and coarser.prod() <= _ALL_AXES_FACTOR ** real.sum()
    ):
        return Check.passed(_SPACING, "It is near what the model was planned for.")
    found, planned = (" x ".join(f"{step:.3g}" for step in steps[::-1]) for steps in (spacings.min(0), known[0]))
    finding = f"Its voxel spacing is {found} mm, far from the {planned} mm that the model was planned for."
    return Check.failed(_SPACING, f"{finding} Check the file's geometry, or use another model.")


def check_extent(scan: Scan, model: Model) -> Check:
    """A model that was trained on crops has never been shown what to leave alone in the rest of the body."""
    if model.plans.training_extent_mm is None or scan.ct is None:
        return Check.not_run(_EXTENT, "It needs a CT, and plans that record the size of the training scans.")
    ct, trained_l = thinned(scan.ct), float(np.prod(model.plans.training_extent_mm)) / 1e6
    body_l = (ct.array > TISSUE_FROM_HU).sum() * ct.grid.voxel_ml / 1000
    if body_l > max(_EXTENT_FACTOR * trained_l, trained_l + _LEAST_EXCESS_L):
        return Check.failed(
            _EXTENT,
            f"The scan shows {body_l:.0f} litres of the body, and the model was trained on fields of {trained_l:.2g}, "
            "so it has never seen most of this anatomy. Crop the scan to the organ, or use another model.",
        )
    return Check.passed(_EXTENT, "It shows no more of the body than the training scans did.")


def check_outlined_tissue(scan: Scan, model: Model, prediction: Prediction) -> Check:
    """The plans record the HU within the training labels. Off its anatomy, a network outlines air or fat."""
    channels = dict(zip(model.settings.channels or (), model.plans.channels, strict=False))
    if scan.ct is None or "ct" not in channels:
        return Check.not_run(_DENSITY, "It needs a model that takes a CT.")
    low, high = (channels["ct"].foreground[f"percentile_{share}"] for share in ("00_5", "99_5"))
    step = max(1, round((scan.grid.size / _SAMPLES) ** (1 / 3)))
    voxels = step * np.argwhere(prediction.labels[::step, ::step, ::step])
    hu = sample(scan.ct, scan.grid.to_lps(voxels))
    unlike = int(((hu < low) | (hu > high)).sum())
    unlike_ml = unlike * step**3 * scan.grid.voxel_ml
    if unlike > _MOST_UNLIKE * len(hu) and unlike_ml > _LEAST_UNLIKE_ML:
        return Check.failed(
            _DENSITY,
            f"Most of what the model outlined ({unlike_ml / 1000:.2g} litres) lies outside the {low:.0f} to {high:.0f} "
            f"HU of its training labels, so this is not the anatomy that it knows. {_ANOTHER_MODEL}",
        )
    return Check.passed(_DENSITY, "What the model outlined is about as dense as its training labels.")


def check_agreement(prediction: Prediction, voxel_ml: float) -> Check:
    """The Dice that two members' lesions are expected to have. `voxel_ml` is the network's."""
    if prediction.votes is None:
        return Check.not_run(_AGREEMENT, "The model ran only once, so there are no passes to compare.")
    votes = prediction.votes[prediction.votes.view(np.uint16) > 0].astype(float)  # comparing half floats is slow
    agreed, found = float(np.square(votes).sum()), float(votes.sum())
    disputed_ml = 2 * (found - agreed) * voxel_ml
    finding = f"Two passes of the model differ on about {disputed_ml:.0f} ml of lesion"
    if agreed < _LEAST_AGREEMENT * found and disputed_ml > _LEAST_DISPUTED_ML:
        return Check.failed(_AGREEMENT, f"{finding}, which is most of what they find. {_ANOTHER_MODEL}")
    return Check.passed(_AGREEMENT, f"{finding}.")
