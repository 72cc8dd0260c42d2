"""A `Result` to and from the content of `result.json`, which scenes and the worker's messages hold too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from uqseg.findings.kinds import Concern, Level
from uqseg.findings.lesion import WEAKEST_COLUMNS, Alternatives, Bounds, Candidate, Lesion, Measurements, Trust
from uqseg.findings.provenance import Provenance
from uqseg.findings.result import Result
from uqseg.findings.scan_check import ScanCheck
from uqseg.findings.scoring import Scoring
from uqseg.findings.study import Fingerprint, Study
from uqseg.findings.totals import Totals
from uqseg.imaging.grid import Grid
from uqseg.imaging.outline import Outline
from uqseg.plain import Row, from_plain, to_plain

_CHANGED_BY_A_REVIEW = ("totals", "tables", "notes")


def to_document(computed: Result, reviewed: Result | None = None) -> dict[str, Any]:
    """It shows the `reviewed` result. Under "computed" is whatever else it takes to get the model's own back."""
    own = _shown(computed)
    outlines = {region.uid: region.outline.to_json() for region in (*computed.lesions, *computed.candidates)}
    evidence = {
        lesion.uid: {"features": lesion.trust.features, "alternatives": to_plain(lesion.alternatives)}
        for lesion in computed.lesions
    }
    hidden = {"outlines": outlines, "evidence": evidence}
    if reviewed is None or reviewed is computed:
        return own | {"computed": hidden}
    return _shown(reviewed) | {"computed": hidden | {key: own[key] for key in _CHANGED_BY_A_REVIEW}}


def from_document(document: Mapping[str, Any]) -> Result:
    """The model's own result, without its maps and images."""
    data = {**document, **document["computed"]}
    made, pet_units = data["provenance"], data["pet_units"]
    fingerprints = {role: from_plain(Fingerprint, each) for role, each in made["images"].items()}
    study = Study(Grid.from_json(made["grid"]), fingerprints, pet_units and pet_units["source"])
    common: dict[str, Any] = {
        "study": study,
        "check": from_plain(ScanCheck, data["ood"]),
        "provenance": from_plain(Provenance, made),
        "notes": from_plain(tuple[str, ...], data["notes"]),
    }
    if data["totals"] is None:
        return Result(**common)
    scoring = from_plain(
        Scoring, {"method": data["method"], "methods": data["measures"], "thresholds": data["ranking"]}
    )
    if scoring.method not in scoring.methods:
        raise KeyError(scoring.method)

    def region(row: Row) -> dict[str, Any]:
        outline = Outline.from_json(data["outlines"][row["uid"]])
        if any(side.stop > size for side, size in zip(outline.box, study.grid.shape, strict=True)):
            raise ValueError("an outline lies outside the scan")
        number, measurements = from_plain(int, row["id"]), from_plain(Measurements, row)
        return {"id": number, "uid": row["uid"], "outline": outline, "measurements": measurements}

    def lesion(row: Row) -> Lesion:
        scores = {name: row[method.column] for name, method in scoring.methods.items() if method.has_scores}
        evidence = data.get("evidence", {}).get(row["uid"], {})
        weakest = [row[column] for column in WEAKEST_COLUMNS] if row.get(WEAKEST_COLUMNS[0]) is not None else None
        # Before version 3, the level said only whether it is a lesion.
        earlier = {"concern": None if row["level"] == Level.CONFIDENT else Concern.LESION}
        level = row["level"] if scoring.chosen.has_scores else Level.UNSCORED
        own = {"level": level, "scores": scores, "weakest_ras_mm": weakest}
        trust = from_plain(Trust, earlier | row | evidence | own)
        if trust.level is Level.ADDED:
            raise ValueError("the model's lesions include an added one")
        return Lesion(
            **region(row),
            label=row["label"],
            class_name=row["class"],
            trust=trust,
            bounds=from_plain(Bounds, row),
            alternatives=from_plain(Alternatives, evidence["alternatives"]) if evidence.get("alternatives") else None,
        )

    lesions, missed = (data["tables"][name]["rows"] for name in ("lesions", "possibly_missed"))
    return Result(
        **common,
        lesions=tuple(map(lesion, lesions)),
        candidates=tuple(Candidate(**region(row), support=from_plain(float, row["support"])) for row in missed),
        totals=Totals.read(data["totals"]),
        scoring=scoring,
        organ_names=from_plain(Mapping[int, str], data.get("organ_names", {})),  # type: ignore[type-abstract]
        tiles=data["tiles"],
    )


def _shown(result: Result) -> dict[str, Any]:
    tables = {
        "lesions": {"columns": result.columns, "rows": result.table},
        "possibly_missed": {"columns": result.missed_columns, "rows": result.missed},
    }
    return result.summary | {"tables": {} if result.withheld else tables}
