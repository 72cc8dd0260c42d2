"""How a lesion appears as a Slicer segment, in a file and in the scene alike."""

from __future__ import annotations

from dataclasses import dataclass

from uqseg.export.colours import POSSIBLY_MISSED, Colour, lesion_colour
from uqseg.findings.lesion import Candidate, Lesion
from uqseg.findings.result import Result
from uqseg.findings.scoring import MethodRecord
from uqseg.tables import cell_text

# SNOMED CT's "Mass", the nearest term in Slicer's lists that says nothing of malignancy.
TERMINOLOGY = (
    "Segmentation category and type - DICOM master list"
    "~SCT^49755003^Morphologically Altered Structure~SCT^4147007^Mass~^^"
    "~Anatomic codes - DICOM master list~^^~^^"
)
TAG_PREFIX = "UQSegmentation."
_ENDING_A_TAG = str.maketrans("|\r\n", "   ")


@dataclass(frozen=True)
class Segment:
    id: str
    name: str
    label: int
    colour: Colour
    tags: dict[str, str]


def lesion_segment(result: Result, lesion: Lesion, coloured_by: MethodRecord | None = None) -> Segment:
    assert result.scoring is not None
    scores = [method.column for method in result.scoring.methods.values() if method.has_scores]
    columns = [
        "uid",
        "class",
        "site",
        "side",
        "uncertainty",
        "level",
        "concern",
        "expected_dice",
        "chance_real",
        "decision",
        "edited",
        *scores,
    ]
    tags = {name: cell_text(lesion[name]) for name in columns if lesion.get(name) is not None}
    tags |= {"method": result.scoring.method, "scan_check": result.check.status.value, "notice": result.notice}
    tags = {TAG_PREFIX + name: text.translate(_ENDING_A_TAG) for name, text in tags.items()}
    return Segment(
        id=f"Lesion_{lesion.id}",
        name=f"Lesion {lesion.id} (flagged scan)" if result.flagged else f"Lesion {lesion.id}",
        label=lesion.id,
        colour=lesion_colour(lesion, coloured_by or result.scoring.chosen),
        tags={"TerminologyEntry": TERMINOLOGY, **tags},
    )


def missed_segment(region: Candidate) -> Segment:
    return Segment(f"Missed_{region.id}", f"Possibly missed {region.id}", region.id, POSSIBLY_MISSED, {})
