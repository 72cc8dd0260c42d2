"""Write a result's files, and read them back."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from uqseg.imaging.files import read_volume
from uqseg.imaging.nifti import write_nifti
from uqseg.jsonfile import parsing, read_json, write_json
from uqseg.lesions.totals import counted
from uqseg.report.decisions import voxels_by_id
from uqseg.report.folder import DICOM_REPORT, DICOM_SEG, SUMMARY, publishing
from uqseg.report.html_report import write_report
from uqseg.report.result import FORMAT_VERSION, VOLUME_NAMES, Result, Row
from uqseg.report.seg_nrrd import write_seg_nrrd
from uqseg.tables import write_table

NO_DICOM = "There is no DICOM SEG or SR, because"
_TABLES = {"lesions": ("table", "columns"), "possibly_missed": ("missed", "missed_columns")}


def save_result(result: Result, folder: Path) -> None:
    notice, marks = result.summary["notice"], marks_of(result)
    with publishing(folder) as draft, ThreadPoolExecutor() as pool:  # compression runs outside the interpreter's lock
        writes = [
            pool.submit(write_nifti, volume, draft / f"{name}.nii.gz", description=notice)
            for name, volume in result.volumes.items()
        ]
        tables, voxels = {}, voxels_by_id(result.lesions, result.rejected)
        write_report(result, voxels, draft / "report.html")
        result.summary.pop("dicom_note", None)
        has_dicom = any(volume.dicom_headers for volume in result.scan.values())
        if has_dicom and not result.withheld and (obstacle := _try_dicom(result, voxels, draft)):
            result.summary["dicom_note"] = f"{NO_DICOM} {obstacle}."
        if not result.withheld:
            write_seg_nrrd(result, voxels, draft / "lesions.seg.nrrd")
            for name, attributes in _TABLES.items():
                rows, columns = (getattr(result, attribute) for attribute in attributes)
                write_table(draft / f"{name}.csv", [*columns, *marks], (row | marks for row in rows))
                tables[name] = {"columns": columns, "rows": rows}
        for write in writes:
            write.result()
        files = sorted(file.name for file in draft.iterdir())
        write_json(draft / SUMMARY, result.summary | {"files": files, "tables": tables})


def _try_dicom(result: Result, voxels: dict[int, np.ndarray], draft: Path) -> str | None:
    """Write the two DICOM files, or say why not. They are optional, so they never cost the others."""
    if not counted(result.table):
        return "there is no lesion"
    try:
        from uqseg.report.dicom_out import source_series, write_dicom  # slow to load

        if (series := source_series(result)) is None:
            return "the lesions do not lie on the series' own voxels: the scan was moved or resampled after loading"
        write_dicom(result, voxels, *series, draft)
    except Exception as error:  # highdicom refuses odd headers in many ways, and its text may hold patient details
        if isinstance(error, OSError) and error.errno:  # such as a full disk
            raise
        for name in (DICOM_SEG, DICOM_REPORT):
            (draft / name).unlink(missing_ok=True)
        return f"they could not be made from this series' headers ({type(error).__name__})"
    return None


def load_result(where: str | os.PathLike[str], *, volumes: bool = True) -> Result:
    """What `Result.save` wrote."""
    folder = Path(where)
    summary = read_json(folder / SUMMARY, format_version=FORMAT_VERSION)
    with parsing(str(folder / SUMMARY)):
        names, tables = summary.pop("files"), summary.pop("tables")
        result = Result(summary)
        for name, (rows, columns) in _TABLES.items():
            if not result.withheld:
                setattr(result, rows, tables[name]["rows"])
                setattr(result, columns, tables[name]["columns"])
        for name in VOLUME_NAMES:
            if volumes and f"{name}.nii.gz" in names:
                setattr(result, name, read_volume(folder / f"{name}.nii.gz"))
    return result


def marks_of(result: Result) -> Row:
    """A table is often passed on alone, so each row says whether its scan was flagged, and by what kind of model."""
    marks = {"scan_check": result.summary["ood"]["status"]}
    if notice := result.summary["provenance"]["model"]["notice"]:
        marks["model_notice"] = notice
    return marks
