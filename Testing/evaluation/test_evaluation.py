import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from skimage.transform import radon
from sklearn.metrics import roc_auc_score, roc_curve

import toys
import uqseg
from uqseg import Grid, Volume
from uqseg.calibration import statistics
from uqseg.calibration.labelled_case import overlap_quality
from uqseg.evaluation.artefacts import KINDS, STRENGTHS, Scanner
from uqseg.evaluation.degradation import follow
from uqseg.lesions.regions import FACES_AND_EDGES, Regions


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return toys.labelled_folder(tmp_path_factory.mktemp("few"), (21, 22, 23))


@pytest.fixture(autouse=True)
def _fewer_resamples(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 100)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6))
def test_the_statistics_are_scikit_learns_and_scipys(seed):
    rng = np.random.default_rng(seed)
    positive, scores = rng.permutation(40) < rng.integers(1, 39), rng.integers(0, 12, 40).astype(float)
    false_rate, true_rate, _ = roc_curve(positive, scores, drop_intermediate=False)
    assert statistics.auc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))
    assert statistics.fpr95(positive, scores) == pytest.approx(false_rate[true_rate >= 0.95][0])
    assert statistics.spearman(scores, scores[::-1]) == pytest.approx(stats.spearmanr(scores, scores[::-1]).statistic)


