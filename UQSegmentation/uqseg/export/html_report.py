"""`report.html`: one page for a physician."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from uqseg.export.colours import POSSIBLY_MISSED, Colour, colour_at, hex_colour, lesion_colour
from uqseg.export.pages import write_page
from uqseg.export.report_pictures import ReportPictures
from uqseg.export.wording import (
    check_lines,
    class_of,
    interval_note,
    interval_title,
    legend_of,
    lesion_figures,
    level_of,
    organ_lines,
    place_of,
    reason_of,
    site_of,
    total_lines,
)
from uqseg.findings.kinds import Decision
from uqseg.findings.lesion import Region
from uqseg.findings.result import Result

_MOST_MISSED_SHOWN = 20


def write_report(result: Result, pictures: ReportPictures, path: Path) -> None:
    def entry(region: Region, colour: Colour) -> tuple[Region, str, str | None]:
        return region, hex_colour(colour), pictures.close_up(region, colour)

    values: dict[str, Any] = {"lesions": [], "missed": [], "totals": []}
    coloured = []
    if result.scoring is not None and result.totals is not None:
        method = result.scoring.chosen
        lesions = sorted(result.lesions, key=method.urgency, reverse=True)
        lesions.sort(key=lambda each: each.decision is Decision.REJECTED)
        coloured = [(lesion, lesion_colour(lesion, method)) for lesion in lesions]
        missed = [region for region in result.candidates if region.decision is None]
        missed.sort(key=lambda region: region.another_look is None)
        values = {
            "lesions": [entry(lesion, colour) for lesion, colour in coloured],
            "missed": [entry(region, POSSIBLY_MISSED) for region in missed[:_MOST_MISSED_SHOWN]],
            "missed_count": len(missed),
            "totals": total_lines(result.totals),
            "interval_title": interval_title(result.totals),
            "interval_note": interval_note(result.totals),
            "legend": [(hex_colour(colour_at(at)), words) for at, words in legend_of(method)],
            "method": method,
            "organs": organ_lines(result),
        }
    projection = pictures.projection([(lesion, colour) for lesion, colour in reversed(coloured) if lesion.counts])
    write_page(
        path,
        "report.html",
        result=result,
        projection=projection,
        reason_of=reason_of,
        level_of=level_of,
        lesion_figures=lesion_figures,
        place_of=place_of,
        site_of=site_of,
        class_of=class_of,
        checks=check_lines(result.check),
        **values,
    )
