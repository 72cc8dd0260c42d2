"""Where each lesion is."""

import csv
import json

import nibabel
import numpy as np
import pytest

import toys
import uqseg
from shared_data import DATA, LIVER_MODEL, needs_shared
from uqseg.imaging.anatomy import structure_named


@pytest.mark.parametrize(
    ("name", "organ", "site", "side"),
    [
        ("kidney_left", "kidney", "kidney", "left"),
        ("right kidney", "kidney", "kidney", "right"),
        ("Kidney_R", "kidney", "kidney", "right"),
        ("kidney_cyst_left", "kidney", "kidney cyst", "left"),
        ("urinary_bladder", "bladder", "bladder", None),
        ("gallbladder", "gallbladder", "gallbladder", None),
        ("gall_bladder", "gallbladder", "gallbladder", None),
        ("heart_ventricle_left", "heart", "heart ventricle left", None),
        ("lung_upper_lobe_right", "lung", "lung upper lobe", "right"),
        ("rib_left_4", "rib", "rib 4", "left"),
        ("vertebrae_L5", "vertebra", "vertebra L5", None),
        ("vertebra_T12", "vertebra", "vertebra T12", None),
        ("gluteus_maximus_left", "gluteus maximus", "gluteus maximus", "left"),
    ],
)
def test_names(name, organ, site, side):
    found = structure_named(name)
    assert (found.organ, found.site, found.side) == (organ, site, side)


def as_totalsegmentator(organs, folder):
    rows = "".join(
        f'<Label Key="{n}" Red="1" Green="0" Blue="0" Alpha="1"><![CDATA[{name}]]></Label>\n'
        for n, name in toys.ORGANS.items()
    )
    image = nibabel.Nifti1Image(organs.array.T, organs.grid.ijk_to_ras)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, f"<LabelTable>{rows}</LabelTable>".encode()))
    image.to_filename(folder / "total.nii.gz")
    return folder / "total.nii.gz"


def as_a_folder_of_masks(organs, folder):
    for label, name in toys.ORGANS.items():
        toys.save(
            uqseg.Volume((organs.array == label).astype(np.uint8), organs.grid), folder / "masks" / f"{name}.nii.gz"
        )
    return folder / "masks"


def as_moose(organs, folder):
    table = {"organ_indices": {label: {"name": name} for label, name in toys.ORGANS.items()}}
    (folder / "clin_CT_organs_organ_indices.json").write_text(json.dumps(table))
    fine = uqseg.Volume(organs.array.repeat(2, 2), organs.grid.resized((32, 32, 64)))
    return toys.save(fine, folder / "clin_CT_organs_segmentation_ct.nii.gz")


@pytest.mark.parametrize("write", [as_totalsegmentator, as_a_folder_of_masks, as_moose])
def test_each_lesion_gets_its_site_and_side_and_totals_come_by_organ(segment, tmp_path, write):
    ran = segment(organs=write(toys.organs(), tmp_path))
    assert [(row["site"], row["side"]) for row in ran.rows] == [("liver", "right"), ("kidney", "left"), ("", "right")]
    assert ran.rows[1]["reason"].startswith("It lies in the kidney, where uptake is usually normal.")
    assert "lies in" not in ran.rows[0]["reason"]
    by_organ = list(csv.DictReader((ran.folder / "organs.csv").read_text().splitlines()))
    assert [(row["organ"], row["volume_ml"]) for row in by_organ] == [
        (row["organ"], row["volume_ml"]) for row in ran.rows
    ]
    assert "Kidney, left" in (ran.folder / "report.html").read_text("utf-8")


def test_an_organs_lesions_go_in_one_step_and_a_new_outline_gets_its_own_site(scan, tmp_path):
    organs = as_totalsegmentator(toys.organs(), tmp_path)
    result = uqseg.measure(**scan, pet_units="suv", threshold="suv4", organs=organs, out=tmp_path / "out")
    assert [lesion.trust.level for lesion in result.lesions] == ["confident", "doubtful"]
    review = uqseg.open_review(tmp_path / "out", **scan)
    review.reject_organ("Kidneys")
    assert [row.organ for row in review.result.organ_totals] == ["liver"]
    review.undo()
    review.accept(2)
    assert review.in_organ("kidney") == []
    with pytest.raises(uqseg.InputError, match="knows no brain"):
        review.reject_organ("brain")
    added = review.add(toys.organs().array == 31)
    review.save()
    lesion = uqseg.load_result(tmp_path / "out").lesions[added - 1]
    assert (lesion["site"], lesion["side"]) == ("vertebra L1", "midline")


def test_organs_without_names_are_not_guessed_and_those_of_another_scan_are_refused(scan):
    organs, given = toys.organs(), {**scan, "pet_units": "suv", "threshold": "suv4"}
    result = uqseg.measure(**given, organs=organs)
    assert [row["site"] for row in result.table] == ["label 5", "label 3"]
    assert "no name" in result.notes[-1]
    with pytest.raises(uqseg.InputError, match="map of organs does not fit"):
        uqseg.measure(**given, organs=uqseg.Volume(organs.array, uqseg.Grid.axial((32, 32, 32), (4, 4, 4))))


def test_a_lone_mask_is_named_by_its_file_but_never_after_the_patient(scan, tmp_path):
    mask = uqseg.Volume((toys.organs().array == 3).astype(np.uint8), scan["ct"].grid)
    result = uqseg.measure(
        **scan, pet_units="suv", threshold="suv4", organs=toys.save(mask, tmp_path / "Doe_Kidney_L.nii")
    )
    assert result.organ_names == {1: "kidney left"}


def test_an_organ_model_serves(scan, tmp_path):
    model = toys.threshold_model(tmp_path, labels={"background": 0, "brain": 1, "urinary_bladder": 2})
    result = uqseg.measure(**scan, pet_units="suv", threshold="suv4", organs=model)
    assert [row["organ"] for row in result.table] == ["bladder", "bladder"]
    with pytest.raises(uqseg.InputError, match="organ model takes a CT"):
        uqseg.measure(pet=scan["pet"], pet_units="suv", threshold="suv4", organs=model)


@needs_shared
def test_without_organs_the_models_own_labels_serve():
    result = uqseg.segment(LIVER_MODEL, ct=DATA / "liver_ct/train/images/liver_007_0000.nii.gz", fast=True)
    assert result.organ_totals[0].organ == "liver"
    assert np.array_equal(result.maps["organs"].array, result.maps["labels"].array == 1)
    assert result.organ_totals[-1].organ is None  # this weak model also marks things outside its liver
