"""Does the PET's body lie on the CT's?

The CT says where uptake is to be expected: none in air, little in lung and fat, most in soft tissue. The PET is given
the same histogram, so that its units, tracer and hot spots do not matter. The two are then correlated at every shift,
and with the PET mirrored or stretched. A scan is flagged when any of these fits clearly better, or nothing fits.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from uqseg.findings.scan_check import Check
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.volume import Volume
from uqseg.ood.overview import Overview

NAME = "Alignment"
_EXPECTED_UPTAKE = ((-950, -700, -400, -120, -20, 40), (0, 0.4, 0.45, 0.65, 0.85, 1))  # by HU
_PET_BLUR_MM = 4.0
_RANKS = np.linspace(0, 1, 33)
_USUAL_MM, _TOO_FAR_MM, _SEARCHED_MM = 12.0, 18.0, 66.0
_LEAST_OVERLAP = 0.4
# `python -m benchmarks checks_train` shows where the training scans lie against these.
SHIFT_GAIN, MIRROR_GAIN, POOREST_FIT = 1.05, 1.08, 0.8
STRETCH_GAIN, LEAST_STRETCHED_L = 1.15, 15.0  # a limb looks alike at any size
_STRETCH = 1.11
_AMBIGUOUS_GAIN = 0.97
_MIRRORS = {
    (2,): "with left and right swapped",
    (1,): "with front and back swapped",
    (0,): "with head and feet swapped",
    (1, 2): "when it is turned by 180 degrees",
}
_DIRECTIONS = (("head", "feet"), ("back", "front"), ("patient's left", "patient's right"))
_REMEDY = "Look at the fused images, and register or export the scans again."


class Fit:
    """How well the PET fits at each shift. A gain is the misfit, 1 - r, in its own place over that in another."""

    def __init__(self, view: Overview) -> None:
        self._view, self._known = view, view.shared & ~view.open_lung
        self._expected = _expected_uptake(view)
        self._expected_quantiles = np.quantile(self._expected[self._known], _RANKS)
        reach = int(np.ceil(_SEARCHED_MM / view.step_mm))
        correlations = self._correlations(view, reach)
        shifts_mm = (np.moveaxis(np.indices(correlations.shape), 0, -1) - reach) * view.step_mm
        distances_mm = np.linalg.norm(shifts_mm, axis=-1)
        self.in_place = float(correlations[distances_mm <= _USUAL_MM].max())
        far = np.where(distances_mm >= _TOO_FAR_MM, correlations, -1)
        self.shift_mm = shifts_mm[np.unravel_index(far.argmax(), far.shape)]
        self.shifted = float(far.max())

    def mirrored(self) -> tuple[float, str]:
        """The best fit of a mirror image, and which. It is about the PET's own middle, as a wrong header does it."""
        return max((self._fit_of(_mirror(self._view.pet, axes)), how) for axes, how in _MIRRORS.items())

    def stretched(self) -> float:
        """The best fit with the PET a tenth longer or shorter along one axis, as a body of another build would be."""
        view, correlations = self._view, []
        middle = view.grid.corners_lps().mean(0)
        for axis, factor in itertools.product(range(3), (_STRETCH, 1 / _STRETCH)):
            matrix = np.eye(4)
            matrix[axis, axis], matrix[axis, 3] = factor, (1 - factor) * middle[axis]
            grid = Grid.from_affine(view.pet.grid.shape, matrix @ view.pet.grid.index_to_lps)
            correlations.append(self._fit_of(replace(view.pet, grid=grid)))
        return max(correlations)

    def gain(self, correlation: float) -> float:
        return (1 - self.in_place) / max(1 - correlation, 1e-6)

    def _fit_of(self, pet: Volume) -> float:
        """Of another PET in this one's place, give or take a voxel."""
        return float(self._correlations(replace(self._view, pet=pet), 1).max())

    def _correlations(self, view: Overview, reach: int) -> np.ndarray:
        """Over the overlap at each shift of the PET (Padfield 2012). The middle entry is no shift."""
        fixed, moving = self._known.astype(np.float32), view.shared.astype(np.float32)
        quantiles = (np.quantile(view.uptake[self._known], _RANKS), self._expected_quantiles)
        x, y = self._expected * fixed, np.interp(view.uptake, *quantiles).astype(np.float32) * moving
        size = [fft.next_fast_len(n + reach, real=True) for n in x.shape]
        window = np.ix_(*(np.arange(-reach, reach + 1) % n for n in size))
        of_x, of_y = ([fft.rfftn(each, size) for each in (m, v, v * v)] for m, v in ((fixed, x), (moving, y)))

        def total(power_of_x: int, power_of_y: int) -> np.ndarray:
            return fft.irfftn(of_x[power_of_x] * of_y[power_of_y].conj(), size)[window]

        count, sum_x, sum_y = np.maximum(total(0, 0), 1), total(1, 0), total(0, 1)
        variances = (total(2, 0) - sum_x**2 / count) * (total(0, 2) - sum_y**2 / count)
        correlations = (total(1, 1) - sum_x * sum_y / count) / np.sqrt(np.maximum(variances, 1e-3))
        return np.where(count > _LEAST_OVERLAP * fixed.sum(), correlations.clip(-1, 1), -1)


def check_alignment(view: Overview) -> Check:
    if view.obstacle:
        return Check.not_run(NAME, view.obstacle)
    fit = Fit(view)
    mirrored, how = fit.mirrored()
    is_shifted = fit.gain(fit.shifted) > SHIFT_GAIN
    is_mirrored = fit.gain(mirrored) > MIRROR_GAIN
    best = max(fit.in_place, fit.shifted, mirrored)
    if best < POOREST_FIT or (fit.in_place < POOREST_FIT and not is_shifted and not is_mirrored):
        return Check.failed(NAME, f"The PET does not show the same body as the CT; is it another patient's? {_REMEDY}")
    if is_mirrored and mirrored >= fit.shifted:
        return Check.failed(NAME, f"The PET does not lie on the CT, and fits it better {how}. {_REMEDY}")
    if is_shifted:
        return Check.failed(NAME, f"The PET does not lie on the CT, and fits it better {_moved(fit)}. {_REMEDY}")
    if view.tissue_l >= LEAST_STRETCHED_L and fit.gain(fit.stretched()) > STRETCH_GAIN:
        return Check.failed(NAME, f"The PET's body has another build than the CT's; is it another patient's? {_REMEDY}")
    if fit.gain(fit.shifted) > _AMBIGUOUS_GAIN:
        return Check.not_run(NAME, f"The scan is too small or too even to tell: the PET fits as well {_moved(fit)}.")
    return Check.passed(NAME, "The PET's body lies on the CT's.")


def _expected_uptake(view: Overview) -> np.ndarray:
    expected = np.interp(view.hu, *_EXPECTED_UPTAKE).astype(np.float32) * view.body
    return ndimage.gaussian_filter(expected, _PET_BLUR_MM / view.step_mm, mode="nearest")


def _mirror(pet: Volume, axes: tuple[int, ...]) -> Volume:
    order = AxisOrder.towards(pet.grid, "LPS")
    return replace(pet, array=np.flip(pet.array, tuple(order.axes[axis] for axis in axes)))


def _moved(fit: Fit) -> str:
    axis = int(np.abs(fit.shift_mm).argmax())
    towards = _DIRECTIONS[axis][int(fit.shift_mm[axis] < 0)]
    return f"about {round(float(np.linalg.norm(fit.shift_mm)) / 10)} cm away, mostly towards the {towards}"
