"""Public models that can be downloaded. None of them has been run with this software yet."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqseg.home import user_folder


@dataclass(frozen=True)
class Entry:
    """`settings` are the fields of `ModelSettings` that its authors' own code shows."""

    name: str
    title: str
    url: str
    terms: str
    remark: str
    settings: dict[str, Any]

    @property
    def path(self) -> Path:
        return user_folder() / "downloads" / f"{self.name}.zip"

    def describe(self) -> str:
        return f"{self.title}\nFrom: {self.url}\nTerms: {self.terms}\n{self.remark} It is untried with UQSegmentation."


_LION = "https://github.com/ENHANCE-PET/LION/releases/download/lionz-v.1.0.0"
_LION_TERMS = "its repository is under Apache-2.0, and names no other terms for the weights"
_LION_REMARK = "LION's own program resamples labels, where nnU-Net resamples logits, so outlines can differ by a voxel."
CATALOGUE = {
    entry.name: entry
    for entry in (
        Entry(
            "autopet3",
            "autoPET III baseline: FDG and PSMA PET/CT",
            "https://github.com/ClinicalDataScience/autoPETIII/releases/download/final/AutoPETIII_nnunet_baseline.zip",
            "its repository is under Apache-2.0, and names no other terms for the weights",
            "It has one fold. Its authors run it without mirror images.",
            {"channels": ["ct", "pet"], "lesion_labels": [1], "tracers": ["FDG", "PSMA"]},
        ),
        Entry(
            "lyroi",
            "LyROI: lymphoma on FDG PET/CT",
            "https://rodare.hzdr.de/record/4177/files/LyROI_Orig.zip",
            "CC BY-SA 4.0",
            "This is one of the three networks whose union its authors recommend.",
            {"channels": ["ct", "pet"], "tracers": ["FDG"]},
        ),
        Entry(
            "lion-fdg",
            "LION: FDG PET alone",
            f"{_LION}/clin_pt_fdg_5235_17122025.zip",
            _LION_TERMS,
            _LION_REMARK,
            {"channels": ["pet"], "lesion_labels": [11], "orientation": "LAS", "tracers": ["FDG"]},
        ),
        Entry(
            "lion-psma",
            "LION: PSMA PET alone",
            f"{_LION}/clin_pt_psma_2046_25112025.zip",
            _LION_TERMS,
            _LION_REMARK,
            {"channels": ["pet"], "lesion_labels": [6], "orientation": "LAS", "tracers": ["PSMA"]},
        ),
        Entry(
            "bamf-liver",
            "BAMF/AIMI: liver tumours on CT",
            "https://zenodo.org/records/11582728/files/Dataset006_Liver.zip",
            "reported as CC BY 4.0; check at https://zenodo.org/records/11582728",
            "Its other labels are organs.",
            {"channels": ["ct"], "lesion_labels": [9]},
        ),
    )
}
