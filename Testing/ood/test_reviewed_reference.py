"""A reference from the scans whose review needed little change."""

import numpy as np
import pytest

import toys
import uqseg
from uqseg.calibration import reviewed_scans


def accept_all(review):
    review.accept(*(lesion.id for lesion in review.lesions))


def test_only_whole_reviews_with_little_change_count_and_only_scans_that_are_unchanged(
    own_home, cli, model, scan, tmp_path, monkeypatch
):
    images = toys.labelled_folder(tmp_path, range(1, 10)) / "images"
    uqseg.batch(model, cases=images, out=tmp_path / "out", fast=True)
    reviews = [uqseg.open_review(tmp_path / "out" / "cases" / f"case{n}") for n in range(1, 10)]
    for review in reviews[1:]:
        accept_all(review)
    reviews[0].accept(1)
    reviews[1].reject(1)
    reviews[2].reject(3)  # a small one
    for review in reviews:
        review.save()
    reviews[3].add(np.pad(np.ones((8, 8, 8)), (0, 24)))
    reviews[3].save()
    weights = uqseg.load_model(model).sha256.values()
    assert len(reviewed_scans.reviewed_files(weights)) == 6

    monkeypatch.setattr(reviewed_scans, "ENOUGH", 6)
    files = {role: images / f"case1_000{n}.nii.gz" for n, role in enumerate(scan)}
    assert "6 reviewed scans could be" in cli("segment", model=model, **files, out=tmp_path / "one").out
    toys.save(scan["pet"], images / "case9_0001.nii.gz")
    ran = cli("commission", model=model, reviewed=True, save_default=True, out=tmp_path / "reference.json")
    assert "5 scans of 5 patients" in ran.out
    assert uqseg.segment(model, **scan, fast=True).check.reference_patients == 5


def test_too_few_reviews_are_refused(own_home, model):
    with pytest.raises(uqseg.InputError, match="0 scans are too few"):
        uqseg.commission(model, reviewed=True)
