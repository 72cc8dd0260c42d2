"""A whole review as JSON, for a scene to hold and for Slicer and the worker to pass between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from uqseg.findings.document import from_document, to_document
from uqseg.findings.events import Event, event_from_json
from uqseg.findings.kinds import MapName
from uqseg.findings.lesion import Measurements
from uqseg.findings.review import Review
from uqseg.imaging.volume import Volume
from uqseg.plain import from_plain, to_plain


def work_to_json(review: Review) -> dict[str, Any]:
    """What readers did, without the result."""
    return {"events": [event.plain for event in review.events], "redrawn": to_plain(review.measured)}


def work_from_json(plain: Mapping[str, Any]) -> tuple[list[Event], dict[str, Measurements]]:
    measured = {digest: from_plain(Measurements, each) for digest, each in plain["redrawn"].items()}
    return list(map(event_from_json, plain["events"])), measured


def to_message(review: Review, maps: Mapping[MapName, Volume], images: Mapping[str, Volume]) -> dict[str, Any]:
    """The volumes stay as they are, for the messages' own encoding."""
    return {"result": to_document(review.computed), "maps": dict(maps), "images": dict(images), **work_to_json(review)}


def from_message(message: Mapping[str, Any]) -> Review:
    result = from_document(message["result"])
    maps = {MapName(name): volume for name, volume in message["maps"].items()}
    events, measured = work_from_json(message)
    return Review(
        replace(result, maps=maps, study=result.study.with_images(message["images"])), events, measured=measured
    )
