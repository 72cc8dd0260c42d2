"""The failures that users are told about in a sentence, without a traceback."""

from __future__ import annotations

import errno
import sys


class UQSegError(Exception):
    """A run could not finish. The message names the cause and the remedy.

    Example:
        >>> issubclass(uqseg.InputError, uqseg.UQSegError)
        True
    """

    exit_status = 1


class InputError(UQSegError, ValueError):
    """A scan, model or option cannot be used. It is a `ValueError` too.

    Example:
        >>> uqseg.read_volume("absent.nii.gz")
        Traceback (most recent call last):
        uqseg.errors.InputError: There is no file or folder absent.nii.gz; check the path.
    """

    exit_status = 2


class CancelledError(UQSegError):
    """The user stopped the run. Raise it from a `progress` function to do so.

    Example:
        >>> def stop(step, fraction):
        ...     raise uqseg.CancelledError("Stopped.")
        >>> uqseg.segment("starter", ct="ct.nii.gz", pet="pet.nii.gz", progress=stop)
        Traceback (most recent call last):
        uqseg.errors.CancelledError: Stopped.
    """


def explain(error: BaseException) -> UQSegError | None:
    """The failure in the user's terms, or None when it is a fault of the program."""
    if isinstance(error, UQSegError):
        return error
    if isinstance(error, ModuleNotFoundError):
        return UQSegError(f"The Python package {error.name} is not installed in {sys.executable}; install it there.")
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "can't allocate memory" in str(error)):
        return UQSegError("The computer ran out of memory; close other programs, or crop the scan.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", None)):
        return UQSegError("The disk is full; free some space and run again. Earlier results are untouched.")
    if isinstance(error, OSError) and error.strerror:
        return UQSegError(f"{error.strerror}: {error.filename or 'a file'}; check the path and its permissions.")
    return None
