"""The ranking, the expected Dice and the intervals: by default, commissioned on labels, and taught by reviews."""

import numpy as np
from scipy.stats import spearmanr

import uqseg
from benchmarks.phantoms import write_phantoms
from benchmarks.timing import say, timed
from reader import review_case
from shared_data import DATA, LIVER_MODEL, SHARED
from uqseg.calibration.examples import Examples
from uqseg.calibration.fit_ranking import fit_ranking
from uqseg.calibration.lesson import Lesson
from uqseg.cli.console import print_table
from uqseg.pipeline.cases import find_cases
from uqseg.tables import write_table

NODULES, NODULE_MODEL = DATA / "nodule_readers_ct", SHARED / "models" / "nodule_small"
SHOWN = ("segmentation", "false_lesions", "levels", "outlines", "trust", "possibly_missed", "lesion_coverage")


def nodule_folders(split, scratch):
    """A crop is named after its patient."""
    rows = [{"case": case.name, "patient": case.name.split("_")[0]} for case in find_cases(NODULES / split)]
    write_table(scratch / f"{split}.csv", ["case", "patient"], rows)
    return {"scans": NODULES / split, "labels": NODULES / split / "labels", "patients": scratch / f"{split}.csv"}


def evaluated(title, model, more=("coverage", "coverage_left_out"), **given):
    evaluation = uqseg.evaluate(model, pet_units="suv", **{"reference": "none"} | given)
    print(f"\n### {title}")
    for name in (*SHOWN, *more):
        print_table(name, [row for row in evaluation.tables[name] if not row.get("from_ml")])
    records = [record for record in evaluation.records if record.result.lesions]
    expected = [
        np.average([(1 - each["combined"]) * each["expected_dice"] for each in lesions], weights=r.lesions.volumes_ml)
        for r in records
        for lesions in [r.result.lesions]
    ]
    say(
        "Spearman of a scan's expected and true Dice",
        f"{spearmanr(expected, [r.quality['dice'] for r in records])[0]:.2f}",
    )
    say("to three places", {row["figure"]: round(row["value"], 3) for row in evaluation.tables["trust"]})
    confident = [r for r in records if any(each.trust.level == "confident" for each in r.result.lesions)]
    from_zero = sum(not record.totals.intervals["volume_ml"][0] for record in confident)
    say("scans with a confident lesion whose range starts at zero", f"{from_zero} of {len(confident)}")
    return evaluation


def on_test(ranking, test):
    """The Brier score, and how often a true lesion's interval holds its volume. By default, the members' range."""
    lessons = [record.lesson for record in test.records]
    examples = Examples.of(lessons, ranking)
    predicted, true = ranking.predict(examples.features), examples.outlines
    brier = np.mean((predicted.doubt.clip(*ranking.measured_doubt or (0, 1)) - examples.is_false) ** 2)
    if ranking.intervals is None:
        return brier, test.tables["lesion_coverage"][0]["coverage"]
    needed = predicted.scales_to_hold("volume_ml", true.rows, true.log_ratios["volume_ml"])
    return brier, np.mean(needed <= ranking.intervals.lesions["volume_ml"])


def taught_by_reviews(title, cases, taught, test):
    """`taught` is the evaluation of `cases`, whose results a simulated reader reviews."""
    default = taught.records[0].lesson.conditions.default
    urgency = [each["combined"] for record in taught.records for each in record.result.lesions]
    rng = np.random.default_rng(0)
    habits = {
        "every lesion looked at": lambda lesion: True,
        "the doubtful ones, and a third of the confident": lambda lesion: (
            bool(lesion["concern"]) or rng.random() < 1 / 3
        ),
        "only the more doubtful half": lambda lesion: lesion["combined"] >= np.median(urgency),
    }
    none, full = on_test(default, test), on_test(fit_ranking([r.lesson for r in taught.records], default)[0], test)
    say(f"{title}: Brier and coverage", "{:.4f}, {:.3f} by default; {:.4f}, {:.3f} from labels".format(*none, *full))
    for name, is_looked_at in habits.items():
        lessons = []
        for case, record in zip(cases, taught.records, strict=True):
            review = _ReviewWithoutScan(record.result)
            review_case(review, case.true_labels(record.result.grid) > 0, is_looked_at=is_looked_at)
            lessons.append(Lesson.of_review(record.patient, review))
        seconds, (ranking, _) = timed(fit_ranking, [lesson for lesson in lessons if lesson], default)
        got = on_test(ranking, test)
        shares = (np.array(got) - none) / (np.array(full) - none + 1e-12)
        say(f"  {name}", "{:.4f}, {:.3f}: {:.0%} and {:.0%} of the gain".format(*got, *shares) + f"; {seconds:.1f} s")


class _ReviewWithoutScan(uqseg.Review):
    """A volume needs no image."""

    def _prepare_to_measure(self):
        pass


def run(scratch, split="test"):
    calibration, test = nodule_folders("calibration", scratch), nodule_folders(split, scratch)
    by_default = evaluated(
        "nodules", NODULE_MODEL, ["reader_disagreement"], **test, readers=NODULES / split / "readers"
    )
    print(uqseg.commission(NODULE_MODEL, **calibration, out=scratch / "nodules.json").describe())
    evaluated("nodules, commissioned", NODULE_MODEL, ["coverage"], **test, reference=scratch / "nodules.json")
    taught = uqseg.evaluate(NODULE_MODEL, **calibration)
    taught_by_reviews("nodules", find_cases(NODULES / "calibration", calibration["labels"]), taught, by_default)

    write_phantoms(scratch / "phantoms", range(201, 209) if split == "test" else range(2000, 2008))
    sets = {
        "liver": (LIVER_MODEL, DATA / "liver_ct" / split),
        "sarcoma": ("starter", DATA / "sarcoma_petct" / split),
        "phantoms": ("starter", scratch / "phantoms"),
    }
    for name, (model, folder) in sets.items():
        evaluated(name, model, scans=folder, labels=folder / "labels")
        evaluated(f"{name}, --fast", model, ["coverage"], scans=folder, labels=folder / "labels", fast=True)
