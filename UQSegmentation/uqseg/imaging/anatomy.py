"""What a segment's name says: TotalSegmentator's, MOOSE's, Slicer's and radiotherapy's names alike."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

NORMAL_UPTAKE = ("brain", "heart", "kidney", "bladder")
SPINE = ("vertebra", "spinal cord", "sacrum")
_LESION = re.compile(r"tumou?r|lesion|metasta|cancer|nodule|neoplas|carcinoma|lymphoma|sarcoma|\b(mass(es)?|gtv\w?)\b")
_NOT_ONLY_LESION = re.compile(r"\b(non?|not|and|with|without|peri)\W*(tumou?r|lesion|cancer)|\b(bed|and)\b")
_SIDES = {"left": "left", "l": "left", "lt": "left", "right": "right", "r": "right", "rt": "right"}
# The first that matches names the organ.
_ORGANS = {
    "gallbladder": r"gall ?bladder",
    "bladder": r"(urinary )?bladder",
    "brain": r"brain|cerebrum|cerebellum",
    "heart": r"heart|myocardium|atrium|atrial appendage|ventricle of heart",
    "adrenal gland": r"adrenals?( glands?)?",
    "kidney": r"kidneys?",
    "lung": r"lungs?",
    "rib": r"ribs?",
    "vertebra": r"vertebrae?",
    "thyroid": r"thyroid( gland)?",
    "small bowel": r"small (bowel|intestine)",
    "oesophagus": r"o?esophagus",
    "clavicle": r"clavic(le|ula)",
    "body": r"body|external|skin",
    **{name: name for name in ("liver", "spleen", "stomach", "pancreas", "duodenum", "colon", "prostate", "aorta")},
    **{name: name for name in ("trachea", "spinal cord", "sacrum", "sternum", "skull", "femur", "humerus", "scapula")},
}
# The sites that are still the organ's own tissue, and not a finding in it.
_PART = re.compile(
    r"rib \d+|vertebra [CTLS]\d+|lung (upper|middle|lower)( lobe)?|(upper|middle|lower) lobe (of )?lung"
    r"|(heart|myocardium|atrium|atrial|appendage|ventricle|of|left|right| )+"
)


@dataclass(frozen=True)
class Structure:
    """`site` is the `organ` or a part of it, such as "lung upper lobe". A name that we do not know is its own organ."""

    organ: str
    site: str
    side: str | None
    is_known: bool


@functools.cache
def structure_named(name: str) -> Structure:
    every = words_of(name).split()
    sides = {_SIDES[word] for word in every if word in _SIDES}
    plain = " ".join(word for word in every if word not in _SIDES) or name
    organ, pattern = next(((o, p) for o, p in _ORGANS.items() if re.search(rf"\b({p})\b", plain)), (None, None))
    site = plain if organ in (None, "heart") else re.sub(rf"\b({pattern})\b", organ, plain, count=1)
    if organ == "heart" and sides:  # its left and right are not the patient's
        site, sides = " ".join(every), set()
    site = re.sub(r"\b[ctls]\d+\b", lambda level: level[0].upper(), site)
    return Structure(organ or site, site, sides.pop() if len(sides) == 1 else None, organ is not None)


def names_a_lesion(name: str) -> bool:
    return bool(_LESION.search(words := words_of(name))) and not _NOT_ONLY_LESION.search(words)


def names_an_organ(name: str) -> bool:
    """The organ or a part of it, and no more: "liver met", "lung 2" and "rib 1" with no side are findings there."""
    structure = structure_named(name)
    is_part = bool(_PART.fullmatch(structure.site)) and (structure.organ != "rib" or structure.side is not None)
    return structure.is_known and (structure.site == structure.organ or is_part)


def words_of(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.lower())
