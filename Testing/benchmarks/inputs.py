"""Large inputs, made up on the spot."""

import json

import numpy as np

import toys
import uqseg
from shared_data import DATA
from uqseg.imaging.resample import resample

ABDOMEN = DATA / "abdomen_ct" / "CRLM-CT-1004_0000.nii.gz"


def full_size_model(folder, classes=2, adjust=None):
    """autoPET's six-stage network and patch, with random weights unless `adjust` sets them."""
    plans = json.loads((DATA / "nnunet_plans" / "autopet4_baseline" / "plans.json").read_text())
    labels = {"background": 0, **{f"organ {n}": n for n in range(1, classes - 1)}, "tumour": classes - 1}
    dataset = {"channel_names": {"0": "CT", "1": "PET"}, "labels": labels, "file_ending": ".nii.gz"}
    return toys.write_model(folder, plans, dataset, adjust=adjust)


def phantom_files(folder, seed, *, field_mm=None):
    """With `field_mm`, in a scanner's whole field of view, most of which is air."""
    phantom = uqseg.make_phantom(seed)
    files = {}
    for role, air in (("ct", -1000), ("pet", 0)):
        volume = getattr(phantom, role)
        if field_mm:
            margins = [0, *((field_mm // 4 - n) // 2 for n in volume.grid.shape[1:])]
            wide = volume.grid.cropped(
                tuple(slice(-by, n + by) for by, n in zip(margins, volume.grid.shape, strict=True))
            )
            volume = uqseg.Volume(resample(volume, wide, order=0, fill=air), wide)
        files[role] = toys.save(volume, folder / f"phantom{seed}_{field_mm}_{role}.nii.gz")
    return files


def real_size_petct(seed, lesions=8):
    """A phantom as a scanner stores it: a 400 x 400 x 330 PET that is 816 mm wide, and a 512 x 512 CT of 500 mm."""
    phantom, rng = uqseg.make_phantom(seed, lesions=lesions), np.random.default_rng(seed)
    middle = phantom.ct.grid.corners_lps().mean(0)

    def on_grid(volume, width, pixel_mm, air):
        shape, spacing_mm = np.array([330, width, width]), np.array([3, pixel_mm, pixel_mm])
        grid = uqseg.Grid.axial(shape.tolist(), spacing_mm, middle - ((shape - 1) * spacing_mm / 2)[::-1])
        return uqseg.Volume(resample(volume, grid, fill=air), grid)

    ct, pet = on_grid(phantom.ct, 512, 0.98, -1000), on_grid(phantom.pet, 400, 2.0364201, 0)
    ct = uqseg.Volume((ct.array + 10 * rng.standard_normal(ct.grid.shape, np.float32)).astype(np.int16), ct.grid)
    truth = uqseg.Volume(resample(phantom.truth, pet.grid, order=0, fill=0), pet.grid)
    return ct, uqseg.Volume(pet.array, pet.grid, "phantom"), truth


def spotted(shape, lesions, seed=0):
    """A toy scan with this many lesions of a few millilitres, evenly apart."""
    rng, grid = np.random.default_rng(seed), uqseg.Grid.axial(shape, (4, 4, 4))
    pet = np.ones(shape, np.float32)
    cells = np.array(shape) // 8
    for cell in np.stack(np.unravel_index(rng.choice(cells.prod(), lesions, replace=False), cells), 1):
        pet[
            tuple(slice(8 * at + 1, 8 * at + 1 + side) for at, side in zip(cell, rng.integers(2, 7, 3), strict=True))
        ] = rng.uniform(4.3, 9)
    return uqseg.Volume(rng.integers(-120, 80, shape, np.int16), grid), uqseg.Volume(pet, grid, "user")
