import shutil

import pytest

import uqseg
from reader import review_batch
from uqseg.calibration.lesson import Lesson
from uqseg.export.wording import lesion_figures
from uqseg.model import predict
from uqseg.tables import write_table


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory, model, cohort):
    """A batch, and the home of the reader who went through it."""
    top = tmp_path_factory.mktemp("reviewed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UQSEG_HOME", str(top / "home"))
        batch = uqseg.batch(model, cases=cohort, pet_units="suv", mirror=False, out=top / "batch")
        review_batch(batch, top / "batch", cohort / "labels")
    return top


def test_a_reviewed_batch_calibrates_the_model_without_running_it(cli, segment, model, reviewed, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(predict, "run_passes", None)
        ran = cli("commission", model=model, reviews=reviewed / "batch", out=tmp_path / "learnt.json")
    assert "12 scans of 12 patients. Of 36 lesions, 12 were false" in ran.out
    later = segment(reference=tmp_path / "learnt.json", no_mirror=True)
    result = uqseg.load_result(later.folder)
    assert "90% interval" in later.out
    assert "90% interval" in (later.folder / "report.html").read_text()
    assert result.check.status is uqseg.CheckStatus.NOT_CHECKED
    assert [lesion.trust.chance_real > 0.5 for lesion in result.lesions] == [True, True, False]
    assert "Chance that it is a lesion" in lesion_figures(result.lesions[0], result.totals)
    low, high = result.totals.intervals["volume_ml"]
    assert 0 < low < 28.9 + 2.1 < high  # the two clear lesions, and the one that is always missed

    review = uqseg.open_review(later.folder)
    assert review.lesion(3).bounds.volume_low_ml == 0
    review.accept(3)
    assert review.lesion(3).bounds.volume_low_ml > 0
    assert review.totals.intervals["volume_ml"][0] > low


def test_saved_reviews_join_the_default_reference_and_outlast_new_good_scans(
    own_home, model, cohort, scan, reference, reviewed
):
    shutil.copytree(reviewed / "home", own_home)
    uqseg.commission(model, reviews=True, reference=reference, save_default=True)
    for _ in range(2):
        result = uqseg.segment(model, **scan, mirror=False)
        assert (result.check.reference_patients, result.totals.interval_level) == (12, 0.9)
        uqseg.commission(model, scans=cohort, save_default=True)
    next(own_home.glob("lessons/*/*.json")).unlink()
    with pytest.raises(uqseg.InputError, match="rests on 12 scans, and these 11 reviews would take their place"):
        uqseg.commission(model, reviews=True, save_default=True)


def test_a_reference_without_scans_is_a_default_too_but_checks_no_scan(own_home, model, scan, reviewed):
    uqseg.commission(model, reviews=reviewed / "batch", save_default=True)
    assert not uqseg.load_model(model).has_reference
    assert uqseg.segment(model, **scan, mirror=False).totals.is_calibrated
    assert not uqseg.segment(model, **scan).totals.is_calibrated


def test_scans_of_one_patient_count_once_and_the_level_says_so(model, reviewed, tmp_path):
    rows = [{"case": f"case{n}", "patient": f"P{n % 6}"} for n in range(1, 13)]
    write_table(tmp_path / "patients.csv", ["case", "patient"], rows)
    said = uqseg.commission(model, reviews=reviewed / "batch", patients=tmp_path / "patients.csv").describe()
    assert "85% intervals, from 6 patients. There are too few for 90%" in said


def test_what_each_step_of_a_review_teaches(model, scan):
    review = uqseg.Review(uqseg.segment(model, **scan, pet_units="suv"))
    assert Lesson.of_review("", review) is None
    review.redraw(1, uqseg.Outline.of(review.lesion(1).voxels[::2]))
    review.reject(3)
    corrected, unseen, rejected = (example.verdict for example in Lesson.of_review("", review).examples)
    assert (corrected.is_exact, unseen, rejected.is_false) == (True, None, True)
    assert (corrected.dice, corrected.volume_ml) == pytest.approx((2 / 3, review.lesion(1).volume_ml), abs=0.01)
    assert Lesson.of_review("", review).truth is None
    review.accept(2)
    review.add_missed(1)
    lesson = Lesson.of_review("", review)
    assert not lesson.examples[1].verdict.is_exact
    assert lesson.truth["volume_ml"] == review.totals.volume_ml


def test_reviews_of_another_model_or_none_are_refused(own_home, cli, reviewed, tmp_path):
    for reviews in (reviewed / "batch", True):
        ran = cli("commission", model="starter", reviews=reviews, out=tmp_path / "never.json")
        assert (ran.status, "no review of this model's results" in ran.err) == (2, True)
    assert not (tmp_path / "never.json").exists()
