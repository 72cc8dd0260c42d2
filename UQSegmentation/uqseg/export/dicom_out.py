"""The lesions as a DICOM SEG, and their measurements as a TID 1500 report, both referring to the source series."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

import uqseg
from uqseg.export.dicom_frames import SegFrames
from uqseg.export.dicom_source import UTF_8, SourceSeries
from uqseg.export.layout import DICOM_REPORT, DICOM_SEG
from uqseg.export.segments import lesion_segment
from uqseg.findings.kinds import Origin
from uqseg.findings.lesion import Lesion
from uqseg.findings.result import Result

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
_MAKER = "UQSegmentation"
_FAMILIES = {Origin.MASK: Code("IMPORT", _OURS, "Imported mask"), Origin.THRESHOLD: codes.cid7162.HistogramAnalysis}


def write_dicom(result: Result, series: SourceSeries, folder: Path) -> None:
    """Segments are numbered from 1, and named as in the other files."""
    lesions = dict(enumerate(result.counted, 1))
    frames = SegFrames(series)
    numbers = np.zeros(frames.grid.shape, np.min_scalar_type(len(lesions)))
    for number, lesion in lesions.items():
        numbers[*frames.moved(lesion.outline.moved(result.grid, series.grid).voxels).T] = number
    marks = _marks(result)
    common: dict[str, Any] = {"instance_number": 1, "manufacturer": _MAKER}
    with warnings.catch_warnings(action="ignore"):  # highdicom's would print the patient's name
        segmentation = hd.seg.Segmentation(
            frames.stand_ins(),
            numbers,
            hd.seg.SegmentationTypeValues.BINARY,
            [_description(result, number, lesion) for number, lesion in lesions.items()],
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
        frames.refer_to_series(segmentation)
        _save(segmentation, folder / DICOM_SEG)
        groups = [_group(result, number, lesion, segmentation) for number, lesion in lesions.items()]
        device = hd.sr.DeviceObserverIdentifyingAttributes(uid=hd.UID(), name=_MAKER)
        content = hd.sr.MeasurementReport(
            hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
            procedure_reported=Code("363679005", "SCT", "Imaging procedure"),
            imaging_measurements=groups,
        )
        report = hd.sr.Comprehensive3DSR(
            [*frames.evidence(), segmentation],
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


def _marks(result: Result) -> str:
    """What a series' description must warn of."""
    warnings_due = {
        "FLAGGED ": result.flagged,
        "PARTIAL ": result.totals and result.totals.partial,
        "trial model, ": result.provenance.model.notice,
    }
    return "".join(text for text, is_due in warnings_due.items() if is_due)


def _save(dataset: Any, path: Path) -> None:
    dataset.SpecificCharacterSet = UTF_8
    dataset.save_as(path)


def _description(result: Result, number: int, lesion: Lesion) -> hd.seg.SegmentDescription:
    segment = lesion_segment(result, lesion)
    kinds, origin = hd.seg.SegmentAlgorithmTypeValues, result.provenance.model.origin
    description = hd.seg.SegmentDescription(
        number,
        segment.name,
        Code("49755003", "SCT", "Morphologically Altered Structure"),
        Code("4147007", "SCT", "Mass"),
        kinds.SEMIAUTOMATIC if lesion.edited or origin is Origin.MASK else kinds.AUTOMATIC,
        hd.AlgorithmIdentificationSequence(
            _MAKER, _FAMILIES.get(origin, codes.cid7162.ArtificialIntelligence), uqseg.__version__
        ),
        tracking_uid=lesion.uid,
        tracking_id=segment.name,
    )
    description.SegmentDescription = result.notice[:1000]
    lab = hd.color.CIELabColor.from_rgb(*(round(255 * part) for part in segment.colour))
    description.RecommendedDisplayCIELabValue = list(lab.value)
    return description


def _group(result: Result, number: int, lesion: Lesion, segmentation: Any) -> Any:
    assert result.scoring is not None
    wanted = dict(_MEASUREMENTS)
    if not lesion.edited:  # the score was of another outline
        wanted["uncertainty"] = (
            Code("U", _OURS, f"Segmentation uncertainty ({result.scoring.method})"),
            _NO_UNIT,
            None,
        )
    judgements = {
        "Trust in the segmentation": "edited" if lesion.edited else lesion.trust.level.value,
        "Decision of the reader": lesion["decision"] or "undecided",
        "Scan check": result.check.status.value,
    }
    return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(lesion.uid, lesion_segment(result, lesion).name),
        referenced_segment=hd.sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_series=hd.sr.SourceSeriesForSegmentation(segmentation.ReferencedSeriesSequence[0].SeriesInstanceUID),
        ),
        finding_type=Code("4147007", "SCT", "Mass"),
        measurements=[
            hd.sr.Measurement(name, float(f"{lesion[column]:.7g}"), unit, derivation=derivation)
            for column, (name, unit, derivation) in wanted.items()
            if lesion[column] is not None
        ],
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(Code(title.split()[0].upper(), _OURS, title), Code(value, _OURS, value))
            for title, value in judgements.items()
        ],
    )
