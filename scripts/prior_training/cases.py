"""Windows to train on: real lesions, generated shapes in real and generated scans, and tissues cut from real CTs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn import functional

from prior_training import shapes
from prior_training.shapes import Random, in_voxels, log_uniform, share, smooth_noise, tensor
from uqseg.imaging.files import read_volume
from uqseg.pipeline.cases import find_cases

_WINDOWS = {
    (24, 24, 24): 0.2,
    (32, 24, 24): 0.13,
    (16, 32, 32): 0.1,
    (32, 32, 32): 0.25,
    (32, 40, 40): 0.15,
    (48, 32, 32): 0.05,
    (48, 48, 48): 0.09,
    (48, 64, 64): 0.03,
}


@dataclass(frozen=True, eq=False)
class Case:
    """`truth` is the share of each voxel that is inside."""

    image: np.ndarray
    truth: np.ndarray
    spacing_mm: np.ndarray


def read_cases(folder: Path) -> list[Case]:
    found = []
    for case in find_cases(folder, folder / "labels"):
        scans = [read_volume(path) for path in case.images]
        image, truth = np.stack([scan.array for scan in scans], dtype=np.float32), case.true_labels(scans[0].grid) > 0
        found.append(Case(image, truth.astype(np.float32), scans[0].grid.spacing_mm))
    return found


def read_backdrop(path: Path) -> Case:
    """An unlabelled CT, at about 2 mm in plane. Its `truth` is the body."""
    scan = read_volume(path)
    factors = np.maximum(1, np.round(1.8 / scan.grid.spacing_mm)).astype(int)
    image = functional.avg_pool3d(tensor(scan.array.clip(-1024))[None], factors.tolist()).numpy()
    return Case(image, (image[0] > -300).astype(np.float32), scan.grid.spacing_mm * factors)


class Cases:
    def __init__(self, sarcomas: Sequence[Case], nodules: Sequence[Case], backdrops: Sequence[Case]) -> None:
        self._sarcomas, self._nodules, self._backdrops = sarcomas, nodules, backdrops

    def draw(self, rng: Random, *, for_clicks: bool) -> Case:
        """A click gives no size, so its window may be far too large or too small."""
        makers = (self._nodule, self._sarcoma, self._tissue, self._generated, self._hot)
        shares = [0.24, 0.3, 0.07, 0.3, 0.09] if for_clicks else [0.1, 0.12, 0.13, 0.6, 0.05]
        while True:
            window = list(_WINDOWS)[rng.choice(len(_WINDOWS), p=list(_WINDOWS.values()))]
            shape = tuple(n - int(rng.integers(8)) * (n > 16 and rng.random() < 0.3) for n in window)
            fill = log_uniform(rng, 0.2, 1.5) if for_clicks else rng.uniform(0.45, 0.9) * rng.choice([1] * 9 + [1.5])
            maker = makers[rng.choice(len(makers), p=shares)]
            case = maker(rng, shape, fill)
            if (case.truth > 0.5).sum() < 12 or case.truth.mean() > 0.85:
                continue
            if not for_clicks:
                return _partly_hidden(rng, case) if rng.random() < 0.12 else case
            if maker in (self._nodule, self._sarcoma) or _stands_out(case):
                return case

    def _nodule(self, rng: Random, shape: tuple[int, ...], fill: float) -> Case:
        """The crops end just past the nodule, which whole scans do not, so most are lengthened with other lung."""
        case = self._nodules[int(rng.integers(len(self._nodules)))]
        both = np.concatenate([case.image, case.truth[None]])
        if rng.random() < 0.6:
            ends = []
            for end in (0, -1):
                lung = np.roll(case.image[0], np.array(both.shape[2:]) // 2, (1, 2))
                lung = both[0, [end]] if not case.truth[end].any() and rng.random() < 0.6 else lung
                lung = lung[np.arange(rng.integers(1, 8)) % len(lung)]
                ends.append(np.stack([lung + rng.normal(0, 15, lung.shape), 0 * lung]))
            both = np.concatenate([ends[0], both, ends[1]], 1, dtype=np.float32)
        factors = np.where(np.array(both.shape[1:]) > 56, 2, 1)
        factors[1:] = factors[1:].max() if rng.random() < 0.85 else 2
        factors[0] = 2 if case.spacing_mm[0] < 1.3 and factors[1] == 2 else factors[0]
        both = functional.avg_pool3d(tensor(both), factors.tolist(), ceil_mode=True).numpy()
        trim = [rng.integers(0, 1 + n // 5, 2) for n in both.shape[2:]]
        both = both[:, :, *(slice(low, n - high) for (low, high), n in zip(trim, both.shape[2:], strict=True))]
        image = both[:1] + rng.normal(0, rng.uniform(0, 30), both[:1].shape).astype(np.float32)
        return Case(image, both[1], case.spacing_mm * factors)

    def _sarcoma(self, rng: Random, shape: tuple[int, ...], fill: float) -> Case:
        case = self._sarcomas[int(rng.integers(len(self._sarcomas)))]
        inside_mm = np.argwhere(case.truth) * case.spacing_mm
        size_mm = np.ptp(inside_mm, axis=0) + 3
        spacing_mm = np.maximum(size_mm / (np.array(shape) * fill), 2.4)
        spacing_mm[1:] = spacing_mm[1:].max()
        spacing_mm[0] = np.clip(spacing_mm[0], 0.6 * spacing_mm[1], 2 * spacing_mm[1])
        centre_mm = inside_mm.min(0) + size_mm / 2 + rng.normal(0, 0.07, 3).clip(-0.2, 0.2) * shape * spacing_mm
        both = np.concatenate([case.image, case.truth[None]])
        if rng.random() < 0.35:  # on its own grid, which keeps its noise
            factors = np.maximum(1, np.round(spacing_mm / case.spacing_mm)).astype(int)
            firsts = np.maximum(0, centre_mm / case.spacing_mm - factors * shape / 2).astype(int)
            part = both[:, *map(slice, firsts, firsts + factors * shape)]
            ct, pet, truth = functional.avg_pool3d(tensor(part), factors.tolist(), ceil_mode=True)
            shape, spacing_mm = tuple(ct.shape), case.spacing_mm * factors
        else:
            ct, pet, truth = _sample(rng, both, case, centre_mm, shape, spacing_mm, 0.7)
        pet = (
            pet.clamp(min=1e-3) ** log_uniform(rng, 0.7, 1.3)
            * (0.15 * rng.random() * smooth_noise(rng, shape, 4)).exp()
        )
        channels = [[pet], [ct], [ct, pet], [pet, ct]][rng.choice(4, p=[0.4, 0.14, 0.26, 0.2])]
        truth = truth if spacing_mm.max() > 4 and rng.random() < 0.7 else (truth > 0.5).float()
        return Case(torch.stack(channels).numpy(), truth.numpy(), spacing_mm)

    def _tissue(self, rng: Random, shape: tuple[int, ...], fill: float) -> Case:
        """A piece of bone, air, fat or muscle, cut off by a generated shape where it runs on."""
        spacing_mm = _spacing(rng, shape) * log_uniform(rng, 1.6, 4.5)
        ranges = [(rng.uniform(130, 300), 5000), (-2000, -400), (-200, -30), (rng.uniform(-10, 20), 200), (90, 220)]
        low, high = ranges[rng.choice(len(ranges), p=[0.55, 0.08, 0.07, 0.2, 0.1])]
        image = self._real_ct(rng, shape, spacing_mm, (max(low, -990), high))
        smooth = ndimage.gaussian_filter(image.numpy(), rng.uniform(0.3, 0.8))
        tissue = np.pad((smooth > low) & (smooth < high), 2, "edge")
        tissue = ndimage.binary_closing(tissue) if high > 1000 else ndimage.binary_opening(tissue)
        if high > 1000:
            tissue = np.stack([ndimage.binary_fill_holes(layer) for layer in tissue])
        points = shapes.warped(rng, _points(rng, shape, fill), 1.0)
        pieces, count = ndimage.label(tissue[2:-2, 2:-2, 2:-2] & (shapes.egg(rng, points, size=1.3) > 0).numpy())
        truth = tensor((pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()) & (count > 0))
        if rng.random() < 0.7:
            distance = 3 * (tensor(ndimage.gaussian_filter(truth.numpy(), 0.6)) - rng.uniform(0.3, 0.5))
            truth = _outlined(rng, distance) * tensor(ndimage.maximum_filter(truth.numpy(), 3))
        return Case(_scanned(rng, image, blur=False)[None], truth.numpy(), spacing_mm)

    def _generated(self, rng: Random, shape: tuple[int, ...], fill: float) -> Case:
        spacing_mm, is_plain = _spacing(rng, shape) * log_uniform(rng, 1.8, 6), rng.random() < 0.06
        points = shapes.warped(rng, _points(rng, shape, fill), 0 if is_plain else rng.uniform(0.2, 1.4))
        field, neighbours = shapes.structure(rng, points)
        distance = in_voxels(field)
        if is_plain:
            image = int(rng.choice([-1, 1, 1])) * (distance > 0)
            image = image + tensor(rng.normal(size=shape)) * rng.choice([0, 0.1, 0.5, 1])
            return Case(image[None].float().numpy(), (distance > 0).float().numpy(), spacing_mm)
        image = self._real_ct(rng, shape, spacing_mm) if rng.random() < 0.65 else _patchwork(rng, shape)
        level = _tissue_level(rng)
        others = [shapes.anywhere(rng, points, rng.uniform(0.8, 1.8)) for _ in range(rng.integers(0, 4))]
        for other in neighbours + others:
            alike = level + rng.normal(0, 8 + abs(level) * 0.15) if rng.random() < 0.4 else _tissue_level(rng)
            image = image.lerp(_filling(rng, edge := in_voxels(other), alike), share(edge))
        if rng.random() < 0.5:  # a plane of fat, on some sides
            fat = share(distance + rng.uniform(0.5, 2) * (smooth_noise(rng, shape, 4) + 0.5).clamp(0, 1.5))
            image = image.lerp(torch.tensor(rng.uniform(-110, 20)).float(), fat)
        seen = share(distance) * (rng.uniform(0, 0.5) if rng.random() < 0.12 else 1)
        channels = [_scanned(rng, image.lerp(_filling(rng, distance, level), seen))]
        if rng.random() < 0.06:
            channels.append(
                _scanned(rng, _patchwork(rng, shape).lerp(_filling(rng, distance, _tissue_level(rng)), seen))
            )
        return Case(np.stack(channels)[rng.permutation(len(channels))], _outlined(rng, distance).numpy(), spacing_mm)

    def _hot(self, rng: Random, shape: tuple[int, ...], fill: float) -> Case:
        """Uptake as a PET shows it, with its CT or alone."""
        spacing_mm = _spacing(rng, shape) * rng.uniform(2.5, 5)
        points = shapes.warped(rng, _points(rng, shape, fill), rng.uniform(0.3, 1.2))
        distance, ct = in_voxels(shapes.structure(rng, points)[0]), self._real_ct(rng, shape, spacing_mm)
        pet = (ct > -300) * (0.3 * smooth_noise(rng, shape, 6)).exp() + 0.1
        for edge in [*(in_voxels(shapes.anywhere(rng, points, 1.8)) for _ in range(rng.integers(3))), distance]:
            uneven = (rng.uniform(0, 0.6) * smooth_noise(rng, shape, int(rng.integers(4, 12)))).exp()
            core = 1 - rng.choice([0, 0, 0.9]) * (edge / rng.uniform(2, 4) - 1).clamp(0, 1)
            pet = pet.lerp(log_uniform(rng, 2.5, 25) * uneven * core, share(edge))
        pet = pet * (1 + rng.uniform(0.1, 0.6) * tensor(rng.normal(size=shape)))
        channels = [ndimage.gaussian_filter(pet.numpy(), rng.uniform(0.6, 1.4))]
        if rng.random() < 0.5:
            channels.append(_scanned(rng, ct.lerp(_filling(rng, distance, rng.uniform(10, 60)), share(distance))))
        return Case(np.stack(channels)[rng.permutation(len(channels))], _outlined(rng, distance).numpy(), spacing_mm)

    def _real_ct(
        self, rng: Random, shape: tuple[int, ...], spacing_mm: np.ndarray, around_hu: tuple[float, float] = (-200, 3000)
    ) -> torch.Tensor:
        source = self._backdrops if rng.random() < 0.8 else self._sarcomas
        case = source[int(rng.integers(len(source)))]
        tried = rng.integers(case.truth.shape, size=(400, 3))
        values = case.image[0, *tried.T]
        centre = tried[((values > around_hu[0]) & (values < around_hu[1])).argmax()]
        return _sample(rng, case.image[:1], case, centre * case.spacing_mm, shape, spacing_mm, 0.4)[0]


def _stands_out(case: Case) -> bool:
    """Nobody would click on what cannot be seen."""
    inside = case.truth > 0.5
    rim = ndimage.maximum_filter(inside, 5) & ~inside
    return any(abs(np.median(c[inside]) - np.median(c[rim])) > 1.2 * c[inside].std() for c in case.image if rim.any())


def _partly_hidden(rng: Random, case: Case) -> Case:
    """Streaks from metal, or the end of the field of view, so that only the slices say where it goes."""
    shape, image = case.truth.shape, case.image.copy()
    if rng.random() < 0.5:
        first = rng.integers(shape[0])
        layers = image[:, first : first + rng.integers(1, 5)]
        layers += image.std() * ndimage.uniform_filter1d(rng.normal(0, 3, layers.shape), 5, 2 + rng.integers(2))
    else:
        across = np.moveaxis(image, 1 + rng.choice(3, p=[0.6, 0.2, 0.2]), 0)
        across[: int(len(across) * rng.uniform(0.15, 0.42))] = image.min()
    return Case(image, case.truth, case.spacing_mm)


def _spacing(rng: Random, shape: tuple[int, ...]) -> np.ndarray:
    thickness = log_uniform(rng, 1.3, 5) if shape[0] <= 16 else log_uniform(rng, 0.55, 1.7)
    return np.array([thickness, 1, 1]) / thickness ** (1 / 3)


def _points(rng: Random, shape: tuple[int, ...], fill: float) -> torch.Tensor:
    lines = [(torch.linspace(-1, 1, n) + rng.normal(0, 0.08)) / (fill * rng.uniform(0.85, 1.15)) for n in shape]
    return torch.stack(torch.meshgrid(*lines, indexing="ij"), -1)


def _sample(
    rng: Random,
    channels: np.ndarray,
    case: Case,
    centre_mm: np.ndarray,
    shape: tuple[int, ...],
    spacing_mm: np.ndarray,
    warp: float,
) -> torch.Tensor:
    """A turned and warped window of `channels`, which lie on the case's grid."""
    unit = torch.stack(torch.meshgrid(*(torch.linspace(-1, 1, n) for n in shape), indexing="ij"), -1)
    turn = Rotation.from_rotvec(rng.normal(0, [2, 0.15, 0.15]) * [1, 0, 0]) * Rotation.from_rotvec(
        rng.normal(0, 0.12, 3)
    )
    offset_mm = shapes.warped(rng, unit, warp * rng.random()) * tensor((np.array(shape) - 1) * spacing_mm / 2)
    at_mm = offset_mm @ tensor(turn.as_matrix()) + tensor(centre_mm)
    grid = (2 * at_mm / tensor((np.array(case.truth.shape) - 1) * case.spacing_mm) - 1).flip(-1)
    source = torch.from_numpy(channels)[None]
    edge = "border" if len(channels) > 1 else "reflection"  # a lesion must not be mirrored
    return functional.grid_sample(source, grid[None], padding_mode=edge, align_corners=True)[0]


