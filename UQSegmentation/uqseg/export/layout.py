"""The files of a result's folder."""

from uqseg.findings.kinds import MapName
from uqseg.findings.result import FORMAT_VERSION
from uqseg.storage.output_folder import Layout

SUMMARY = "result.json"
REVIEW = "review.json"  # no part of the layout, since a run never replaces it
LESION_IDS, REJECTED_IDS, MISSED_IDS = "lesions.nii.gz", "rejected.nii.gz", "possibly_missed.nii.gz"
LESION_TABLE, MISSED_TABLE, ORGAN_TABLE = "lesions.csv", "possibly_missed.csv", "organs.csv"
SEGMENTATION = "lesions.seg.nrrd"
REPORT, PICTURES = "report.html", "report_pictures.zip"
DICOM_SEG, DICOM_REPORT = "lesions.seg.dcm", "measurements.sr.dcm"
MAP_FILES = {name: f"{name}.nii.gz" for name in MapName}
IMAGES = (LESION_IDS, REJECTED_IDS, MISSED_IDS, *MAP_FILES.values())

RESULT_LAYOUT = Layout(
    what="result",
    index=SUMMARY,
    mark="provenance",
    format_version=FORMAT_VERSION,
    names=(*IMAGES, LESION_TABLE, MISSED_TABLE, ORGAN_TABLE, SEGMENTATION, REPORT, PICTURES, DICOM_SEG, DICOM_REPORT),
)
