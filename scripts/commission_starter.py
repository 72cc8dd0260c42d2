"""Make the starter model's reference, from the sarcoma scans that it was trained on and from new phantoms.

python scripts/commission_starter.py --sarcoma FOLDER
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

import uqseg
from uqseg.imaging.nifti import write_nifti
from uqseg.model.nnunet.folder import STARTER, STARTER_FOLDER
from uqseg.model.settings import REFERENCE_NAME
from uqseg.pipeline.cases import find_cases
from uqseg.tables import write_table

PHANTOM_SEEDS = range(500_000_000, 500_000_030)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sarcoma", type=Path, required=True, metavar="FOLDER")
    sarcoma = parser.parse_args().sarcoma
    with tempfile.TemporaryDirectory() as scratch:
        scans, patients = Path(scratch, "scans"), Path(scratch, "patients.csv")
        shutil.copytree(sarcoma / "images", scans, copy_function=shutil.copyfile)
        scans.chmod(0o700)
        for seed in PHANTOM_SEEDS:
            rng = np.random.default_rng(seed)
            slice_mm, pixel_mm = rng.uniform(2, 5, 2)
            phantom = uqseg.make_phantom(
                seed, lesions=int(rng.integers(0, 60)), spacing_mm=(slice_mm, pixel_mm, pixel_mm)
            )
            for channel, volume in enumerate((phantom.ct, phantom.pet)):
                write_nifti(volume, scans / f"phantom{seed}_000{channel}.nii")
        # Two phantoms can be as alike as copies, and would then be taken for one person.
        write_table(patients, ["case", "patient"], ({"case": c.name, "patient": c.name} for c in find_cases(scans)))
        made = uqseg.commission(STARTER, scans=scans, patients=patients, out=STARTER_FOLDER / REFERENCE_NAME)
    print(made.describe())


if __name__ == "__main__":
    main()
