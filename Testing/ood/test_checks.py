"""The checks that need no reference."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import toys
import uqseg
from broken_scans import FAULTS
from dicom_toys import write_series
from shared_data import DATA, LIVER_MODEL, needs_shared
from uqseg.imaging.orientation import AxisOrder
from uqseg.model.predict import Prediction
from uqseg.ood.gate import checks_of_the_scan
from uqseg.ood.physics import check_saturation
from uqseg.ood.training_record import check_agreement
from uqseg.pipeline.inputs import gather_scan

CAUSES = {
    "shifted sideways": "mostly towards the patient's",
    "shifted to the front or back": "cm away",
    "shifted lengthwise": "cm away",
    "left and right swapped": "with left and right swapped",
    "front and back swapped": "with front and back swapped",
    "head and feet swapped": "with head and feet swapped",
    "turned by 180 degrees": "turned by 180 degrees",
    "another patient's CT": "CT",
    "unscaled slices": "jumps from slice to slice",
    "in kBq/ml": "kBq/ml",
}


@pytest.fixture(scope="module")
def starter():
    return uqseg.load_model("starter", folds=[0])


@pytest.fixture(scope="module")
def body():
    return uqseg.make_phantom(7, spacing_mm=(6, 6, 6))


@pytest.fixture(scope="module")
def checked(starter):
    def checked(ct, pet):
        scan = gather_scan(starter, ct=ct, pet=pet, pet_units="suv")
        return uqseg.ScanCheck.of(list(checks_of_the_scan(scan, starter, registered=False)))

    return checked


def outcomes(check):
    return {each.name: each.outcome for each in check.checks}


@needs_shared
@pytest.mark.parametrize("name", ["chest_petct", "sarcoma_petct/test/images"])
def test_a_real_scan_passes_and_each_fault_is_stopped_with_its_cause(checked, body, name):
    ct, pet, *others = map(uqseg.read_volume, sorted((DATA / name).iterdir())[:3])
    assert {outcomes(checked(ct, pet))[each] for each in ("Alignment", "Uptake", "Slice scaling")} == {"passed"}
    for fault, damage in FAULTS.items():
        check = checked(*damage(ct, pet, others[0] if others else body.ct, np.random.default_rng(0)))
        assert (check.flagged, CAUSES[fault] in check.reason) == (True, True), (fault, check.reason)


@pytest.mark.parametrize("order", ["LPS", "RSA"])
def test_a_shift_is_named_by_its_size_and_direction_in_any_axis_order(checked, body, order):
    turn = AxisOrder.towards(body.pet.grid, order)
    pet = uqseg.Volume(turn.view(body.pet.array), turn.turn(body.pet.grid))
    assert not checked(body.ct, pet).flagged
    too_far_left = replace(pet, grid=replace(pet.grid, origin_mm=pet.grid.origin_mm + np.array([42, 0, 0])))
    assert "about 4 cm away, mostly towards the patient's right" in checked(body.ct, too_far_left).reason


def test_saturation_one_scaled_slice_and_too_little_uptake_are_stopped(checked, body):
    one_slice = body.pet.array.copy()
    one_slice[60] *= 1.6
    for array, name in (
        (body.pet.array.clip(0, 6), "Saturation"),
        (one_slice, "Slice scaling"),
        (body.pet.array / 1000, "Uptake"),
    ):
        found = outcomes(checked(body.ct, replace(body.pet, array=array)))
        assert [each for each, outcome in found.items() if outcome == "failed"] == [name]


def test_more_activity_than_was_injected_is_stopped(checked, body):
    held_kg = body.pet.array.sum() * body.pet.grid.voxel_ml / 1000
    for share, outcome in ((0.9, "passed"), (1.3, "failed")):
        pet = replace(body.pet, acquisition=uqseg.Acquisition(weight_kg=held_kg / share))
        assert outcomes(checked(body.ct, pet))["Uptake"] == outcome


def test_a_flag_withholds_the_lesions_and_the_words_say_what_was_not_checked(segment, body, tmp_path):
    clean = segment(reference="none")
    assert (clean.status, clean.summary["ood"]["status"]) == (0, "not-checked")
    assert "5 scan checks passed, 8 not run." in clean.out
    assert "Not checked: same study, alignment, tracer" in clean.out
    assert "The PET does not show the body&#39;s outline." in (clean.folder / "report.html").read_text()
    turned = replace(body.pet, array=body.pet.array[:, ::-1, ::-1])
    ran = segment(
        ct=toys.save(body.ct, tmp_path / "ct.nii"), pet=toys.save(turned, tmp_path / "pet.nii"), reference="none"
    )
    assert (ran.status, ran.rows, "turned by 180 degrees. Look at the fused images" in ran.out) == (3, None, True)
    assert uqseg.load_result(ran.folder).check.checks == uqseg.open_review(ran.folder).result.check.checks != ()


def drug(**fields):
    return lambda header: header.RadiopharmaceuticalInformationSequence[0].update(
        {"Radiopharmaceutical": "FDG"} | fields
    )


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        (drug(), None),
        (drug(Radiopharmaceutical="18F-PSMA-1007"), "Tracer"),
        (drug(RadiopharmaceuticalStartTime="105500"), "Uptake time"),
        (drug(RadionuclideTotalDose=3.5e9), "Weight and dose"),
        (lambda header: header.update({"PatientWeight": 1}), "Weight and dose"),
        (lambda header: header.update({"FrameOfReferenceUID": "2.25.1"}), "Same study"),
        (lambda header: header.update({"StudyInstanceUID": "2.25.2"}), None),
    ],
)
def test_what_the_headers_say(scan, tmp_path, change, failed):
    model = toys.threshold_model(tmp_path / "model", folds=(0,))
    (model / "uqseg.json").write_text(json.dumps({"format_version": 1, "tracers": ["fdg"]}))
    write_series(tmp_path / "study", scan["ct"], "CT")
    write_series(tmp_path / "study", scan["pet"], "PT", number=2, change=change)
    given = {"ct": tmp_path / "study", "pet": tmp_path / "study", "fast": True}
    result = uqseg.segment(model, **given)
    assert [name for name, outcome in outcomes(result.check).items() if outcome == "failed"] == [failed] * bool(failed)
    vouched = uqseg.segment(model, **given, registered=True)
    assert vouched.flagged == (failed not in (None, "Same study"))
    assert any("not scanned together" in note for note in vouched.notes) == (failed == "Same study")


@needs_shared
def test_with_no_reference_the_liver_model_passes_a_liver_and_flags_other_anatomy():
    model = uqseg.load_model(LIVER_MODEL, folds=[0])
    liver, head = (sorted((DATA / name / "test" / "images").iterdir())[0] for name in ("liver_ct", "headneck_ct"))
    checks = [uqseg.segment(model, ct=file, fast=True).check for file in (liver, head, *DATA.glob("abdomen_ct/*.gz"))]
    assert [check.flagged for check in checks] == [False, True, True]
    assert "not the anatomy that it knows" in checks[1].reason


@needs_shared
def test_the_starter_flags_a_real_chest_and_does_not_call_it_partial(starter):
    ct, pet = sorted((DATA / "chest_petct").iterdir())
    check = uqseg.segment(starter, ct=ct, pet=pet, pet_units="suv").check
    assert [name for name, outcome in outcomes(check).items() if outcome == "failed"] == ["Reference scans"]
    assert not gather_scan(starter, ct=ct, pet=pet).partial


def test_a_model_of_crops_flags_a_whole_body(model, body, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model")
    plans = json.loads((folder / "plans.json").read_text()) | {"original_median_shape_after_transp": [60, 60, 60]}
    (folder / "plans.json").write_text(json.dumps(plans))
    assert "was trained on fields of 6.1" in uqseg.segment(folder, ct=body.ct, pet=body.pet).check.reason


@pytest.mark.parametrize(
    ("votes", "ml", "outcome"), [(0.25, 500, "failed"), (0.25, 50, "passed"), (0.875, 900, "passed")]
)
def test_members_who_disagree_on_much_flag_the_scan(votes, ml, outcome):
    prediction = Prediction(None, None, {}, None, None, np.full(ml, votes, np.float16), None)
    assert check_agreement(prediction, voxel_ml=1).outcome == outcome


def test_a_ct_of_another_build_is_stopped(checked, body):
    wider = body.ct.grid.spacing_mm * (1, 1, 1.15)
    origin = body.ct.grid.origin_mm - (0.15 * 189, 0, 0)
    ct = replace(body.ct, grid=replace(body.ct.grid, spacing_mm=wider, origin_mm=origin))
    assert "another build" in checked(ct, body.pet).reason


@pytest.mark.parametrize("blur", [0, 1.5])
def test_drawn_shapes_of_one_value_are_not_taken_for_saturation(blur):
    pet = np.ones((40, 40, 40), np.float32)
    pet[2:24, 2:24, 2:24], pet[28:36, 28:36, 28:36], pet[2:24, 30:38, 30:38] = 9, 8.5, 9
    blurred = uqseg.Volume(ndimage.gaussian_filter(pet, blur), uqseg.Grid.axial(pet.shape, (4, 4, 4)))
    assert check_saturation(blurred).outcome == "passed"


def cropped(volume, box):
    return uqseg.Volume(volume.array[box], volume.grid.cropped(box))


def test_a_crop_that_cuts_a_lung_open_is_not_taken_for_another_patient(checked, body):
    box = (slice(75, 100), slice(2, 36), slice(0, 22))
    assert not checked(cropped(body.ct, box), cropped(body.pet, box)).flagged


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_every_check_answers_for_crops_of_any_shape(checked, body, seed):
    rng = np.random.default_rng(seed)
    middle = np.argwhere(body.pet.array > 1)[rng.integers(1000)]
    boxes = [
        tuple(
            slice(max(0, at - rng.integers(1, 20)), min(n, at + rng.choice([1, 3, 20])))
            for at, n in zip(middle, body.pet.grid.shape, strict=True)
        )
        for _ in range(2)
    ]
    check = checked(cropped(body.ct, boxes[0]), cropped(body.pet, boxes[1]))
    assert len(check.checks) == 9
    assert "nan" not in " ".join(each.finding for each in check.checks)
