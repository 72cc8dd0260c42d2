"""How many broken scans the checks stop with no reference, how many good ones they let through, and at what cost."""

import collections
import zipfile

import numpy as np

import uqseg
from benchmarks.inputs import ABDOMEN
from benchmarks.timing import say, timed
from broken_scans import FAULTS
from shared_data import DATA, LIVER_MODEL
from uqseg.imaging.resample import resample
from uqseg.ood.gate import checks_of_the_scan
from uqseg.pipeline.inputs import gather_scan


def sarcomas(split):
    files = list(map(uqseg.read_volume, sorted((DATA / "sarcoma_petct" / split / "images").iterdir())))
    return list(zip(files[::2], files[1::2], strict=True))


def phantoms(seeds):
    return [(each.ct, each.pet) for each in (uqseg.make_phantom(seed, lesions=30 * (seed % 3)) for seed in seeds)]


def versions(scans, others=None):
    """Each scan as it is, and with each fault."""
    rng = np.random.default_rng(0)
    for at, (ct, pet) in enumerate(scans):
        yield "clean", ct, pet
        for name, fault in FAULTS.items():
            yield name, *fault(ct, pet, (others or scans)[at - 1][0], rng)


def count_stopped(title, scans, others=None):
    model, stopped, unsure = uqseg.load_model("starter", folds=[0]), collections.Counter(), collections.Counter()
    for name, ct, pet in versions(scans, others):
        scan = gather_scan(model, ct=ct, pet=pet, pet_units="suv")
        checks = {check.name: check.outcome for check in checks_of_the_scan(scan, model, registered=False)}
        stopped[name] += "failed" in checks.values()
        unsure[name] += "failed" not in checks.values() and checks["Alignment"] == "not-run"
    for name, count in stopped.items():
        say(f"{title}, {name}", f"{count} of {len(scans)} stopped; {unsure[name]} too small to tell")


def cost():
    phantom, model = uqseg.make_phantom(1), uqseg.load_model("starter", folds=[0])
    volumes = {}
    for role, side, air in (("ct", 512, -1000), ("pet", 400, 0)):
        own = getattr(phantom, role)
        grid = own.grid.cropped((slice(0, 216), slice(-40, 104), slice(-24, 120))).resized((330, side, side))
        volumes[role] = uqseg.Volume(resample(own, grid, fill=air), grid)
    scan = gather_scan(model, **volumes, pet_units="suv")
    seconds = min(timed(list, checks_of_the_scan(scan, model, registered=False))[0] for _ in range(3))
    say("the checks of a 400 x 400 x 330 PET with a 512 x 512 CT", f"{seconds:.2f} s")


def liver_model():
    model = uqseg.load_model(LIVER_MODEL, folds=[0, 1])
    sets = {name: sorted((DATA / name / "test" / "images").iterdir()) for name in ("liver_ct", "headneck_ct")}
    for title, files in (sets | {"abdomen_ct": [ABDOMEN]}).items():
        checks = [uqseg.segment(model, ct=file, reference="none", mirror=False).check for file in files]
        causes = collections.Counter(each.name for check in checks for each in check.checks if each.outcome == "failed")
        say(f"liver model, {title}", f"{sum(check.flagged for check in checks)} of {len(files)} flagged {dict(causes)}")


def run(scratch):
    cost()
    for name in ("pet_bqml_and_rtstruct", "ct_crop_dicom"):
        zipfile.ZipFile(DATA / "pet_dicom" / f"{name}.zip").extractall(scratch / "study")
    raw = tuple(uqseg.read_volume(scratch / "study", role=role) for role in ("ct", "pet"))
    chest = tuple(uqseg.read_volume(DATA / "chest_petct" / name) for name in ("ct.nii.gz", "pet_suv.nii.gz"))
    crops, bodies = sarcomas("test"), phantoms(range(20, 28))
    count_stopped("sarcoma crops", crops)
    count_stopped("phantoms", bodies)
    count_stopped("chest", [chest], bodies)
    count_stopped("raw study", [raw], crops)
    liver_model()
