"""Offline HTML pages. Whatever goes into a template is escaped, so a name stays text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from uqseg.export.wording import check_title

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: Path, template: str, **values: Any) -> None:
    page = _TEMPLATES.get_template(template).render(check_title=check_title, **values)
    path.write_text(page, "utf-8", "replace")
