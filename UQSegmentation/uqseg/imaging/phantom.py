"""A made-up FDG PET/CT from head to thigh, with normal hot organs and known lesions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from uqseg.imaging.grid import Box, Grid
from uqseg.imaging.volume import Volume

_EXTENT_MM = np.array([864.0, 256.0, 384.0])  # superior, posterior, left: the order of every triple below
_AIR, _FAT, _MUSCLE, _LUNG, _BONE, _LIVER, _NODES, _NORMAL_UPTAKE = range(8)

# Tissue, share of the lesions, and a lesion's HU there.
_SITES = ((_NODES, 0.3, 40), (_LIVER, 0.17, 30), (_LUNG, 0.13, 10), (_BONE, 0.22, 250), (_MUSCLE, 0.18, 35))


@dataclass(frozen=True)
class Phantom:
    """A made-up patient.

    Attributes:
        ct: In HU.
        pet: In SUVbw.
        truth: 1 in the lesions, and 0 elsewhere.

    Example:
        >>> uqseg.make_phantom(0, spacing_mm=(8, 8, 8)).pet.grid.shape
        (108, 32, 48)
    """

    ct: Volume
    pet: Volume
    truth: Volume


def make_phantom(seed: int, *, lesions: int = 25, spacing_mm: ArrayLike = (4.0, 4.0, 4.0)) -> Phantom:
    """Make up an FDG PET/CT from head to thigh.

    Args:
        seed: One seed gives one patient.
        lesions: How many to place. Those that touch merge, so there may be fewer.
        spacing_mm: To superior, posterior and left.

    Example:
        >>> bool(uqseg.make_phantom(0, lesions=0, spacing_mm=(8, 8, 8)).truth.array.any())
        False
    """
    body = _Body(np.random.default_rng(seed), np.array(spacing_mm, float))
    body.add_outline()
    body.add_organs()
    body.add_skeleton()
    truth = body.add_lesions(lesions)
    ct, pet = body.scan()
    return Phantom(Volume(ct, body.grid), Volume(pet, body.grid, "phantom"), Volume(truth, body.grid))


class _Body:
    """Paints ellipsoids into maps of HU, uptake and tissue."""

    def __init__(self, rng: np.random.Generator, spacing_mm: np.ndarray) -> None:
        self.rng = rng
        self.grid = Grid.axial(np.round(_EXTENT_MM / spacing_mm).astype(int).tolist(), spacing_mm)
        self.hu = np.full(self.grid.shape, -1000, np.float32)
        self.suv = np.zeros(self.grid.shape, np.float32)
        self.tissue = np.zeros(self.grid.shape, np.uint8)
        build = rng.uniform((0.95, 0.85, 0.85), (1.03, 1.05, 1.03))
        self.axes_mm = [
            (np.arange(n) * step - middle) / scale
            for n, step, middle, scale in zip(
                self.grid.shape, spacing_mm, _EXTENT_MM * (0, 0.5, 0.5), build, strict=True
            )
        ]

    def ellipsoid(self, centre: ArrayLike, radii: ArrayLike) -> tuple[Box, np.ndarray]:
        """A box, and in it the squared distance from the centre, which is 1 on the surface."""
        reach = [(a - c) / r for a, c, r in zip(self.axes_mm, np.array(centre), np.broadcast_to(radii, 3), strict=True)]
        box = tuple(slice(*np.searchsorted(axis, (-1, 1))) for axis in reach)
        z, y, x = np.ix_(*(axis[side] ** 2 for axis, side in zip(reach, box, strict=True)))
        return box, z + y + x

    def paint(
        self, centre: ArrayLike, radii: ArrayLike, hu: float, suv: float, tissue: int, *, hollow: float = 0
    ) -> None:
        box, distance = self.ellipsoid(centre, radii)
        inside = (distance < 1) & (distance >= hollow**2)
        if tissue != _FAT:
            inside &= self.tissue[box] != _AIR
        self.hu[box][inside], self.suv[box][inside], self.tissue[box][inside] = hu, suv, tissue

    def organ(self, centre: ArrayLike, radii: ArrayLike, hu: float, suv: tuple[float, float], tissue: int) -> None:
        """Paint with a little variation in place, size and uptake."""
        self.paint(
            self.near(centre), np.multiply(radii, self.rng.uniform(0.85, 1.15, 3)), hu, self.rng.uniform(*suv), tissue
        )

    def near(self, centre: ArrayLike) -> np.ndarray:
        return np.add(centre, self.rng.normal(0, 4, 3))

    def add_outline(self) -> None:
        parts = [((775, 0, 0), (88, 92, 74)), ((670, 12, 0), (80, 56, 56)), ((600, 10, 0), (55, 75, 180))]
        parts += [((z, 0, 0), (130, 110, width)) for z, width in ((500, 165), (410, 158), (310, 152), (200, 168))]
        parts += [((30, 5, side * 85), (210, 80, 78)) for side in (-1, 1)]
        for centre, radii in parts:
            self.paint(centre, radii, -100, 0.3, _FAT)
        fat_mm, muscle_suv = self.rng.uniform(6, 22), self.rng.uniform(0.5, 0.9)
        for centre, radii in parts:
            self.paint(centre, np.subtract(radii, min(fat_mm, min(radii) / 6)), 45, muscle_suv, _MUSCLE)
        self.paint((290, -15, 0), (125, 62, 112), -85, 0.45, _FAT)

    def add_organs(self) -> None:
        rng = self.rng
        self.paint((420, 18, 0), (270, 26, 30), -30, 0.8, _NODES)
        for side in (-1, 1):
            self.paint((675, 0, side * 32), (45, 18, 14), 10, 0.8, _NODES)
            self.paint((570, 0, side * 135), (30, 25, 20), -70, 0.4, _NODES)
            self.paint((150, -25, side * 70), (60, 25, 20), -50, 0.5, _NODES)
            self.organ((520, 5, side * 72), (100, 72, 52), -780, (0.3, 0.6), _LUNG)
            self.organ((712, -20, side * 18), (12, 8, 8), 45, (1.5, 5), _NORMAL_UPTAKE)  # tonsil
        self.organ((400, -5, -58), (68, 74, 76), 58, (1.8, 2.8), _LIVER)
        self.organ((400, 42, 95), (42, 32, 26), 48, (1.5, 2.3), _NORMAL_UPTAKE)  # spleen
        self.organ((395, -35, 52), (35, 26, 34), 20, (1, 3), _NORMAL_UPTAKE)  # stomach
        self.paint((420, 22, 10), (190, 12, 12), 45, 1.6, _NORMAL_UPTAKE)  # aorta
        heart = self.near((485, -28, 18))
        self.paint(heart, (48, 46, 54), 42, 1.7, _NORMAL_UPTAKE)
        self.paint(heart + np.array([-6, -6, 16]), (36, 33, 36), 48, rng.uniform(1.5, 10), _NORMAL_UPTAKE, hollow=0.65)
        self.add_bowel()
        for side in (-1, 1):
            kidney = self.near((325, 45, side * 64))
            self.paint(kidney, (52, 26, 27), 34, rng.uniform(2.2, 4), _NORMAL_UPTAKE)
            self.paint(kidney - (0, 4, side * 8), (22, 9, 10), 12, rng.uniform(4, 18), _NORMAL_UPTAKE)
            for z in rng.uniform(170, 290, rng.integers(3)):  # urine in a ureter looks much like a node
                self.organ((z, 15, side * 42), (14, 4.5, 4.5), 20, (3, 10), _NORMAL_UPTAKE)
        self.organ((130, -32, 0), np.array([28, 30, 34]) * rng.uniform(0.7, 1.3), 8, (8, 35), _NORMAL_UPTAKE)
        self.paint((792, 2, 0), (58, 76, 60), 36, rng.uniform(6, 11), _NORMAL_UPTAKE)  # brain
        self.paint((792, 2, 0), (32, 46, 32), 28, rng.uniform(3, 4.5), _NORMAL_UPTAKE)

    def add_bowel(self) -> None:
        for _ in range(9):
            point, heading = self.rng.uniform((195, -55, -80), (320, -15, 80)), self.rng.normal(size=3)
            hu, suv = self.rng.choice([25, 25, 25, -500]), self.rng.uniform(0.9, 3.2)
            for _ in range(10):
                heading = heading / np.linalg.norm(heading) + self.rng.normal(0, 0.4, 3)
                point = np.clip(point + 7 * heading, (185, -60, -90), (330, -10, 90))
                self.paint(point, 11, float(hu), suv, _NORMAL_UPTAKE)

    def add_skeleton(self) -> None:
        marrow = self.rng.uniform(0.9, 2)
        self.paint((790, 2, 0), (68, 86, 68), 900, 0.7, _NORMAL_UPTAKE, hollow=0.9)
        for z in range(150, 710, 28):
            self.paint((z, 52 if z < 620 else 28, 0), (14, 18, 21), 280, marrow, _BONE)
        self.paint((530, -82, 0), (70, 8, 15), 280, marrow, _BONE)
        for side in (-1, 1):
            self.paint((190, 28, side * 92), (55, 42, 15), 330, marrow, _BONE)
            self.paint((125, 0, side * 88), 24, 350, 0.8, _BONE)
            self.paint((0, 5, side * 92), (135, 16, 16), 850, 0.6, _BONE)
            for z in range(440, 590, 28):
                for angle in np.linspace(0.3, 2.6, 40):
                    self.paint((z - 10 * angle, 84 * np.cos(angle), side * 134 * np.sin(angle)), 6, 420, 0.9, _BONE)

    def add_lesions(self, count: int) -> np.ndarray:
        rng, truth = self.rng, np.zeros(self.grid.shape, np.uint8)
        self.suv *= np.exp(0.1 * self.noise(18))
        healthy = self.suv.copy()
        places = [np.flatnonzero(self.tissue == tissue) for tissue, _, _ in _SITES]
        for site in rng.choice(len(_SITES), count, p=[share for _, share, _ in _SITES]):
            index = np.unravel_index(rng.choice(places[site]), self.grid.shape)
            centre = np.array([axis[i] for axis, i in zip(self.axes_mm, index, strict=True)])
            radius = np.clip(rng.lognormal(np.log(8.5), 0.45), 4.5, 28)
            suv = healthy[index] + (rng.uniform(0.8, 2) if rng.random() < 0.3 else rng.lognormal(np.log(5), 0.5))
            for _ in range(rng.integers(1, 4)):
                box, distance = self.ellipsoid(centre, radius * rng.uniform(0.75, 1.2, 3))
                inside = (distance < 1) & ~np.isin(self.tissue[box], (_AIR, _NORMAL_UPTAKE))
                self.hu[box][inside], self.suv[box][inside], truth[box][inside] = _SITES[site][2], suv, 1
                centre += rng.normal(0, radius / 3, 3)
        return truth

    def scan(self) -> tuple[np.ndarray, np.ndarray]:
        """Blur and noise, as a scanner would add them."""
        rng, spacing = self.rng, self.grid.spacing_mm
        ct = ndimage.gaussian_filter(self.hu, 1.6 / spacing) + rng.uniform(6, 18) * self.noise(1)
        pet = ndimage.gaussian_filter(self.suv, rng.uniform(2.2, 3.6) / spacing)
        pet += rng.uniform(0.06, 0.22) * np.sqrt(pet) * self.noise(2.6)
        return np.maximum(ct, -1024).round().astype(np.int16), np.maximum(pet, 0)

    def noise(self, grain_mm: float) -> np.ndarray:
        white = self.rng.standard_normal(self.grid.shape, np.float32)
        field = ndimage.gaussian_filter(white, grain_mm / self.grid.spacing_mm, truncate=2.5)
        return field / field.std()
