"""Header fields as real scanners and anonymisers leave them."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from pydicom import Dataset

from uqseg.errors import InputError


@contextlib.contextmanager
def reading_dicom() -> Iterator[None]:
    """Keep the libraries' warnings and errors, whose text may hold patient details, from the user."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # damage surfaces as any of a dozen types
        raise InputError(
            f"A DICOM file is cut short, damaged or incomplete ({type(error).__name__}); export the series again."
        ) from None


def missing(what: str, option: str) -> InputError:
    return InputError(f"SUV cannot be computed, because the PET's header lacks the {what}; supply it with {option}.")


def irreplaceable(why: str, what: str) -> InputError:
    return InputError(f"The PET's {what} cannot be replaced, because {why}; leave that out, or export it in Bq/ml.")


def conflicting(what: str, option: str | None) -> InputError:
    remedy = f"supply it with {option}" if option else "export the series again, as the scanner made it"
    return InputError(f"SUV cannot be computed, because the PET's headers disagree on the {what}; {remedy}.")


def agreed[Value](values: Iterable[Value | None], what: str, option: str | None = None) -> Value | None:
    """The one value of all the slices that state any."""
    stated = {value for value in values if value}
    if len(stated) > 1:
        raise conflicting(what, option)
    return stated.pop() if stated else None


def agreed_number(holders: Iterable[Dataset], keyword: str, what: str, option: str) -> float | None:
    """As `agreed`, but for the rounding of a decimal string."""
    stated = {number for holder in holders if (number := positive_number(field(holder, keyword)))}
    if stated and max(stated) > min(stated) * (1 + 1e-4):
        raise conflicting(what, option)
    return min(stated, default=None)


def field(header: Dataset, keyword: str) -> Any:
    """None also for one that cannot be parsed."""
    try:
        return header.get(keyword)
    except (ValueError, TypeError, OverflowError):
        return None


def finite_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (ValueError, TypeError):
        return None
    return number if math.isfinite(number) else None


def positive_number(value: Any) -> float | None:
    """None for an absent, empty or garbled field, and for the 0 that stands in for one."""
    number = finite_number(value)
    return number if number and number > 0 else None


def terms(header: Dataset, keyword: str) -> tuple[str, ...]:
    """A code string's values, be there none, one or many."""
    value = header.get(keyword) or ()
    return tuple(str(part).strip().upper() for part in ([value] if isinstance(value, str) else value))


def term(header: Dataset, keyword: str) -> str:
    return " ".join(terms(header, keyword))


def image_type(header: Dataset) -> tuple[str, ...]:
    return terms(header, "FrameType") or terms(header, "ImageType")


def radiopharmaceuticals(slices: Iterable[Dataset]) -> list[Dataset]:
    """Every injection that any slice may rest on. A frame of an enhanced PET names its own."""
    drugs = []
    for header in slices:
        listed = list(header.get("RadiopharmaceuticalInformationSequence") or ())
        number = header.get("RadiopharmaceuticalAgentNumber")
        named = [drug for drug in listed if number and drug.get("RadiopharmaceuticalAgentNumber") == number]
        drugs += named or listed
    return drugs


def private_text(header: Dataset, tag: tuple[int, int], maker: str) -> str | None:
    """A maker's private field. In a file without value representations it arrives as bytes."""
    if tag not in header or maker not in str(header.get("Manufacturer", "")).upper():
        return None
    value = header[tag].value or ""
    return (value.decode("ascii") if isinstance(value, bytes) else str(value)).strip(" \0") or None
