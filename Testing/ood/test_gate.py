import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toys
import uqseg
from folders import contents
from mutations import mangled, mutated
from shared_data import DATA, LIVER_MODEL, needs_shared
from uqseg.model.prepare import prepare
from uqseg.ood.baseline import Baseline
from uqseg.ood.drift import find_shift
from uqseg.ood.gate import compare_with_reference
from uqseg.ood.measures import MEASURE_NAMES
from uqseg.ood.reference import read_reference
from uqseg.pipeline.inputs import gather_scan
from uqseg.progress import silent


@pytest.fixture
def noisy(tmp_path):
    return {
        role: toys.save(v, tmp_path / f"noisy_{role}.nii")
        for role, v in zip(("ct", "pet"), toys.toy_scan(noise=0.8), strict=True)
    }


def test_without_a_reference_a_scan_is_not_checked(segment, noisy):
    ran = segment(ct=noisy["ct"])
    assert (ran.status, ran.summary["ood"]["status"], ran.summary["ood"]["score"]) == (0, "not-checked", None)


def test_a_flagged_scan_is_withheld_and_leaves_no_earlier_lesions_in_its_place(segment, reference, noisy):
    good = segment(reference=reference)
    assert (good.status, good.summary["ood"]["status"]) == (0, "in-distribution")
    ran = segment(**noisy, reference=reference)
    assert (ran.status, ran.summary["ood"]["stranger_than"], ran.summary["totals"]) == (3, 12, None)
    assert ran.summary["ood"]["score"] > good.summary["ood"]["score"]
    assert "more unusual than all 12 reference patients" in ran.out
    assert set(contents(ran.folder)) == {"result.json", "report.html", "report_pictures.zip", "strangeness.nii.gz"}


def test_every_output_of_a_kept_scan_carries_the_flag(segment, reference, noisy):
    ran = segment(**noisy, reference=reference, keep_flagged=True)
    assert ran.status == 3
    assert {row["scan_check"] for row in ran.rows} == {"flagged"}
    for file in ran.folder.glob("[!.]*"):
        content = bytes(nibabel.load(file).header["descrip"]) if file.name.endswith(".nii.gz") else file.read_bytes()
        assert b"flagged" in content.lower(), file.name


def test_the_map_shows_where_the_scan_is_strange(model, reference, scan):
    pet = scan["pet"].array.copy()
    pet[:, :, 16:] += np.random.default_rng(0).exponential(1, (32, 32, 16))
    result = uqseg.segment(model, ct=scan["ct"], pet=replace(scan["pet"], array=pet), reference=reference)
    assert result.maps["strangeness"].array[:, :, 18:].mean() > 1.3 * result.maps["strangeness"].array[:, :, :14].mean()


@pytest.mark.parametrize("factors", [(10, 10, 10), (0.1, 0.1, 0.1), (6, 1, 1), (3, 3, 3)])
def test_a_spacing_far_from_the_plans_is_flagged_without_a_reference(model, scan, factors):
    moved = {role: replace(v, grid=replace(v.grid, spacing_mm=v.grid.spacing_mm * factors)) for role, v in scan.items()}
    result = uqseg.segment(model, **moved)
    assert result.withheld
    assert "spacing" in result.summary["ood"]["reason"]


def test_a_reference_that_does_not_fit_or_is_damaged_is_refused(own_home, cli, refused, reference, model, tmp_path):
    refused("other weights", model=toys.threshold_model(tmp_path / "other", seed=7), reference=reference)
    text = reference.read_text()
    for content, words in (
        (text[:999], "damaged"),
        (text.replace('"scans": 12', '"scans": 13'), "damaged"),
        (text.replace('"format_version": 2', '"format_version": 3'), "format version 3"),
    ):
        (tmp_path / "bad.json").write_text(content)
        refused(words, reference=tmp_path / "bad.json")
    cli("models", "set", model, orientation="RAS")
    refused("another orientation", reference=reference)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6))
def test_no_damage_to_a_reference_goes_unnoticed(tmp_path_factory, reference, seed):
    path, whole = tmp_path_factory.mktemp("fuzz") / "reference.json", reference.read_bytes()
    path.write_bytes(mangled(whole, seed) if seed % 2 else json.dumps(mutated(json.loads(whole), seed)).encode())
    try:
        read_reference(path)
    except uqseg.InputError:
        return
    assert json.loads(path.read_bytes()) == json.loads(whole)


def test_scans_of_one_patient_count_as_one(cli, model, cohort, tmp_path):
    for name in ("case1", "case4", "case7"):
        for copy in "ab":
            for channel in (0, 1):
                volume = uqseg.read_volume(cohort / "images" / f"{name}_000{channel}.nii.gz")
                toys.save(
                    replace(volume, array=volume.array * (1.02 if copy == "b" else 1)),
                    tmp_path / "few" / f"{name}{copy}_000{channel}.nii",
                )
    ran = cli("commission", model=model, scans=tmp_path / "few", out=tmp_path / "reference.json")
    assert ran.status == 2
    assert "6 scans of 3 patients are too few" in ran.err
    assert not (tmp_path / "reference.json").exists()

    (tmp_path / "patients.csv").write_text(
        "Case;Patient\n" + "".join(f"case{n};Person {n // 2}\n" for n in range(1, 13))
    )
    ran = cli(
        "commission",
        model=model,
        folds="0",
        scans=cohort,
        patients=tmp_path / "patients.csv",
        out=tmp_path / "reference.json",
    )
    assert "12 scans of 7 patients" in ran.out
    assert not [
        word for word in ("case", "Person", "person") if f'"{word}' in (tmp_path / "reference.json").read_text()
    ]


