"""`uqseg measure` from files to files, beside a SimpleITK script that gives only the volumes and SUVs."""

import numpy as np
from scipy.special import expit

import toys
import uqseg
from benchmarks.inputs import real_size_petct
from benchmarks.timing import command, in_process, say, timed
from shared_data import DATA

PEER = """
import sys, SimpleITK as itk
ct, pet = map(itk.ReadImage, sys.argv[1:3])
parts, figures = itk.ConnectedComponent(pet >= 4, True), itk.LabelIntensityStatisticsImageFilter()
for image in (pet, itk.Resample(ct, pet)):
    figures.Execute(parts, image)
itk.WriteImage(parts, sys.argv[3])
"""


def run(scratch):
    ct, pet, _ = real_size_petct(2)
    chest = {"ct": DATA / "chest_petct" / "ct.nii.gz", "pet": DATA / "chest_petct" / "pet_suv.nii.gz"}
    whole = {"ct": toys.save(ct, scratch / "ct.nii.gz"), "pet": toys.save(pet, scratch / "pet.nii.gz")}
    for title, files in (("real chest", chest), ("400 x 400 x 330", whole)):
        pet = uqseg.read_volume(files["pet"])
        chance = np.where(pet.array > 2, expit(3 * (pet.array - 4)), 0).astype(np.float32)
        mask = toys.save(uqseg.Volume((pet.array >= 4).astype(np.uint8), pet.grid), scratch / "mask.nii.gz")
        sources = {
            "threshold": "suv4",
            "lesions": mask,
            "probability": toys.save(uqseg.Volume(chance, pet.grid), scratch / "p.nii.gz"),
        }
        say(f"{title}, SimpleITK", in_process(PEER, *files.values(), scratch / "theirs.nii.gz"))
        for name, source in (*sources.items(), ("threshold", "41%")):
            words = ("--ct", files["ct"], "--pet", files["pet"], "--pet-units", "suv", "--keep-flagged")
            cost = command("measure", *words, f"--{name}", source, "--out", scratch / "out")
            seconds, result = timed(uqseg.measure, **files, pet_units="suv", keep_flagged=True, **{name: source})
            say(
                f"{title}, {name} {getattr(source, 'name', source)}",
                f"{cost}; unsaved, in Python {seconds:.2f} s; {len(result.lesions)} lesions",
            )