def _tissue_level(rng: Random) -> float:
    levels = [rng.uniform(-40, 160), rng.uniform(200, 1000), rng.uniform(-120, -60), rng.uniform(-1000, -500)]
    return float(rng.choice(levels, p=[0.68, 0.2, 0.07, 0.05]))


def _patchwork(rng: Random, shape: tuple[int, ...]) -> torch.Tensor:
    image = torch.full(shape, _tissue_level(rng))
    for _ in range(rng.integers(1, 5)):
        edge = in_voxels(smooth_noise(rng, shape, int(rng.integers(3, 10))) - rng.uniform(0, 1.5))
        image = image.lerp(torch.tensor(_tissue_level(rng)), share(edge))
    return image


def _filling(rng: Random, distance: torch.Tensor, level: float) -> torch.Tensor:
    """A tissue's values: uneven, perhaps with vessels or nodules in it, and for bone with marrow."""
    shape, spread = tuple(distance.shape), 12 + 0.2 * abs(level)
    values = level + spread * rng.random() * smooth_noise(rng, shape, int(rng.integers(3, 16)))
    if rng.random() < 0.35:
        spots = (3 * (smooth_noise(rng, shape, int(rng.integers(5, 24))) - rng.uniform(1, 2.2))).clamp(0, 1)
        values = values + rng.normal(0, 2.2 * spread) * spots
    if level > 200 and rng.random() < 0.6:
        values = values * (1 - rng.uniform(0.2, 0.8) * share(distance - rng.uniform(0.7, 2)))
    return values