def test_a_reference_can_be_the_models_default(own_home, cli, segment, refused, model, cohort, noisy, tmp_path):
    assert (
        cli("commission", model=model, folds="1", scans=cohort, out=tmp_path / "r.json", save_default=True).status == 0
    )
    assert segment(**noisy, folds="1").status == 3
    refused("use --folds 1")
    assert segment(ct=noisy["ct"], reference="none").summary["ood"]["status"] == "not-checked"


@pytest.mark.parametrize("measure", MEASURE_NAMES)
def test_each_measure_finds_a_ruined_scan_stranger_and_gives_one_score(model, cohort, scan, tmp_path, measure):
    uqseg.commission(model, folds=[0], scans=cohort, measure=measure, out=tmp_path / "r.json")
    ruined = dict(zip(scan, toys.toy_scan(noise=3), strict=True))
    good, again, bad = (
        uqseg.segment(model, **s, fast=True, reference=tmp_path / "r.json").summary["ood"]["score"]
        for s in (scan, scan, ruined)
    )
    assert good == again < bad


@needs_shared
def test_the_liver_model_passes_liver_scans_and_flags_others(tmp_path):
    (tmp_path / "scans").mkdir()
    for number in ("005", "008", "012", "022", "029", "032", "048", "050"):
        shutil.copy(DATA / "liver_ct" / "train" / "images" / f"liver_{number}_0000.nii.gz", tmp_path / "scans")
    model = uqseg.load_model(LIVER_MODEL, folds=[0])
    uqseg.commission(model, scans=tmp_path / "scans", out=tmp_path / "r.json")
    paths = ["liver_ct/test/images/liver_037_0000.nii.gz", "abdomen_ct/CRLM-CT-1004_0000.nii.gz"]
    volumes = [uqseg.read_volume(DATA / path) for path in paths]
    results = [
        uqseg.segment(model, ct=replace(v, array=v.array.clip(-40, 160)), fast=True, reference=tmp_path / "r.json")
        for v in volumes
    ]
    assert [result.flagged for result in results] == [False, True]


def test_a_lasting_shift_is_found_and_single_odd_scans_are_not():
    rng = np.random.default_rng(0)
    usual, alarms = np.exp(0.2 * rng.normal(size=30)), 0
    for _ in range(100):
        scores = np.exp(0.2 * rng.normal(size=100))
        scores[[20, 21, 60]] = 50
        alarms += find_shift(scores, usual) is not None
        scores[70:] *= 1.6
        assert find_shift(scores[65:], usual).began == pytest.approx(5, abs=6)
    assert alarms <= 5


def test_a_large_shift_is_not_dated_to_the_usual_scans_before_it():
    rng = np.random.default_rng(0)
    for _ in range(100):
        usual, scores = np.exp(0.2 * rng.normal(size=(2, 30)))
        scores[:10], scores[10:13], scores[13:] = 1, 1.3, 50 * scores[13:]  # three scans cannot raise the alarm
        assert find_shift(scores, usual).began == 13


def test_drift_is_charted_from_a_folder_of_results(cli, model, reference, tmp_path):
    for day in range(14):
        ct, pet = toys.toy_scan(20 + day, noise=0.05 if day < 8 else 0.4)
        result = uqseg.segment(model, ct=ct, pet=pet, fast=True, reference=reference)
        created = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day)
        result = replace(result, provenance=replace(result.provenance, created=created))
        for _ in range(1 + (day == 0)):
            result.save(tmp_path / "results" / f"scan{99 - day}")
    ran = cli("drift", tmp_path / "results", out=tmp_path / "drift.png")
    assert "from scan91 on (14 scans)" in ran.out
    assert (tmp_path / "drift.png").read_bytes().startswith(b"\x89PNG")


def test_each_set_of_weights_has_its_own_default_reference(own_home, cohort, scan, tmp_path):
    twins = [toys.threshold_model(tmp_path / str(seed), folds=(0,), seed=seed) for seed in (0, 5)]
    for twin in twins:
        uqseg.commission(twin, scans=cohort / "images", save_default=True)
    assert [uqseg.segment(twin, **scan, fast=True).check.status for twin in twins] == ["in-distribution"] * 2


@needs_shared
def test_thirty_one_patients_count_as_thirty_one():
    made = uqseg.commission("starter", folds=[0], scans=DATA / "sarcoma_petct" / "train", measure="cosine")
    assert "31 scans of 31 patients" in made.describe()


def test_a_scan_is_compared_with_the_reference_scans_of_its_size():
    scores, sizes = np.r_[np.linspace(1, 1.2, 20), np.linspace(3, 9, 25)], np.r_[[1e6] * 20, [1e5] * 25]
    baseline = Baseline({}, {}, scores, 17.0, sizes)
    assert 1.2 < baseline.for_size(3e6).threshold < 1.4
    assert baseline.for_size(9e4).scores.tolist() == scores[20:].tolist()


def test_the_words_agree_with_a_score_beyond_every_patient_and_within_the_limit(model, reference, scan):
    loaded, known = uqseg.load_model(model), read_reference(reference)
    lenient = {digest: replace(each, scores=each.scores / 100) for digest, each in known.baselines.items()}
    prepared = prepare(gather_scan(loaded, **scan), loaded)
    check, _ = compare_with_reference(loaded, replace(known, baselines=lenient), prepared, silent)
    assert (check.status, check.checks[0].finding[:36]) == ("in-distribution", "It is borderline: beyond all 12 refe")
