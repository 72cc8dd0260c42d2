"""The lesions as a DICOM SEG, and their measurements as a TID 1500 report, both referring to the source series."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import DA, TM

import uqseg
from uqseg.imaging.dicom.series import stack
from uqseg.imaging.grid import Grid
from uqseg.imaging.orientation import AxisOrder
from uqseg.lesions.totals import counted
from uqseg.report.folder import DICOM_REPORT, DICOM_SEG
from uqseg.report.result import Result
from uqseg.report.segments import lesion_segment

_OURS = "99UQSEG"
_SUV, _SUV_UNIT = Code("126401", "DCM", "SUVbw"), Code("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight")
_NO_UNIT = Code("1", "UCUM", "no units")
_MEASUREMENTS = {
    "volume_ml": (Code("118565006", "SCT", "Volume"), Code("ml", "UCUM", "milliliter"), None),
    "long_axis_mm": (Code("103339001", "SCT", "Long Axis"), Code("mm", "UCUM", "millimeter"), None),
    "hu_mean": (
        Code("112031", "DCM", "Attenuation Coefficient"),
        Code("[hnsf'U]", "UCUM", "Hounsfield unit"),
        codes.SCT.Mean,
    ),
    "suv_max": (_SUV, _SUV_UNIT, codes.SCT.Maximum),
    "suv_mean": (_SUV, _SUV_UNIT, codes.SCT.Mean),
    "suv_peak": (_SUV, _SUV_UNIT, Code("126031", "DCM", "Peak Value Within ROI")),
    "tlg": (Code("126033", "DCM", "Total Lesion Glycolysis"), Code("g", "UCUM", "gram"), None),
}
# The standard wants these present even if empty, and anonymisers often delete them.
_MAY_BE_EMPTY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "ReferringPhysicianName",
    "SliceThickness",
)
_PARSED: dict[str, Callable[[str], Any]] = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM}
_PARSED["PatientSex"] = ("", "M", "F", "O").index
_MAKER = "UQSegmentation"


def write_dicom(
    result: Result, voxels: dict[int, np.ndarray], headers: Sequence[Any], grid: Grid, folder: Path
) -> None:
    """`headers` and `grid` are the source series'. Segments are numbered from 1, and named as in the other files."""
    rows, summary = counted(result.table), result.summary
    sources = [_mended(header, grid) for header in headers]
    numbers = np.zeros(grid.shape, np.min_scalar_type(len(rows)))
    for number, row in enumerate(rows, 1):
        numbers[*grid.to_index(result.grid.to_lps(voxels[row["id"]])).round().astype(int).T] = number
    tracking = [hd.UID() for _ in rows]
    marks = "FLAGGED " * result.flagged + "PARTIAL " * summary["totals"]["partial"]
    marks += "trial model, " * bool(summary["provenance"]["model"]["notice"])
    common: dict[str, Any] = {"instance_number": 1, "manufacturer": _MAKER}
    with warnings.catch_warnings(action="ignore"):  # highdicom's would print the patient's name
        segmentation = hd.seg.Segmentation(
            sources,
            numbers,
            hd.seg.SegmentationTypeValues.BINARY,
            [_description(result, n, row, uid) for n, (row, uid) in enumerate(zip(rows, tracking, strict=True), 1)],
            series_instance_uid=hd.UID(),
            series_number=900,
            sop_instance_uid=hd.UID(),
            manufacturer_model_name=_MAKER,
            software_versions=uqseg.__version__,
            device_serial_number="0",
            series_description=f"{marks}research only: lesions",
            content_label="LESIONS",
            **common,
        )
        _save(segmentation, folder / DICOM_SEG)
        groups = [
            _group(result, n, row, uid, segmentation)
            for n, (row, uid) in enumerate(zip(rows, tracking, strict=True), 1)
        ]
        device = hd.sr.DeviceObserverIdentifyingAttributes(uid=hd.UID(), name=_MAKER)
        content = hd.sr.MeasurementReport(
            hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
            procedure_reported=Code("363679005", "SCT", "Imaging procedure"),
            imaging_measurements=groups,
        )
        report = hd.sr.Comprehensive3DSR(
            [*sources, segmentation],
            content[0],
            series_instance_uid=hd.UID(),
            series_number=901,
            sop_instance_uid=hd.UID(),
            series_description=f"{marks}research only: measurements",
            is_complete=True,
            coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_OURS, name=_MAKER)],
            **common,
        )
        _save(report, folder / DICOM_REPORT)


