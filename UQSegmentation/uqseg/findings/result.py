"""What one run found."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uqseg.findings.kinds import MapName
from uqseg.findings.lesion import ANSWER_COLUMNS, SITE_COLUMNS, Bounds, Candidate, Lesion, Measurements, Region
from uqseg.findings.provenance import Provenance
from uqseg.findings.scan_check import ScanCheck
from uqseg.findings.scoring import Scoring
from uqseg.findings.study import Study
from uqseg.findings.totals import OrganTotals, Totals, totals_by_organ
from uqseg.imaging.grid import Grid
from uqseg.imaging.volume import Volume
from uqseg.plain import Row, to_plain

FORMAT_VERSION = 3
NOTICE = "Research software, not a medical device."
_FLAG = "FLAGGED by the scan check."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """What a run found in one scan. It never changes; a `Review` gives another, with a reader's decisions in it.

    Attributes:
        study: The scan.
        check: Whether the scan is like those that the model knows.
        provenance: How the result was made.
        lesions: In the order of their ids, rejected ones included.
        candidates: The possibly missed regions, the likeliest first.
        totals: None if the scan was flagged and its lesions withheld. So is `scoring`.
        scoring: The uncertainty `method` that ranks the lesions, and all `methods` that were computed.
        maps: Volumes on `grid`, by `MapName`.
        organ_names: Of the labels in the map of organs. Empty if it has none.
        tiles: How many the network ran on, as "all" and "empty".
        notes: What the reader should know, as sentences.
        readers: Whose decisions it shows.

    Example:
        >>> result.totals.lesion_count == len(result.lesions) == len(result.table)
        True
        >>> result.summary["ood"]["status"]
        'in-distribution'
    """

    study: Study
    check: ScanCheck
    provenance: Provenance
    lesions: tuple[Lesion, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    totals: Totals | None = None
    scoring: Scoring | None = None
    maps: Mapping[MapName, Volume] = field(default_factory=dict)
    organ_names: Mapping[int, str] = field(default_factory=dict)
    tiles: Mapping[str, int] | None = None
    notes: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Result({len(self.lesions)} lesions, {self.check.status})"

    @property
    def grid(self) -> Grid:
        """What every outline and map lies on: the PET's, or else the first channel's."""
        return self.study.grid

    @property
    def flagged(self) -> bool:
        """Whether the scan failed the check."""
        return self.check.flagged

    @property
    def withheld(self) -> bool:
        """Whether it therefore has no lesions."""
        return self.totals is None

    @property
    def notice(self) -> str:
        """The warning that goes into every file."""
        flag = _FLAG if self.flagged else None
        return " ".join(filter(None, (flag, self.provenance.model.notice, NOTICE)))

    @property
    def is_fully_reviewed(self) -> bool:
        """Whether a reader has been at work on it, and nothing is left to decide or to look at again."""
        is_open = any(lesion.needs_decision for lesion in self.lesions) or any(r.another_look for r in self.candidates)
        return bool(self.readers) and not is_open and not self.withheld

    @property
    def counted(self) -> list[Lesion]:
        """The lesions that are in the totals."""
        return [lesion for lesion in self.lesions if lesion.counts]

    @property
    def organ_totals(self) -> list[OrganTotals]:
        """The rows of `organs.csv`: the largest volume first, and last what lies in no organ. Empty without organs."""
        return totals_by_organ(self.counted) if self.organ_names else []

    @property
    def lesion_ids(self) -> Volume:
        """The id of each counted lesion in its voxels, as in `lesions.nii.gz`."""
        return id_volume(self.counted, self.grid)

    @property
    def table(self) -> list[Row]:
        """The rows of `lesions.csv`, as plain dictionaries for pandas or JSON."""
        return _rows(self.lesions, self.columns)

    @property
    def missed(self) -> list[Row]:
        """The rows of `possibly_missed.csv`, likewise."""
        return _rows(self.candidates, self.missed_columns)

    @property
    def columns(self) -> list[str]:
        if self.scoring is None:
            return []
        scores = [method.column for method in self.scoring.methods.values() if method.has_scores]
        review = ["decision", "edited", "reader", "another_look"]
        measured, bounds = self._applicable(Measurements), self._applicable(Bounds)
        trust = ["uncertainty", "level", "reason", *scores]
        last = ["label", "class", "uid", *ANSWER_COLUMNS, *self._site_columns]
        return ["id", *measured, *trust, *bounds, *review, *last]

    @property
    def missed_columns(self) -> list[str]:
        return [
            "id",
            *self._applicable(Measurements),
            "support",
            "decision",
            "another_look",
            "uid",
            *self._site_columns,
        ]

    @property
    def summary(self) -> dict[str, Any]:
        """`result.json` without its tables, as plain dictionaries."""
        study, pet_units = self.study, None
        if "pet" in study.fingerprints:
            pet_units = {"units": "suv" if study.has_suv else "unknown", "source": study.suv_source}
        summary = {
            "format_version": FORMAT_VERSION,
            "notice": self.notice,
            "notes": self.notes,
            "pet_units": pet_units,
            "provenance": to_plain(self.provenance) | {"grid": self.grid, "images": study.fingerprints},
            "ood": self.check,
            "totals": self.totals,
            "readers": self.readers,
        }
        if self.scoring is not None:
            summary["method"] = self.scoring.method
            summary["scan_uncertainty"] = self.scoring.chosen.scan_score
            summary["measures"] = self.scoring.methods
            summary["ranking"] = self.scoring.thresholds
            summary["tiles"] = self.tiles
        if self.organ_names:
            summary["organ_names"], summary["organ_totals"] = self.organ_names, self.organ_totals
        return to_plain(summary)

    @property
    def _site_columns(self) -> tuple[str, ...]:
        return SITE_COLUMNS if self.organ_names else ()

    def _applicable(self, record: type) -> list[str]:
        """No HU without a CT, and no SUV or TLG without the PET's units."""
        absent = [*SITE_COLUMNS] if self.study.has_suv else [*SITE_COLUMNS, "suv", "tlg"]
        if "ct" not in self.study.fingerprints:
            absent.append("hu")
        return [each.name for each in dataclasses.fields(record) if not each.name.startswith(tuple(absent))]


def id_volume(regions: Sequence[Region], grid: Grid) -> Volume:
    highest = max((region.id for region in regions), default=0)
    ids = np.zeros(grid.shape, np.uint16 if highest < 2**16 else np.uint32)
    for region in regions:
        ids[*region.voxels.T] = region.id
    return Volume(ids, grid)


def _rows(regions: Sequence[Region], columns: Sequence[str]) -> list[Row]:
    return [{name: region.get(name) for name in columns} for region in regions]
