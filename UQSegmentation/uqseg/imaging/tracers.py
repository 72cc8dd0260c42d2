"""Know a PET tracer's family by any of its names."""

from __future__ import annotations

import re

# By family: names that may stand inside a word, and abbreviations that must stand alone. A space is any separator.
_NAMES = {
    "FDG": ("fdg|d[eé]s?ox[iy] ?(d )?glu[ck]os|fludeox", ""),
    "PSMA": (
        "psma|dcf ?pyl|dcfbc|flufolastat|folastat|gozetotid|vipivotid|pylarify|pylclari|posluma|illuccix|locametz"
        "|radelumin|gozellix|prostate specific membrane",
        "pyl",
    ),
    "SSTR": (
        "sstr|somatostatin|(dota|nodaga) ?(tate|toc|noc|jr ?11|lm ?3)|octreot|[de]dotreotid|oxodotreotid|satoreotid"
        "|netspot|detectnet|somakit|sartate|sitate|sifalin",
        "",
    ),
    "FAPI": ("fapi|fibroblast activation", "fap"),
    "NaF": ("(sodium|natrium) ?fluorid", "naf|fluoride?"),
    "choline": ("cholin", "fch|fech"),
    "fluciclovine": ("fluciclovin|facbc|axumin", ""),
    "FLT": ("thymidin", "flt"),
    "FET": ("ethyl ?(l )?tyrosin", "fet"),
    "FDOPA": ("fdopa|fluoro ?(l )?dopa(?!min)", "dopa"),
    "FES": ("estradiol|cerianna", "fes"),
    "FMISO": ("fmiso|misonidazol", ""),
    "amyloid": ("amyloid|florbeta|flutemetamol|amyvid|neuraceq|vizamyl|pittsburgh|av ?45", "pib|fbb"),
    "tau": ("flortaucipir|tauvid|av ?1451|mk ?6240|pi ?2620", "t807"),
    "methionine": ("methionin", ""),
    "acetate": ("", "acetate"),
    "ammonia": ("ammonia", "nh3"),
    "rubidium": ("rubidium", ""),
}


def tracers_named_in(text: str) -> set[str]:
    """The families, such as "FDG" or "PSMA", that a header's text or a model's name mentions."""
    words = re.sub(r"[\W_]+", " ", text.casefold())
    return {family for family, (inside, alone) in _NAMES.items() if _mentions(words, inside, alone)}


def _mentions(words: str, inside: str, alone: str) -> bool:
    if inside and re.search(inside, words):
        return True
    return bool(alone and re.search(rf"((?<![a-z])|(?<=18f)|(?<=11c))({alone})(?![a-z])", words))
