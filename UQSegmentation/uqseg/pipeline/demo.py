"""Something to try at once: the starter model on a new phantom."""

from __future__ import annotations

from pathlib import Path

from uqseg.imaging.nifti import write_nifti
from uqseg.imaging.phantom import make_phantom
from uqseg.jsonfile import replacing
from uqseg.model.nnunet.folder import STARTER
from uqseg.pipeline.segment import segment
from uqseg.progress import Progress, silent
from uqseg.report.demo_picture import save_demo_picture
from uqseg.report.result import Result

PICTURE = "demo.png"


def run_demo(out: Path, *, seed: int = 0, device: str = "auto", progress: Progress = silent) -> Result:
    """Saves the usual files, a picture, and the phantom itself to try other options on."""
    phantom = make_phantom(seed)
    result = segment(
        STARTER, ct=phantom.ct, pet=phantom.pet, out=out, device=device, keep_flagged=True, progress=progress
    )
    for name, volume in vars(phantom).items():
        with replacing(out / f"phantom_{name}.nii.gz") as draft:
            write_nifti(volume, draft, description="A phantom, not a patient")
    with replacing(out / PICTURE) as draft:
        save_demo_picture(result, draft)
    return result
