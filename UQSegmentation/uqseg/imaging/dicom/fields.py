"""Header fields as real scanners and anonymisers leave them."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterator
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


def positive_number(value: Any) -> float | None:
    """None for an absent or empty field, and for the 0 that stands in for one."""
    number = float(value or 0)
    return number if 0 < number < math.inf else None


def radiopharmaceutical(header: Dataset) -> Dataset:
    return (header.get("RadiopharmaceuticalInformationSequence") or [Dataset()])[0]


def private_text(header: Dataset, tag: tuple[int, int], maker: str) -> str | None:
    """A maker's private field. In a file without value representations it arrives as bytes."""
    if tag not in header or maker not in str(header.get("Manufacturer", "")).upper():
        return None
    value = header[tag].value or ""
    return (value.decode("ascii") if isinstance(value, bytes) else str(value)).strip(" \0") or None
