"""Something to try at once: the starter model on a new phantom."""

from __future__ import annotations

from pathlib import Path

from uqseg.export.demo_picture import save_demo_picture
from uqseg.export.savable import SavableResult
from uqseg.imaging.nifti import has_description, write_nifti
from uqseg.imaging.phantom import make_phantom
from uqseg.model.nnunet.folder import STARTER
from uqseg.pipeline.segment import segment
from uqseg.progress import Progress, silent
from uqseg.storage.single_file import check_replaceable, replacing

PICTURE = "demo.png"
_DESCRIPTION = "A phantom, not a patient"


def run_demo(out: Path, *, seed: int = 0, device: str = "auto", progress: Progress = silent) -> SavableResult:
    """Saves the usual files, a picture, and the phantom itself to try other options on."""
    phantom = make_phantom(seed)
    volumes = {out / f"phantom_{name}.nii.gz": volume for name, volume in vars(phantom).items()}
    for path in volumes:
        check_replaceable(path, "phantom", lambda file: has_description(file, _DESCRIPTION))
    check_replaceable(out / PICTURE, "picture", lambda _: all(path.exists() for path in volumes))
    result = segment(
        STARTER, ct=phantom.ct, pet=phantom.pet, out=out, device=device, keep_flagged=True, progress=progress
    )
    for path, volume in volumes.items():
        with replacing(path) as draft:
            write_nifti(volume, draft, description=_DESCRIPTION)
    with replacing(out / PICTURE) as draft:
        save_demo_picture(result, draft)
    return result
