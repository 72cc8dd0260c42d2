"""Write the files that show a result."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from uqseg.export import layout
from uqseg.export.html_report import write_report
from uqseg.export.report_pictures import ReportPictures
from uqseg.export.seg_nrrd import write_seg_nrrd
from uqseg.export.stored_maps import StoredMaps
from uqseg.findings.kinds import Decision
from uqseg.findings.result import Result, id_volume
from uqseg.findings.totals import OrganTotals
from uqseg.imaging.nifti import write_nifti
from uqseg.imaging.volume import Volume
from uqseg.plain import Row
from uqseg.tables import write_table


def render(
    result: Result, draft: Path, *, with_maps: bool, pictures: Mapping[str, bytes], seg: bytes | None
) -> str | None:
    """`pictures` and `seg` are those of an earlier time, and stand in for the scan. Returns why a SEG is missing."""
    volumes: dict[str, Volume] = {}
    if with_maps and isinstance(result.maps, StoredMaps):
        for name, content in result.maps.contents.items():
            (draft / layout.MAP_FILES[name]).write_bytes(content)
    elif with_maps:
        volumes |= {layout.MAP_FILES[name]: volume for name, volume in result.maps.items()}
    if not result.withheld:
        volumes[layout.LESION_IDS] = result.lesion_ids
        volumes[layout.MISSED_IDS] = id_volume(result.candidates, result.grid)
    if rejected := [lesion for lesion in result.lesions if lesion.decision is Decision.REJECTED]:
        volumes[layout.REJECTED_IDS] = id_volume(rejected, result.grid)
    dicom_note = None
    with ThreadPoolExecutor() as pool:  # compression runs outside the interpreter's lock
        writes = [
            pool.submit(write_nifti, volume, draft / name, description=result.notice)
            for name, volume in volumes.items()
        ]
        report_pictures = ReportPictures(result, pictures)
        write_report(result, report_pictures, draft / layout.REPORT)
        report_pictures.save(draft / layout.PICTURES)
        if not result.withheld:
            obstacle = _try_dicom(result, seg, draft)
            dicom_note = obstacle and f"There is no DICOM SEG or SR, because {obstacle}."
            write_seg_nrrd(result, volumes[layout.LESION_IDS].array, draft / layout.SEGMENTATION)
            _write_tables(result, draft)
        for write in writes:
            write.result()
    return dicom_note


def marks_of(scan_check: str, model_notice: str | None) -> Row:
    """A table is often passed on alone, so each row says whether its scan was flagged, and by what kind of model."""
    return {"scan_check": scan_check, "model_notice": model_notice} if model_notice else {"scan_check": scan_check}


def _write_tables(result: Result, draft: Path) -> None:
    marks = marks_of(result.check.status, result.provenance.model.notice)
    write_table(draft / layout.LESION_TABLE, [*result.columns, *marks], (row | marks for row in result.table))
    write_table(draft / layout.MISSED_TABLE, [*result.missed_columns, *marks], (row | marks for row in result.missed))
    if result.organ_names:
        columns = [field.name for field in dataclasses.fields(OrganTotals)]
        write_table(draft / layout.ORGAN_TABLE, [*columns, *marks], (vars(row) | marks for row in result.organ_totals))


def _try_dicom(result: Result, seg: bytes | None, draft: Path) -> str | None:
    """Write the two DICOM files if the scan came from DICOM, or say why not. They never cost the other files."""
    study = result.study
    has_series = any(image.dicom_headers for image in study.images.values())
    if not has_series and not any(fingerprint.from_dicom for fingerprint in study.fingerprints.values()):
        return None
    if not result.counted:
        return "there is no lesion"
    if not has_series and seg is None:
        return "the scan or its DICOM files are no longer at hand"
    try:
        from uqseg.export.dicom_out import write_dicom  # slow to load
        from uqseg.export.dicom_source import series_of_scan, series_of_seg

        series = series_of_scan(result) or (series_of_seg(seg, result.grid) if seg else None)
        if series is None:
            return "the lesions do not lie on the series' own voxels: the scan was moved or resampled after loading"
        if lacking := series.lacking_uid:
            return f"the series has no {lacking} for them to refer to"
        write_dicom(result, series, draft)
    except Exception as error:  # highdicom refuses odd headers in many ways, and its text may hold patient details
        if isinstance(error, OSError) and error.errno:  # such as a full disk
            raise
        for name in (layout.DICOM_SEG, layout.DICOM_REPORT):
            (draft / name).unlink(missing_ok=True)
        if isinstance(error, ImportError):
            return "the package highdicom cannot be loaded"
        if isinstance(error, MemoryError):
            return "there was not enough memory to make them"
        return f"they could not be made from this series' headers ({type(error).__name__})"
    return None
