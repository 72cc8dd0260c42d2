"""Read a scan from wherever the user points."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from uqseg.errors import InputError
from uqseg.imaging.dicom.media import may_hold_dicom
from uqseg.imaging.dicom.source import Dicom
from uqseg.imaging.volume import Volume

NIFTI_ENDINGS = (".nii.gz", ".nii")
ITK_ENDINGS = (".nrrd", ".nhdr", ".mha", ".mhd")

Source = str | os.PathLike[str] | Dicom | Volume


def read_volume(source: Source, *, role: str = "other", suv_factors: Sequence[float] = ()) -> Volume:
    """Read a scan with its geometry. A DICOM CT comes back in HU, and a DICOM PET in SUVbw.

    Args:
        source: A NIfTI, NRRD or MetaImage file, a DICOM folder, zip, DICOMDIR or multi-frame file, or a `Dicom`.
        role: "ct" or "pet" picks that series from a folder with several.
        suv_factors: Those of an earlier reading of this DICOM PET, to be used in place of its header.

    Raises:
        InputError: If it is missing, damaged or not one grey volume, or a PET lacks what its SUV rests on.

    Example:
        >>> uqseg.read_volume("study", role="pet").suv_source
        'dicom'
    """
    if isinstance(source, Volume):
        return source
    if not isinstance(source, str | os.PathLike | Dicom):
        raise InputError(
            f"A scan cannot be given as {type(source).__name__}; give a path, or an array with its geometry as "
            "uqseg.Volume(array, grid)."
        )
    if not isinstance(source, Dicom):
        path = Path(source).expanduser()
        if not is_dicom_input(path):
            return read_layers(path, with_layers=False)[0][0]
        source = Dicom(path)
    elif isinstance(source.path, str | os.PathLike) and not is_dicom_input(Path(source.path).expanduser()):
        raise InputError(
            f"{source.path} is not a folder, zip or DICOM file; series, weight, dose and times apply to DICOM only."
        )
    from uqseg.imaging.dicom.read import read_dicom

    return read_dicom(source, role, suv_factors)


def is_dicom_input(path: Path) -> bool:
    """Whether `read_volume` would look for a DICOM series there."""
    if path.name.lower().endswith(NIFTI_ENDINGS + ITK_ENDINGS):
        return path.is_dir()
    try:
        return may_hold_dicom(path)
    except PermissionError as error:
        raise _forbidden(path) from error


def paths_of(*sources: Source | None) -> list[Path]:
    """The files and folders that these name."""
    paths = [source.path if isinstance(source, Dicom) else source for source in sources]
    return [Path(path).expanduser() for path in paths if isinstance(path, str | os.PathLike)]


def read_layers(path: Path, *, with_layers: bool = True) -> tuple[list[Volume], dict[str, str]]:
    """A file's volumes, such as one for each class or layer of segments, and the text in its header."""
    if not path.is_file():
        raise InputError(f"There is no file or folder {path}; check the path.")
    if path.name.lower().endswith(NIFTI_ENDINGS):
        from uqseg.imaging.nifti import read_nifti as read
    elif path.name.lower().endswith(ITK_ENDINGS):
        from uqseg.imaging.itk import read_itk as read
    else:
        endings = ", ".join(NIFTI_ENDINGS + ITK_ENDINGS)
        raise InputError(f"{path.name} is not a kind of scan that can be read; give {endings} or a DICOM folder.")
    try:
        return read(path, with_layers=with_layers)
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise _forbidden(path) from error
    except Exception as error:  # damage surfaces as any of a dozen types, from zlib, nibabel and ITK
        fault = "is empty" if path.stat().st_size == 0 else "is cut short, damaged or not an image"
        raise InputError(f"{path} {fault}; copy or export it again.") from error


def _forbidden(path: Path) -> InputError:
    return InputError(f"{path} may not be read by this user; check its permissions.")
