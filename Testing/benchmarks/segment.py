"""The whole job through each interface, beside nnU-Net's own predictor with the same folds and mirrors."""

import json
import time

import nnunet_peer
import uqseg
from benchmarks.inputs import ABDOMEN, phantom_files
from benchmarks.timing import command, in_process, say, timed
from shared_data import DATA, LIVER_MODEL
from uqseg.findings.result import id_volume
from uqseg.model.nnunet.folder import STARTER_FOLDER

# Its quickest route from files to a file: one process, with none of the worker pools of its command.
PEER = """
import json, nnunet_peer
folder, folds, files, out = map(json.loads, sys.argv[1:])
nnunet_peer.predictor(folder, folds).predict_from_files_sequential([files], [out])
"""


def compare(title, scratch, model, folds, files, reference=None):
    out, options = scratch / title, ["--model", model, "--folds", ",".join(map(str, folds)), "--keep-flagged"]
    options += [word for role, file in files.items() for word in (f"--{role}", file)] + ["--pet-units", "suv"]
    options += ["--reference", reference] if reference else []
    peer = in_process(
        "import sys" + PEER, *map(json.dumps, (str(model), folds, list(map(str, files.values())), str(out)))
    )
    say(f"{title}, nnU-Net", peer)
    theirs = uqseg.read_volume(f"{out}.nii.gz").array
    for name, more in (("uqseg segment --method tta", ["--method", "tta"]), ("uqseg segment --fast", ["--fast"])):
        ours = command("segment", *options, *more, "--out", out)
        result = uqseg.load_result(out)
        dice = [
            round(nnunet_peer.dice(result.maps["labels"].array == n, theirs == n), 4)
            for n in range(1, theirs.max() + 1)
        ]
        say(
            f"{title}, {name}",
            f"{ours}; {peer.seconds / ours.seconds:.1f} times as fast; Dice {dice}; {result.summary['tiles']}",
        )


def skipping(files):
    """What the default, which gives empty tiles two passes only, loses against the full computation."""
    usual, full = (
        uqseg.segment("starter", **files, folds=[0], keep_flagged=True, compute_everything=all_)
        for all_ in (False, True)
    )
    for name in ("lesions", "candidates"):
        both = [getattr(result, name) for result in (usual, full)]
        dice = nnunet_peer.dice(*(id_volume(regions, usual.grid).array > 0 for regions in both))
        say(f"{name}, by default and in full", f"{len(both[0])} and {len(both[1])}; Dice {dice:.4f}")


def scan_check(reference):
    began = {}
    seconds, _ = timed(
        uqseg.segment,
        LIVER_MODEL,
        ct=DATA / "liver_ct/test/images/liver_037_0000.nii.gz",
        folds=[0],
        reference=reference,
        progress=lambda step, _: began.setdefault(step, time.perf_counter()),
    )
    checking = min(at for at in began.values() if at > began["Checking the scan"]) - began["Checking the scan"]
    say("the scan check, in a run of one fold on a liver scan", f"{checking:.2f} s of {seconds:.2f} s")


def interfaces(model, files):
    from slicer_harness import scene
    from UQSegmentationLib.scene.frame import WORLD
    from UQSegmentationLib.scene.logic import SegmentationLogic

    loaded, volumes = uqseg.load_model(model), {role: uqseg.read_volume(file) for role, file in files.items()}
    say("crop, Python with the model loaded", f"{timed(lambda: uqseg.segment(loaded, **volumes))[0]:.2f} s")
    scene.start()
    nodes = {role: WORLD.add_volume(volume, role) for role, volume in volumes.items()}
    for run in ("first", "second"):
        say(
            f"crop, Slicer's logic, {run} run", f"{timed(lambda: SegmentationLogic().segment(model, **nodes))[0]:.2f} s"
        )


def run(scratch):
    crop = dict(zip(("ct", "pet"), sorted(DATA.glob("sarcoma_petct/test/images/*"))[-2:], strict=True))
    compare("crop", scratch, STARTER_FOLDER, [0, 1, 2], crop)
    interfaces(STARTER_FOLDER, crop)
    compare("phantom", scratch, STARTER_FOLDER, [0, 1, 2], phantom_files(scratch, 11))
    wide = phantom_files(scratch, 12, field_mm=600)
    compare("phantom in a 600 mm field", scratch, STARTER_FOLDER, [0], wide)
    skipping(wide)
    uqseg.commission(LIVER_MODEL, folds=[0], scans=DATA / "liver_ct" / "train", out=scratch / "liver.json")
    scan_check(scratch / "liver.json")
    compare("abdomen", scratch, LIVER_MODEL, [0], {"ct": ABDOMEN}, scratch / "liver.json")
