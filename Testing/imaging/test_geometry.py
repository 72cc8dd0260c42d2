"""However a scan is stored, the same lesions come out in the same place."""

import itertools
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import toys
import uqseg
from shared_data import DATA, needs_shared
from uqseg import Grid, Volume
from uqseg.imaging.orientation import AxisOrder
from uqseg.imaging.resample import coverage, resample

ORDERS = [
    AxisOrder(*pair)
    for pair in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3))
]
PLACE = ("volume_ml", "centre_r_mm", "centre_a_mm", "centre_s_mm")


def turned(volume, order):
    return Volume(order.view(volume.array), order.turn(volume.grid))


def numbers(rows, columns=PLACE):
    return np.array([[float(row[name]) for name in columns] for row in rows])


@st.composite
def grids(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    direction = Rotation.random(random_state=rng).as_matrix() * rng.choice((-1, 1), 3)
    return Grid(tuple(rng.integers(1, 9, 3).tolist()), rng.uniform(0.3, 6, 3), direction, rng.uniform(-500, 500, 3))


@settings(derandomize=True, deadline=None)
@given(grids(), st.sampled_from(ORDERS))
def test_turning_an_array_moves_no_voxel(grid, order):
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    new = order.turn(grid)
    for axis in range(3):
        assert np.allclose(
            order.view(points[..., axis]), new.to_lps(np.moveaxis(np.indices(new.shape), 0, -1))[..., axis]
        )
    assert AxisOrder.towards(new, "LPS").turn(new).matches(AxisOrder.towards(grid, "LPS").turn(grid))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(grids())
def test_a_written_file_has_the_same_geometry_for_us_and_for_itk(tmp_path_factory, grid):
    volume = Volume(np.arange(grid.size, dtype=np.float32).reshape(grid.shape), grid)
    path = toys.save(volume, tmp_path_factory.mktemp("nifti") / "a.nii.gz")
    image = sitk.ReadImage(str(path))
    sitk.WriteImage(image, str(path.with_name("a.nrrd")))
    assert image.TransformIndexToPhysicalPoint([n - 1 for n in grid.shape[::-1]]) == pytest.approx(
        grid.corners_lps()[-1], abs=1e-3
    )
    for back in map(uqseg.read_volume, (path, path.with_name("a.nrrd"))):
        assert back.grid.matches(grid)
        assert np.array_equal(back.array, volume.array)


@settings(derandomize=True, deadline=None)
@given(grids())
def test_a_grid_without_shear_is_right_angled_and_holds_the_sheared_one(grid):
    affine = grid.index_to_lps
    affine[:3, 0] += 0.4 * affine[:3, 1]
    sheared = Grid.from_affine(grid.shape, affine)
    assert not sheared.without_shear().is_sheared
    assert coverage(sheared.without_shear(), sheared) is None


@pytest.mark.version_blind
def test_all_48_axis_orders_give_the_same_lesions(model):
    ct, pet = (replace(v, grid=Grid.axial(v.grid.shape, (4.4, 3.3, 3.7))) for v in toys.toy_scan(shape=(26, 30, 32)))
    loaded, columns = (
        uqseg.load_model(model, folds=[0]),
        (*PLACE, "long_axis_mm", "suv_peak", "uncertainty", "volume_high_ml"),
    )
    expected = uqseg.segment(loaded, ct=ct, pet=pet, pet_units="suv", mirror=False)
    assert len(expected.table) >= 3
    for order, other in zip(ORDERS, reversed(ORDERS), strict=True):
        result = uqseg.segment(loaded, ct=turned(ct, order), pet=turned(pet, order), pet_units="suv", mirror=False)
        assert np.array_equal(result.lesion_ids.array, order.view(expected.lesion_ids.array))
        assert numbers(result.table, columns) == pytest.approx(numbers(expected.table, columns), abs=1e-3)
        mixed = uqseg.segment(loaded, ct=turned(ct, other), pet=turned(pet, order), fast=True)
        assert numbers(mixed.table)[:2] == pytest.approx(numbers(expected.table)[:2], abs=0.5)


def test_directions_stored_with_few_digits_are_repaired(segment, scan, tmp_path):
    grid = scan["ct"].grid
    grid = replace(grid, direction=(Rotation.from_rotvec((0.1, 0.2, 0.05)).as_matrix() @ grid.direction).round(3))
    files = {role: toys.save(Volume(v.array, grid), tmp_path / f"{role}.nii") for role, v in scan.items()}
    assert numbers(segment(**files).rows)[:, 0] == pytest.approx(numbers(segment().rows)[:, 0], rel=5e-3)


def test_a_tilted_gantry_is_resampled_and_its_results_lie_on_the_tilted_grid(segment, scan, tmp_path):
    affine = scan["ct"].grid.index_to_lps
    affine[1, 0], affine[1, 3] = 1.0, affine[1, 3] - 16
    tilted = Grid.from_affine(scan["ct"].grid.shape, affine)
    files = {role: toys.save(Volume(resample(v, tilted), tilted), tmp_path / f"{role}.nii") for role, v in scan.items()}
    upright, ran = numbers(segment().rows), segment(**files)
    assert numbers(ran.rows)[:2, 1:] == pytest.approx(upright[:2, 1:], abs=1)
    assert numbers(ran.rows)[:2, 0] == pytest.approx(upright[:2, 0], rel=0.2)
    for name in ("lesions.nii.gz", "lesions.seg.nrrd"):
        assert uqseg.read_volume(ran.folder / name).grid.matches(tilted)


def test_a_fine_ct_and_a_coarse_pet_are_joined_in_physical_space(segment, scan, tmp_path):
    fine = scan["ct"].grid.resized((40, 100, 90))
    ran = segment(ct=toys.save(Volume(resample(scan["ct"], fine), fine), tmp_path / "fine.nii"))
    assert uqseg.read_volume(ran.folder / "labels.nii.gz").grid.matches(scan["pet"].grid)
    assert not ran.summary["totals"]["partial"]
    assert numbers(ran.rows)[:2] == pytest.approx(numbers(segment().rows)[:2], abs=0.1)


@needs_shared
@pytest.mark.parametrize("case", ["STS_002", "STS_003"])
def test_real_scans_on_their_native_grids(segment, case):
    folder = DATA / "sarcoma_petct" / "native_grids"
    ran = segment(model="starter", ct=folder / f"{case}_ct.nii.gz", pet=folder / f"{case}_pet_suv.nii.gz")
    found, truth = (
        uqseg.read_volume(p).array > 0 for p in (ran.folder / "lesions.nii.gz", folder / f"{case}_pet_label.nii.gz")
    )
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.7
    assert ran.status == 0


def test_scans_that_do_not_overlap_are_refused(refused, scan, tmp_path):
    far = replace(scan["ct"].grid, origin_mm=np.array([0, 0, 900.0]))
    refused("does not overlap", ct=toys.save(Volume(scan["ct"].array, far), tmp_path / "far.nii"))


def test_what_the_ct_does_not_cover_is_marked_as_not_examined(segment, scan, tmp_path):
    box = (slice(0, 16), slice(0, 32), slice(0, 32))
    ran = segment(ct=toys.save(Volume(scan["ct"].array[box], scan["ct"].grid.cropped(box)), tmp_path / "short.nii"))
    examined, uncertainty = (
        uqseg.read_volume(ran.folder / f"{name}.nii.gz").array for name in ("examined", "uncertainty")
    )
    assert ran.summary["totals"]["partial"]
    assert "(partial)" in ran.out
    assert len(ran.rows) == 1
    assert examined[:16].all()
    assert not examined[16:].any()
    assert uncertainty[16:].min() == pytest.approx(np.log(2), abs=1e-3)


def test_a_ring_of_air_outside_the_ct_does_not_make_the_totals_partial(model, scan):
    pet = scan["pet"]
    wide = Volume(np.pad(pet.array, 4), pet.grid.cropped((slice(-4, 36),) * 3))
    result = uqseg.segment(model, ct=scan["ct"], pet=wide)
    assert "examined" in result.maps
    assert not result.summary["totals"]["partial"]


@pytest.mark.parametrize(
    "box", [np.s_[6:15, 7:18, 5:16], np.s_[10:11, 0:32, 0:32]], ids=["smaller than a patch", "one slice"]
)
def test_small_scans_work(segment, scan, tmp_path, box):
    files = {
        role: toys.save(Volume(v.array[box], v.grid.cropped(box)), tmp_path / f"{role}.nii") for role, v in scan.items()
    }
    lesions = uqseg.read_volume(segment(**files).folder / "lesions.nii.gz").array
    assert np.array_equal(lesions == 1, scan["pet"].array[box] > 8)


def test_one_frame_works_and_a_time_series_or_colour_is_refused(segment, refused, scan, tmp_path):
    pet, path = scan["pet"], tmp_path / "other.nii.gz"

    def stored(array):
        nibabel.Nifti1Image(array, pet.grid.ijk_to_ras).to_filename(path)
        return path

    assert len(segment(pet=stored(pet.array.T[..., None])).rows) == 3
    refused("time series of 3", pet=stored(np.stack([pet.array.T] * 3, -1)))
    refused("colour", pet=stored(np.zeros(pet.grid.shape, [(name, "u1") for name in "RGB"])))
    sitk.WriteImage(sitk.GetImageFromArray(np.zeros((4, 4, 4, 3), np.uint8), isVector=True), str(tmp_path / "rgb.nrrd"))
    refused("colour", ct=tmp_path / "rgb.nrrd")
