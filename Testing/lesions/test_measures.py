import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist
from scipy.stats import qmc

import toys
import uqseg
from uqseg import Grid, Volume
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions

_CUBE = 6.2035 * (2 * qmc.Sobol(3, seed=0).random_base2(13) - 1)
BALL = _CUBE[np.linalg.norm(_CUBE, axis=1) <= 6.2035]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6))
def test_every_measure_is_its_definition(seed):
    rng = np.random.default_rng(seed)
    grid = Grid.axial(rng.integers(3, 12, 3).tolist(), rng.uniform(1.5, 6, 3), rng.uniform(-99, 99, 3))
    mask = ndimage.gaussian_filter(rng.normal(size=grid.shape), rng.uniform(0, 1.5)) > 0.1
    pet, ct = (Volume(rng.uniform(0, 9, grid.shape).astype(np.float32), grid, source) for source in ("user", None))
    regions = Regions.connected(mask, grid)
    found, padded = measure_lesions(regions, ct=ct, pet=pet), np.pad(pet.array, 5, constant_values=np.nan)
    assert np.array_equal(regions.to_volume().array > 0, mask)
    for number, voxels in enumerate(regions):
        points, values, volume = grid.to_lps(voxels), pet.array[*voxels.T], len(voxels) * grid.spacing_mm.prod() / 1000
        in_spheres = grid.to_index((points[:, None] + BALL).reshape(-1, 3)).round().astype(int)
        sphere_means = np.nanmean(padded[*(in_spheres + 5).T].reshape(len(points), -1), 1)
        faces = np.concatenate([grid.to_lps(voxels + side * step) for side in (-0.5, 0.5) for step in np.eye(3)[::-1]])
        in_plane = faces.reshape(2, 3, -1, 3)[:, :2].reshape(-1, 3)
        expected = {
            "volume_ml": volume,
            "centre_r_mm": -points[:, 0].mean(),
            "centre_s_mm": points[:, 2].mean(),
            "hu_mean": ct.array[*voxels.T].mean(),
            "suv_max": values.max(),
            "tlg": values.mean() * volume,
            "diameter_3d_mm": pdist(faces).max(),
            "long_axis_mm": max(pdist(in_plane[in_plane[:, 2] == z]).max() for z in set(in_plane[:, 2])),
        }
        assert {name: found[name][number] for name in expected} == pytest.approx(expected, rel=1e-4, abs=1e-4)
        assert found["suv_peak"][number] == pytest.approx(sphere_means.max(), rel=0.015)


@pytest.mark.parametrize("spacing_mm", [(3.27, 5.47, 5.47), (2, 2, 2), (5, 4, 4)])
def test_suv_peak_is_the_mean_over_a_true_sphere_of_one_millilitre(spacing_mm):
    grid, pet = Grid.axial((9, 9, 9), spacing_mm), np.zeros((9, 9, 9), np.float32)
    pet[4, 4, 4] = 1  # a voxel that lies wholly within the sphere
    found = measure_lesions(Regions.connected(pet > 0, grid), ct=None, pet=Volume(pet, grid, "user"))
    assert found["suv_peak"][0] == pytest.approx(grid.voxel_ml, rel=0.005)


def test_lesions_join_at_edges_but_not_at_corners():
    mask = np.zeros((4, 4, 4), bool)
    mask[0, 0, 0] = mask[0, 1, 1] = mask[1, 2, 2] = True
    assert Regions.connected(mask, Grid.axial(mask.shape, (1, 1, 1))).sizes.tolist() == [2, 1]


def test_suv_is_measured_on_the_pets_own_grid_and_not_beyond_it():
    fine = Grid.axial((40, 20, 20), (1, 1, 1))
    coarse = fine.cropped((slice(0, 20),) * 3).resized((4, 4, 4))
    pet, mask = Volume(np.arange(64, dtype=np.float32).reshape(4, 4, 4), coarse, "user"), np.zeros(fine.shape, bool)
    mask[:10, :5, :5] = mask[30:33, :3, :3] = mask[15, 15, 15] = True
    found = measure_lesions(Regions.connected(mask, fine), ct=None, pet=pet)
    assert found["suv_max"] == pytest.approx([16, np.nan, 63], nan_ok=True)
    assert found["tlg"][0] == pytest.approx(8 * 0.25)


