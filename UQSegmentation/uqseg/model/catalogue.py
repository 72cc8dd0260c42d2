"""Public models that can be downloaded. The real weights of none have been run with this software yet."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqseg.home import user_folder

ORGAN_MODEL = "total-organs"


@dataclass(frozen=True)
class Workload:
    """What a run is taken to need, before the model's own plans are here. `cost` is a pass's, against a plain U-Net.

    `field_mm` is as much of a scan as a model that crops will see.
    """

    passes: int
    spacing_mm: tuple[float, ...] = (3, 2.04, 2.04)
    patch: tuple[int, ...] = (128, 128, 128)
    cost: float = 1.0
    field_mm: tuple[float, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """`settings` are the fields of `ModelSettings` that its authors' own code shows. `size_gb` is approximate."""

    name: str
    title: str
    url: str
    size_gb: float
    terms: str
    remark: str
    settings: dict[str, Any]
    workload: Workload
    configuration: str | None = None
    folds: tuple[str, ...] | None = None
    md5: str | None = None

    @property
    def path(self) -> Path:
        return user_folder() / "downloads" / f"{self.name}.zip"

    def suits(self, roles: Collection[str]) -> bool:
        """Whether it finds lesions in a scan with these images."""
        return self.name != ORGAN_MODEL and set(self.settings["channels"]) <= set(roles)

    def describe(self) -> str:
        finder = self.settings.get("organ_model")
        lines = [self.title, f"From: {self.url}", f"Size: about {self.size_gb:g} GB", f"Terms: {self.terms}"]
        lines += [f"It comes with {finder}, to find the organ."] if finder else []
        return "\n".join([*lines, f"{self.remark} Its real weights are untried with UQSegmentation."])


_NO_OTHER_TERMS = "its repository is under Apache-2.0, and names no other terms for the weights"
_LION = "https://github.com/ENHANCE-PET/LION/releases/download/lionz-v.1.0.0"
_LION_REMARK = "LION's own program resamples labels, where nnU-Net resamples logits, so outlines can differ by a voxel."
_TOTAL = "https://github.com/wasserth/TotalSegmentator/releases/download"
_TOTAL_SETTINGS = {"channels": ["ct"], "orientation": "RAS", "linear": True}
# Its table of tasks says 10 mm, which its program replaces by 20.
_TOTAL_CROP = {"crop_margin_mm": 20, "organ_model": ORGAN_MODEL}
_TOTAL_REMARK = "TotalSegmentator's own program resamples labels, so outlines can differ by a voxel."
CATALOGUE = {
    entry.name: entry
    for entry in (
        Entry(
            name="autopet3-winner",
            title="autoPET III winner (LesionTracer): FDG and PSMA PET/CT",
            url="https://zenodo.org/records/14007247/files/autoPET-3-LesionTracer.zip",
            size_gb=3.6,
            terms="its repository is under Apache-2.0; read those of the weights at https://zenodo.org/records/14007247",
            remark="It has five large folds, and wants a GPU.",
            settings={"channels": ["ct", "pet"], "lesion_labels": [1], "tracers": ["FDG", "PSMA"]},
            workload=Workload(passes=40, patch=(192, 192, 192), cost=1.6),
            md5="566016409b0bd14770c0b57c1f2873f1",
        ),
        Entry(
            name="autopet3",
            title="autoPET III baseline: FDG and PSMA PET/CT",
            url="https://github.com/ClinicalDataScience/autoPETIII/releases/download/final/AutoPETIII_nnunet_baseline.zip",
            size_gb=0.2,
            terms=_NO_OTHER_TERMS,
            remark="It has one fold. Its authors run it without mirror images.",
            settings={"channels": ["ct", "pet"], "lesion_labels": [1], "tracers": ["FDG", "PSMA"]},
            workload=Workload(passes=8),
        ),
        Entry(
            name="lyroi",
            title="LyROI: lymphoma on FDG PET/CT",
            url="https://rodare.hzdr.de/record/4177/files/LyROI_Orig.zip",
            size_gb=1,
            terms="CC BY-SA 4.0",
            remark="This is one of the three networks whose union its authors recommend.",
            settings={"channels": ["ct", "pet"], "tracers": ["FDG"]},
            workload=Workload(passes=40),
        ),
        Entry(
            name="lion-fdg",
            title="LION: FDG PET alone",
            url=f"{_LION}/clin_pt_fdg_5235_17122025.zip",
            size_gb=0.2,
            terms=_NO_OTHER_TERMS,
            remark=_LION_REMARK,
            settings={"channels": ["pet"], "lesion_labels": [11], "orientation": "LAS", "tracers": ["FDG"]},
            workload=Workload(passes=8),
        ),
        Entry(
            name="lion-psma",
            title="LION: PSMA PET alone",
            url=f"{_LION}/clin_pt_psma_2046_25112025.zip",
            size_gb=0.2,
            terms=_NO_OTHER_TERMS,
            remark=_LION_REMARK,
            settings={"channels": ["pet"], "lesion_labels": [6], "orientation": "LAS", "tracers": ["PSMA"]},
            workload=Workload(passes=8),
        ),
        Entry(
            name="total-liver-lesions",
            title="TotalSegmentator: liver lesions on CT",
            url=f"{_TOTAL}/v2.5.0-weights/Dataset591_ct_liver_lesions_842subj.zip",
            size_gb=0.2,
            terms="Apache-2.0; its authors ask to be cited (https://doi.org/10.1007/s10278-025-01716-y)",
            remark=f"{_TOTAL_REMARK} It runs no mirror images.",
            settings={**_TOTAL_SETTINGS, **_TOTAL_CROP, "crop_to": ["liver"], "lesion_labels": [1]},
            workload=Workload(passes=8, spacing_mm=(1, 0.75, 0.75), field_mm=(210, 220, 260)),
            configuration="3d_fullres_high",
            folds=("0",),
        ),
        Entry(
            name="total-lung-nodules",
            title="TotalSegmentator: lung nodules on CT",
            url=f"{_TOTAL}/v2.5.0-weights/Dataset913_lung_nodules.zip",
            size_gb=0.2,
            terms="Apache-2.0; provided by BLUEMIND AI",
            remark=_TOTAL_REMARK,
            settings={**_TOTAL_SETTINGS, **_TOTAL_CROP, "crop_to": ["lung"], "lesion_labels": [2]},
            workload=Workload(passes=1, spacing_mm=(1.5, 1.5, 1.5), field_mm=(320, 260, 340)),
            configuration="3d_fullres",
            folds=("0",),
        ),
        Entry(
            name="bamf-liver",
            title="BAMF/AIMI: liver tumours on CT",
            url="https://zenodo.org/records/11582728/files/Dataset006_Liver.zip",
            size_gb=1,
            terms="reported as CC BY 4.0; check at https://zenodo.org/records/11582728",
            remark="Its other labels are organs.",
            settings={"channels": ["ct"], "lesion_labels": [9]},
            workload=Workload(passes=40, spacing_mm=(1, 0.8, 0.8)),
        ),
        Entry(
            name=ORGAN_MODEL,
            title="TotalSegmentator: 117 organs on CT, at 3 mm",
            url=f"{_TOTAL}/v2.0.0-weights/Dataset297_TotalSegmentator_total_3mm_1559subj.zip",
            size_gb=0.2,
            terms="Apache-2.0",
            remark="It is for --organs, and finds no lesions.",
            settings=_TOTAL_SETTINGS,
            workload=Workload(passes=1, spacing_mm=(3, 3, 3)),
            configuration="3d_fullres",
            folds=("0",),
        ),
    )
}