def test_intervals_resample_patients_and_not_lesions():
    values = np.repeat([0.0, 1, 0, 1], 100)
    by_patient, by_lesion = (
        statistics.with_interval({"m": statistics.mean}, who, values) for who in (np.arange(400) // 100, range(400))
    )
    assert by_patient["m_high"] - by_patient["m_low"] > 5 * (by_lesion["m_high"] - by_lesion["m_low"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6))
def test_matching_of_lesions_follows_autopet(seed):
    rng, grid = np.random.default_rng(seed), Grid.axial((8, 9, 10), (10, 10, 10))
    found, true = (rng.random(grid.shape) < rng.uniform(0.02, 0.15) for _ in range(2))

    def untouched(mask, other):
        ids, count = ndimage.label(mask, FACES_AND_EDGES)
        return sum((ids == n).sum() for n in range(1, count + 1) if not other[ids == n].any())

    lesions, truth = Regions.connected(found, grid), Regions.connected(true, grid)
    quality = overlap_quality(lesions, truth)
    assert (quality["false_positive_ml"], quality["false_negative_ml"]) == pytest.approx(
        (untouched(found, true), untouched(true, found))
    )
    assert quality["dice"] == pytest.approx(2 * (found & true).sum() / (found.sum() + true.sum()))
    assert np.isnan(follow(lesions, truth, {"x": np.ones(len(truth))})["x"]).sum() == quality["false_lesions"]


def test_a_lesion_that_splits_is_followed_by_volume():
    grid, whole = Grid.axial((1, 1, 9), (1, 1, 1)), np.ones((1, 1, 9), bool)
    parts = Regions.connected(np.array([[[1, 1, 1, 0, 0, 0, 0, 0, 1]]], bool), grid)
    assert follow(Regions.connected(whole, grid), parts, {"x": np.array([1.0, 5])})["x"] == pytest.approx([2])


def test_the_scanner_projects_as_scikit_image_does_and_artefacts_grow_with_strength():
    y, x = np.mgrid[-32:33, -32:33]
    hu = ndimage.gaussian_filter(np.where(np.hypot(y, x) < 27, 0.0, -1000) + 400 * (np.hypot(y - 8, x + 5) < 7), 1)
    scanner = Scanner(Volume(hu[None], Grid.axial((1, 65, 65), (5, 3, 3))))
    expected = radon(np.where(np.hypot(y, x) < 32, 0.019 * 3 * (1 + hu / 1000), 0), -np.arange(180.0))
    assert np.allclose(scanner.sinogram[:, scanner.reach - 32 : scanner.reach + 33, 0].T, expected, atol=0.02)
    clean = scanner.scan().array[0]
    assert np.abs(clean - hu)[np.hypot(y, x) < 22].mean() < 8
    rough = hu + 100 * np.random.default_rng(0).normal(size=hu.shape) * (hu > -100)
    scanner = Scanner(Volume(np.kron(rough, np.ones((2, 2)))[None], Grid.axial((1, 130, 130), (5, 1.5, 1.5))))
    clean = scanner.scan().array[0]
    for kind in KINDS:
        errors = [
            np.mean([np.std(scanner.scan(kind, strength, seed=seed).array[0] - clean) for seed in range(4)])
            for strength in STRENGTHS
        ]
        assert 0 < errors[0] < errors[2]


def test_every_assessment_from_the_command_line(cli, model, few, cohort, tmp_path):
    poor = toys.labelled_folder(tmp_path / "poor", (21, 22), noise=0.4)
    grades = tmp_path / "grades.csv"
    grades.write_text(
        "Grades\n\nCase;ID;Grade\n" + "".join(f"case{c};{n};{1 + (n == 3)}\n" for c in (21, 22) for n in (1, 2, 3)),
        "utf-8-sig",
    )
    given = {
        "scans": few,
        "labels": few / "labels",
        "poor_scans": poor,
        "grades": grades,
        "reference_scans": cohort,
        "betas": "1,1000",
    }
    ran = cli(
        "evaluate",
        "--degrade",
        "noise=0.3,0.5",
        "--degrade",
        "blur=0.5",
        model=model,
        folds="0",
        pet_units="suv",
        **given,
        out=tmp_path / "out",
    )
    assert ran.status == 0, ran.err
    tables = {file.stem: table(file) for file in (tmp_path / "out").glob("*.csv")}

    def value(name, column, **where):
        (row,) = (row for row in tables[name] if where.items() <= row.items())
        return float(row[column])

    assert value("segmentation", "mean", metric="false_lesions") == 1
    assert value("segmentation", "mean", metric="sensitivity") == pytest.approx(2 / 3)
    assert value("false_lesions", "auc", measure="entropy", from_ml="0") == 1
    assert value("missed_recall", "recall", measure="entropy", factor="1") == 1
    assert value("possibly_missed", "share", of="missed_lesions") == 1
    assert value("degradation", "percent_change", degradation="blur", measure="entropy") > 0
    assert value("paired_scans", "lesions", measure="tta") == 6
    assert value("reader_agreement", "auc", measure="entropy", grades="1 against 2") == 1
    assert value("artefacts", "auc", artefact="rings", strength="strong", measure="norm-statistics") == 1
    assert value("dice_by_coverage", "dice", percentile="100") == pytest.approx(
        value("segmentation", "mean", metric="dice"), abs=1e-5
    )
    assert (len(tables["infoood_steps"]), len(tables["infoood_betas"]), len(tables["strangeness_correlations"])) == (
        93,
        6,
        15,
    )
    assert len(list((tmp_path / "out").glob("*.png"))) == 10


def test_commissioning_with_labels_fits_what_helps_and_only_for_its_own_passes(cli, segment, model, cohort, tmp_path):
    path = tmp_path / "reference.json"
    ran = cli(
        "commission",
        model=model,
        scans=cohort,
        labels=cohort / "labels",
        sensitivity=0.9,
        also="local-gradients",
        out=path,
    )
    assert "Of 36 lesions, 12 were false" in ran.out
    fitted = segment(reference=path, method="local-gradients")
    assert {"thresholds", "normalisation", "intervals"} <= set(fitted.summary["ranking"]["fitted"])
    assert [row["level"] == "confident" for row in fitted.rows[:2]] == [True, True]
    assert max(float(row["uncertainty"]) for row in fitted.rows[:2]) == pytest.approx(1, abs=0.4)
    for other in (segment(reference=path, folds="0"), segment(reference=path, no_mirror=True)):
        assert other.summary["ranking"]["fitted"] == []
        assert "other folds, passes or labels" in other.out


def test_doubt_is_measured_against_the_readers_disagreement(model, tmp_path):
    """Two readers agree on a clear lesion, and not on its borderline lobe."""
    ct, pet = toys.toy_scan(blobs=[((16, 16, 19), 5, 4.0), ((16, 16, 16), 5, 9)])
    for number, volume in enumerate((ct, pet)):
        toys.save(volume, tmp_path / "images" / f"case_000{number}.nii.gz")
    bits = (pet.array > 3) + 2 * (pet.array > 6)
    toys.save(Volume(bits.astype(np.uint8), pet.grid), tmp_path / "readers" / "case.nii.gz")
    rows = uqseg.evaluate(model, scans=tmp_path, readers=tmp_path / "readers").tables["reader_disagreement"]
    auc = {row["measure"]: row["auc"] for row in rows}
    assert auc["entropy"] > 0.99
    assert auc["nearness to the model's outline"] < 0.9


def test_simulate_from_the_command_line(cli, few, tmp_path):
    for file in (few / "labels").iterdir():
        labels = uqseg.read_volume(file)
        lesions = Regions.connected(labels.array > 0, labels.grid).to_volume()
        lesions.array[6:8][lesions.array[6:8] == 1] = 0  # so that the image alone does not give the answer
        toys.save(lesions, tmp_path / "labels" / file.name)
    ran = cli(
        "simulate",
        scans=few,
        labels=tmp_path / "labels",
        label=1,
        slices=3,
        fields=True,
        sloppiness_mm=0.5,
        out=tmp_path / "out",
    )
    assert ran.status == 0, ran.err
    dice = {
        (row["method"], row["slices"]): float(row["dice"]) for row in table(tmp_path / "out" / "dice_by_slices.csv")
    }
    assert len(dice) == 12
    assert dice["default", "3"] > 0.9
    assert {"entropy", "all", "ensemble"} <= {row["field"] for row in table(tmp_path / "out" / "fields.csv")}
    assert (tmp_path / "out" / "dice_by_slices.png").exists()
    assert (
        "No case has the label 9" in cli("simulate", scans=few, labels=few / "labels", label=9, out=tmp_path / "no").err
    )