def test_a_scan_without_lesions(segment, tmp_path):
    ran = segment(pet=toys.save(toys.toy_scan(blobs=[])[1], tmp_path / "healthy.nii"), also="local-gradients,dropout")
    totals = ran.summary["totals"]
    assert (ran.status, ran.rows, ran.summary["scan_uncertainty"]) == (0, [], None)
    assert (totals["volume_ml"], totals["suv_mean"], totals["dmax_mm"]) == (0, None, None)
    assert not uqseg.read_volume(ran.folder / "lesions.seg.nrrd").array.any()


@pytest.mark.version_blind
def test_two_thousand_lesions(segment, tiling_model, tmp_path):
    ct, pet = toys.toy_scan(shape=(40, 40, 40), blobs=[])
    pet.array[::3, ::3, ::3] = 9
    ran = segment(
        model=tiling_model,
        ct=toys.save(ct, tmp_path / "ct.nii"),
        pet=toys.save(pet, tmp_path / "pet.nii"),
        also="local-gradients",
    )
    assert len(ran.rows) == uqseg.read_volume(ran.folder / "lesions.seg.nrrd").array.max() == 14**3


def test_lesions_on_the_border_across_tiles_and_larger_than_a_patch(tiling_model):
    ct, pet = toys.toy_scan(shape=(48, 40, 40), blobs=[((26, 20, 20), 14, 9), ((0, 0, 39), 4, 9)])
    result = uqseg.segment(tiling_model, ct=ct, pet=pet, method="local-gradients")
    assert len(result.table) == 2
    assert np.array_equal(result.lesion_ids.array > 0, pet.array > 5)


def test_small_lesions_are_dropped_only_on_request_and_counted(segment):
    ran = segment(min_volume_ml=5)
    assert (len(ran.rows), ran.summary["totals"]["lesions_dropped"]) == (2, 1)
    assert "dropped for their size: 1" in ran.out
    assert uqseg.read_volume(ran.folder / "labels.nii.gz").array[toys.BLOBS[2][0]] == 1


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"background": 0, "node": 1, "tumour": 2}, [("node", 1, 96), ("tumour", 2, 48)]),
        ({"background": 0, "tumour": [1, 2], "core": [2]}, [("tumour", 1, 144)]),
    ],
)
def test_touching_lesions_of_different_classes_stay_apart_but_parts_of_one_do_not(tmp_path, scan, labels, expected):
    def adjust(network, fold):
        """The first class lies above 4 SUV, and the second above 7."""
        toys.pass_the_last_channel_through(network, 2)
        head = network.decoder.seg_layers[-1]
        head.weight[-2:, 0, 0, 0, 0], head.bias[-2:] = (
            torch.tensor([4.0, 8]),
            torch.tensor([-8.0, -24 - 8 * has_regions]),
        )

    plans, dataset = toys.toy_plans(labels=labels, norm=None)
    if has_regions := "core" in labels:
        dataset["regions_class_order"] = [1, 2]
    model = toys.write_model(tmp_path, plans, dataset, adjust=adjust)
    (model / "uqseg.json").write_text('{"format_version": 1, "lesion_labels": [1, 2]}')
    pet = np.ones((32, 32, 32), np.float32)
    pet[8:12, 8:12, 8:14], pet[8:12, 8:12, 14:17] = 5.5, 10
    result = uqseg.segment(model, ct=scan["ct"], pet=Volume(pet, scan["pet"].grid))
    assert np.bincount(result.maps["labels"].array.ravel())[1:].tolist() == [96, 48]
    assert [(lesion.class_name, lesion.label, len(lesion.voxels)) for lesion in result.lesions] == expected