def _mended(header: Any, grid: Grid) -> Any:
    """A copy with the true step, since readers of a SEG believe that field, and with nothing that highdicom refuses."""
    normal = np.cross(*grid.direction.T[1:])
    changes: dict[str, Any] = dict.fromkeys(keyword for keyword in _MAY_BE_EMPTY if keyword not in header)
    changes["SpacingBetweenSlices"] = f"{abs(grid.spacing_mm[0] * grid.direction[:, 0] @ normal):.8g}"
    for keyword, parse in _PARSED.items():
        try:
            parse(header.get(keyword) or "")
        except ValueError:
            changes[keyword] = None
    mended = copy.copy(header)
    for keyword, value in changes.items():
        mended.pop(keyword, None)  # or the original, which shares the element, would change too
        setattr(mended, keyword, value)
    return mended


def _save(dataset: Any, path: Path) -> None:
    dataset.SpecificCharacterSet = "ISO_IR 192"  # UTF-8, which holds a name from any source
    dataset.save_as(path)


def source_series(result: Result) -> tuple[list[Any], Grid] | None:
    """The DICOM series whose voxels the result lies on, the PET if both. One that was moved since does not count."""
    for _, volume in sorted(result.scan.items(), key=lambda entry: entry[0] != "pet"):
        if volume.dicom_headers:
            headers, grid = stack(list(volume.dicom_headers))
            upright = [AxisOrder.towards(each, "LPS").turn(each) for each in (grid, result.grid)]
            if upright[0].matches(upright[1]):
                return headers, grid
    return None


def _description(result: Result, number: int, row: Mapping[str, Any], tracking_uid: str) -> hd.seg.SegmentDescription:
    segment = lesion_segment(result, row)
    kinds = hd.seg.SegmentAlgorithmTypeValues
    description = hd.seg.SegmentDescription(
        number,
        segment.name,
        Code("49755003", "SCT", "Morphologically Altered Structure"),
        Code("4147007", "SCT", "Mass"),
        kinds.SEMIAUTOMATIC if row.get("edited") else kinds.AUTOMATIC,
        hd.AlgorithmIdentificationSequence(_MAKER, codes.cid7162.ArtificialIntelligence, uqseg.__version__),
        tracking_uid=tracking_uid,
        tracking_id=segment.name,
    )
    description.SegmentDescription = result.summary["notice"][:1000]
    lab = hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in segment.colour))
    description.RecommendedDisplayCIELabValue = list(lab.value)
    return description


def _group(result: Result, number: int, row: Mapping[str, Any], tracking_uid: str, segmentation: Any) -> Any:
    summary = result.summary
    wanted = dict(_MEASUREMENTS)
    if not row.get("edited"):  # the score was of another outline
        wanted["uncertainty"] = (Code("U", _OURS, f"Segmentation uncertainty ({summary['method']})"), _NO_UNIT, None)
    judgements = {
        "Trust in the segmentation": "edited" if row.get("edited") else row["level"],
        "Decision of the reader": row.get("decision") or "undecided",
        "Scan check": summary["ood"]["status"],
    }
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(tracking_uid, lesion_segment(result, row).name),
        referenced_segment=hd.sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_series=hd.sr.SourceSeriesForSegmentation(segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID),
        ),
        finding_type=Code("4147007", "SCT", "Mass"),
        measurements=[
            hd.sr.Measurement(name, float(f"{row[column]:.7g}"), unit, derivation=derivation)
            for column, (name, unit, derivation) in wanted.items()
            if row.get(column) is not None
        ],
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(Code(title.split()[0].upper(), _OURS, title), Code(value, _OURS, value))
            for title, value in judgements.items()
        ],
    )
