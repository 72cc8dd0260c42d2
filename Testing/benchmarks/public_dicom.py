"""Every CT, PET and MR series below the folder UQSEG_DICOM_FOLDER, against GDCM; and its SEG, against dcmqi."""

import collections
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK

import uqseg
from benchmarks.timing import say
from dicom_toys import result_on
from folders import read_back_with_dcmqi
from uqseg.export.render import _try_dicom

ROLES = {"CT": "ct", "PT": "pet", "MR": "other"}


def run(scratch):
    root, counts = Path(os.environ["UQSEG_DICOM_FOLDER"]), collections.Counter()
    warnings.simplefilter("ignore")
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    for modality, files in series_below(root):
        name = f"{(files[0] if len(files) == 1 else files[0].parent).relative_to(root)} ({modality}, {len(files)})"
        counts["found"] += 1
        try:
            volume = uqseg.read_volume(uqseg.Dicom([str(file) for file in files]), role=ROLES[modality])
        except uqseg.InputError as error:
            say(name, f"refused: {error}")
            continue
        counts["read"] += 1
        faults = {"agreeing with GDCM": unlike_gdcm(volume), "SEGs read back": seg_fault(volume, scratch)}
        counts.update(check for check, fault in faults.items() if not fault)
        if any(faults.values()):
            say(name, "; ".join(filter(None, faults.values())))
    say("Series", ", ".join(f"{count} {what}" for what, count in counts.items()))


def series_below(root):
    """Test collections keep several encodings of one image side by side, and each counts."""
    found = collections.defaultdict(list)
    for file in sorted(root.rglob("*")):
        reader = SimpleITK.ImageFileReader()
        reader.SetImageIO("GDCMImageIO")
        if file.is_file() and (
            pydicom.misc.is_dicom(file) or reader.GetImageIOFromFileName(str(file)) == "GDCMImageIO"
        ):
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            if header.get("Modality") in ROLES and "Rows" in header:
                place = str(header.get("SOPInstanceUID")), str(header.get("ImagePositionPatient"))
                found[header.Modality, file.parent, header.get("SeriesInstanceUID")].append((place, file))
    for (modality, *_), entries in found.items():
        if len({place for place, _ in entries}) < len(entries):
            yield from ((modality, [file]) for _, file in entries)
        else:
            yield modality, [file for _, file in entries]


def unlike_gdcm(volume):
    """File by file, since ITK's reader of series ignores tilt and changes of step."""
    factors = np.broadcast_to(volume.suv_factors or 1, len(volume.dicom_headers))
    by_file = {header.filename: factor for header, factor in zip(volume.dicom_headers, factors, strict=True)}
    compared = 0
    for file, factor in by_file.items():
        image = SimpleITK.ReadImage(file, imageIO="GDCMImageIO")
        width, height, _ = image.GetSize()
        for frame, layer in enumerate(SimpleITK.GetArrayFromImage(image)):
            corners = np.array([(0, 0), (height - 1, 0), (0, width - 1)])
            places = [image.TransformIndexToPhysicalPoint((int(i), int(j), frame)) for j, i in corners]
            indices = volume.grid.to_index(places)
            plane = round(indices[0, 0])
            if np.abs(indices[:, 0] - plane).max() > 0.1 and volume.grid.shape[0] != len(factors):
                continue  # it lies between two planes of a resampled series
            if np.abs(indices - np.insert(corners, 0, plane, 1)).max() > 0.1 or not 0 <= plane < len(volume.array):
                return f"GDCM has a slice's corners at {indices.round(2).tolist()}"
            if abs(indices[0, 0] - plane) > 1e-3 and volume.grid.shape[0] != len(factors):
                continue
            if not np.allclose(volume.array[plane], layer * factor, rtol=1e-5, atol=1e-5):
                return f"GDCM has other values, up to {layer.max() * factor:.6g} for {volume.array[plane].max():.6g}"
            compared += 1
    return None if compared else "no slice could be compared"


def seg_fault(volume, scratch):
    result = result_on(volume)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if note := _try_dicom(result, None, folder):
        return f"no SEG, because {note}"
    try:
        labels, _ = read_back_with_dcmqi(folder, folder)
    except subprocess.CalledProcessError as error:
        return f"dcmqi fails: {error.stderr[-200:]}"
    except KeyError:
        return "dcmqi finds no measurements in the report"
    ours = result.grid.to_lps(result.lesions[0].voxels)
    theirs = labels.grid.to_lps(np.argwhere(labels.array))
    share = len(theirs) * labels.grid.voxel_ml / (len(ours) * result.grid.voxel_ml)
    apart_mm = np.linalg.norm(ours.mean(0) - theirs.mean(0))
    if abs(share - 1) > 1e-3 or apart_mm > result.grid.spacing_mm.min() / 2:
        return f"dcmqi finds {share:.4f} of the volume, {apart_mm:.2f} mm away"
    return None