def _scanned(rng: Random, image: torch.Tensor, *, blur: bool = True) -> np.ndarray:
    noisy = image.numpy() + log_uniform(rng, 2, 30) * rng.standard_normal(image.shape, np.float32)
    values = ndimage.gaussian_filter(noisy, rng.uniform(0, 0.7) if blur else 0)
    return values.clip(rng.uniform(-250, -30), rng.uniform(150, 400)) if rng.random() < 0.2 else values


def _outlined(rng: Random, distance: torch.Tensor) -> torch.Tensor:
    """As a person outlines it, slice by slice and a little off. Either whole voxels, or shares as on a coarse grid."""
    shape, is_coarse = tuple(distance.shape), rng.random() < (0.75 if distance.numel() > 60_000 else 0.25)
    hand = log_uniform(rng, 0.05, 0.3 if is_coarse else 0.7)
    layers = functional.interpolate(tensor(rng.normal(size=(1, shape[0], 5, 5))), shape[1:], mode="bicubic")[0]
    distance = distance + hand * (
        rng.normal(0.2, 0.5) + 0.7 * smooth_noise(rng, shape, 7) + 0.6 * rng.random() * layers
    )
    truth = share(distance) if is_coarse else (distance > 0).float()
    if rng.random() < 0.3:  # nobody draws the last slivers, so the ends are blunt
        areas = truth.sum((1, 2))
        truth[areas < rng.uniform(0, 0.35) * areas.max()] = 0
    return truth
