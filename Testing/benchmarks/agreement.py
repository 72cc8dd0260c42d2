"""Our masks against nnU-Net's on every test scan, with all folds. It takes about half an hour on two cores."""

import nnunet_peer
import uqseg
from benchmarks.timing import say
from shared_data import DATA, LIVER_MODEL
from uqseg.model.nnunet.folder import STARTER_FOLDER
from uqseg.pipeline.cases import find_cases


def run(scratch):
    for folder, name in ((STARTER_FOLDER, "sarcoma_petct"), (LIVER_MODEL, "liver_ct")):
        model, peer = uqseg.load_model(folder), nnunet_peer.predictor(folder, [0, 1, 2])
        for case in find_cases(DATA / name / "test"):
            ours, theirs = (
                uqseg.segment(model, images=case.images, keep_flagged=True),
                nnunet_peer.labels(peer, case.images),
            )
            dice = [
                round(nnunet_peer.dice(ours.maps["labels"].array == n, theirs == n), 5)
                for n in model.dataset.label_names
            ]
            say(case.name, f"Dice {dice}; {ours.summary['ood']['status']}; {ours.summary['tiles']}")
