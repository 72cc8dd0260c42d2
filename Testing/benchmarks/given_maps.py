"""How the default ranking does when each fold's probabilities are given as a map, beside the model's own run."""

import uqseg
from benchmarks.timing import say
from shared_data import DATA, LIVER_MODEL
from uqseg.pipeline.cases import find_cases

SETS = {
    "liver": (LIVER_MODEL, "liver_ct", 2),
    "nodules": (LIVER_MODEL.with_name("nodule_small"), "nodule_readers_ct", 1),
}


def run(scratch):
    for title, (folder, name, label) in SETS.items():
        model, test = uqseg.load_model(folder), DATA / name / "test"
        for case in find_cases(test):
            options = {"ct": case.images[0], "mirror": False, "keep_flagged": True, "reference": "none"}
            uqseg.segment(model, **options, out=scratch / title / "own run" / case.name)
            percents = [
                uqseg.segment(model, folds=[fold], **options).maps["probability_percent"] for fold in model.sha256
            ]
            maps = [uqseg.Volume(each.array / 100, each.grid) for each in percents]
            uqseg.measure(ct=case.images[0], probability=maps, out=scratch / title / "maps" / case.name)
        for kind in ("own run", "maps"):
            tables = uqseg.evaluate_results(
                scratch / title / kind, labels=test / "labels", lesion_labels=[label]
            ).tables
            false = {row["measure"]: row for row in tables["false_lesions"] if row["from_ml"] == 0}
            figures = [
                false["combined"]["auc"],
                false["entropy"]["auc"],
                tables["outlines"][0]["auc"],
                tables["trust"][1]["value"],
            ]
            say(
                f"{title}, {kind}: false lesions' AUC, and entropy's; poor outlines' AUC; miss of Dice",
                [round(each, 3) for each in figures],
            )
