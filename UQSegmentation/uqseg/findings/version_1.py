"""Results of format version 1, in which a reader's decisions and edits had taken the place of the model's own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from uqseg.findings.document import from_document
from uqseg.findings.events import Accept, Add, Event, Redraw, Reject
from uqseg.findings.intervals import totals_of
from uqseg.findings.kinds import Decision, Level, MapName
from uqseg.findings.lesion import Candidate, Measurements, records_of, uid_of
from uqseg.findings.replay import overlapping, sighting_of
from uqseg.findings.review import Review
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import Outline
from uqseg.imaging.volume import Volume
from uqseg.lesions.measure import measure_lesions
from uqseg.lesions.regions import Regions
from uqseg.plain import Row, from_plain

_BY_HAND = "Drawn by the reader."


def has_decisions(document: Mapping[str, Any]) -> bool:
    rows = document["tables"].get("lesions", {"rows": []})["rows"]
    return any(row.get("decision") or row.get("edited") for row in rows)


def migrate(
    document: Mapping[str, Any],
    outlines: Mapping[int, Outline],
    missed_outlines: Mapping[int, Outline],
    maps: Mapping[MapName, Volume],
) -> Review:
    """`document` is its `result.json`. The outlines are by id, as they stand. The same input gives the same events."""
    made, tables = document["provenance"], document["tables"]
    rows: list[Row] = tables["lesions"]["rows"] if tables else []
    missed: list[Row] = tables["possibly_missed"]["rows"] if tables else []
    grid, seed = Grid.from_json(made["grid"]), (made["created"], made["grid"], made["model"]["weights_sha256"])
    found = [row for row in rows if row["level"] != Level.ADDED]
    was_edited = any(row.get("edited") for row in found)
    originals = _models_outlines(made["model"], maps, grid) if was_edited else {}

    new_rows, new_missed, new_outlines = [], [], {}
    for row in found:
        outline = originals.get(row["id"], Outline()) if row.get("edited") else outlines.get(row["id"], Outline())
        label, uid = _label_of(outline, made["model"], maps), uid_of(seed, "lesion", row["id"])
        new_row = row | {"uid": uid, "label": label, "class": made["model"]["labels"].get(str(label))}
        new_rows.append(new_row | vars(_shape_of(outline, grid)) if row.get("edited") else new_row)
        new_outlines[uid] = outline.to_json()
    for row in missed:
        uid = uid_of(seed, "candidate", row["id"])
        new_missed.append(row | {"uid": uid})
        new_outlines[uid] = missed_outlines.get(row["id"], Outline()).to_json()

    computed = from_document(
        {
            **document,
            "provenance": made | {"images": _images_of(document)},
            "tables": {"lesions": {"rows": new_rows}, "possibly_missed": {"rows": new_missed}},
            "computed": {"outlines": new_outlines},
        }
    )
    computed = replace(computed, maps=maps)
    if computed.totals is not None and has_decisions(document):
        computed = replace(computed, totals=totals_of(computed.lesions, like=computed.totals))
    return _with_decisions(Review(computed), rows, outlines, seed)


def _with_decisions(review: Review, rows: list[Row], outlines: Mapping[int, Outline], seed: object) -> Review:
    computed, events = review.computed, list[Event]()
    found = {lesion.id: lesion for lesion in computed.lesions}

    def record(kind: type[Event], row: Row, outline: Outline, /, **details: Any) -> None:
        identity = uid_of(seed, kind.__name__, row["id"], outline.digest)
        events.append(kind(id=identity, reader=None, time=None, scan=None, grid=computed.grid, **details))

    for row in rows:
        outline, measurements = outlines.get(row["id"], Outline()), from_plain(Measurements, row)
        is_added = row["level"] == Level.ADDED
        if (is_added or row.get("edited")) and np.isclose(len(outline) * computed.grid.voxel_ml, row["volume_ml"]):
            review.measured[outline.digest] = measurements
        if is_added:
            uid = uid_of(seed, "lesion", row["id"])
            region = Candidate(id=row["id"], uid=uid, outline=outline, measurements=measurements, support=None)
            seen = sighting_of(region, computed.provenance.model.only_lesion_label, row["id"])
            origins = overlapping(outline, [candidate.outline for candidate in computed.candidates])
            if row["reason"] != _BY_HAND and origins:
                seen = replace(sighting_of(computed.candidates[origins[0]], seen.label, row["id"]), uid=uid)
            overlapped = bool(overlapping(seen.outline, [lesion.outline for lesion in computed.lesions]))
            by_hand = row["reason"] == _BY_HAND or not origins
            record(Add, row, seen.outline, lesion=seen, by_hand=by_hand, overlapped=overlapped)
            seen = replace(seen, decision=Decision.ACCEPTED)
        else:
            seen = sighting_of(found[row["id"]], found[row["id"]].label, row["id"])
        if outline != seen.outline:
            record(Redraw, row, outline, lesion=seen, outline=outline)
            seen = replace(seen, drawn=outline.digest)
        if row.get("decision") not in (None, seen.decision):
            record(Reject if row["decision"] == Decision.REJECTED else Accept, row, outline, lesions=(seen,))
    review.join(events)
    return review


def _images_of(document: Mapping[str, Any]) -> dict[str, Any]:
    channels, tables = document["provenance"]["model"]["channels"] or ["other"], document["tables"]
    has = {
        "ct": "hu_mean" in tables["lesions"]["columns"] if tables else "ct" in channels,
        "pet": document["pet_units"] is not None,
        "image": channels[0] == "other",
    }
    from_dicom = "dicom_note" in document or "lesions.seg.dcm" in document.get("files", ())
    return {role: {"from_dicom": from_dicom} for role, is_there in has.items() if is_there}


def _models_outlines(model: Mapping[str, Any], maps: Mapping[MapName, Volume], grid: Grid) -> dict[int, Outline]:
    """Version 1 numbered the connected regions of all lesion labels together."""
    if MapName.LABELS not in maps:
        return {}
    regions = Regions.connected(np.isin(maps[MapName.LABELS].array, model["lesion_labels"]), grid)
    return dict(enumerate(map(Outline.of, regions), 1))


def _label_of(outline: Outline, model: Mapping[str, Any], maps: Mapping[MapName, Volume]) -> int | None:
    if len(model["lesion_labels"]) == 1:
        return model["lesion_labels"][0]
    if MapName.LABELS not in maps or not outline:
        return None
    return int(np.bincount(maps[MapName.LABELS].array[*outline.voxels.T]).argmax())


def _shape_of(outline: Outline, grid: Grid) -> Measurements:
    """The values within the model's outline were not kept."""
    if not outline:
        return Measurements(0.0)
    return records_of(Measurements, measure_lesions(Regions.listed(grid, [outline.voxels]), ct=None, pet=None))[0]
