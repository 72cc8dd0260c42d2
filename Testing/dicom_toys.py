"""A made-up DICOM study of a made-up patient."""

import copy
import functools
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, PositronEmissionTomographyImageStorage, generate_uid

import toys
import uqseg
from uqseg import Grid, Volume
from uqseg.findings.study import Study
from uqseg.imaging.outline import Outline

PATIENT = {"PatientName": "Phantom^Müller", "PatientID": "SECRET-4711", "PatientBirthDate": "19510203"}
WEIGHT_KG, DOSE_BQ, HALF_LIFE_S = 70, 350e6, 6586.2
BQML_PER_SUV = DOSE_BQ * 2 ** (-3600 / HALF_LIFE_S) / (WEIGHT_KG * 1000)
_STUDY, _FRAME = generate_uid(), generate_uid()


def write_series(folder, volume, modality, *, number=1, per_unit=None, change=lambda header: None):
    """A PET is given in SUV, and stored in Bq/ml an hour after the injection, with a slope for each slice."""
    folder.mkdir(parents=True, exist_ok=True)
    grid, series, files = volume.grid, generate_uid(), []
    for index, layer in enumerate(volume.array):
        header = Dataset()
        header.update({"SpecificCharacterSet": "ISO_IR 192", **PATIENT, "PatientSex": "F", "Manufacturer": "None"})
        header.SOPClassUID = CTImageStorage if modality == "CT" else PositronEmissionTomographyImageStorage
        header.SOPInstanceUID, header.SeriesInstanceUID = generate_uid(), series
        header.StudyInstanceUID, header.FrameOfReferenceUID = _STUDY, _FRAME
        header.Modality, header.SeriesNumber, header.InstanceNumber = modality, number, len(volume.array) - index
        header.ImagePositionPatient = grid.to_lps([index, 0, 0]).round(4).tolist()
        header.ImageOrientationPatient = grid.direction.T[:0:-1].ravel().round(6).tolist()
        header.PixelSpacing, header.SliceThickness = grid.spacing_mm[1:].round(6).tolist(), round(grid.spacing_mm[0], 4)
        header.SeriesDate = header.AcquisitionDate = "20200102"
        header.SeriesTime = header.AcquisitionTime = "110000"
        header.RescaleSlope, header.RescaleIntercept, values = 1, -1024, layer + 1024.0
        if modality == "PT":
            values = layer * (per_unit or BQML_PER_SUV)
            header.RescaleSlope, header.RescaleIntercept = f"{values.max() / 30000:.6g}", 0
            drug = Dataset()
            drug.update(
                {
                    "RadionuclideTotalDose": DOSE_BQ,
                    "RadionuclideHalfLife": HALF_LIFE_S,
                    "RadiopharmaceuticalStartTime": "100000",
                }
            )
            header.update({"Units": "BQML", "DecayCorrection": "START", "CorrectedImage": ["DECY", "ATTN"]})
            header.update(
                {"PatientWeight": WEIGHT_KG, "PatientSize": 1.7, "RadiopharmaceuticalInformationSequence": [drug]}
            )
        header.file_meta = FileMetaDataset()
        header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        stored = np.round(values / float(header.RescaleSlope)).astype(np.int16)
        header.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        change(header)
        files.append(folder / f"{modality}{number}-{header.InstanceNumber}")
        header.save_as(files[-1], enforce_file_format=True)
    return files


def setting(**fields):
    """None deletes. The radiopharmaceutical's fields go into its sequence, and private ones are given by tag."""

    def change(header):
        for key, value in fields.items():
            target = header.RadiopharmaceuticalInformationSequence[0] if key.startswith("Radio") else header
            if key.startswith("x"):
                header.add_new(int(key[1:], 16), *value)
            elif value is None:
                del target[key]
            else:
                setattr(target, key, value)

    return change


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def small_volume(modality, slices=12):
    """Every voxel differs from its neighbours, so that one out of place shows."""
    values = np.random.default_rng(0).integers(1, 200, (slices, 6, 8))
    return Volume(values / 20 if modality == "PT" else values, Grid.axial(values.shape, (4, 3, 2), (-20, 30, 100)))


def at_heights(heights, **fields):
    """Moves the slices of a series with one for each height."""

    def change(header):
        header.ImagePositionPatient[2] = round(float(heights[len(heights) - header.InstanceNumber]), 4)
        setting(**fields)(header)

    return change


def mapping(unit, slope, intercept=0.0):
    code = item(CodeValue=unit, CodingSchemeDesignator="UCUM", CodeMeaning=unit)
    return item(MeasurementUnitsCodeSequence=[code], RealWorldValueSlope=slope, RealWorldValueIntercept=intercept)


def write_enhanced(path, files, change=lambda header: None):
    """The slices of `write_series` as one enhanced file, out of order. A PET has none of a single slice's fields."""
    slices = [pydicom.dcmread(file) for file in (*files[1::2], *files[::2])]
    header, pixels = copy.deepcopy(slices[0]), np.stack([each.pixel_array for each in slices])
    is_pet, frames = header.Modality == "PT", []
    for each in slices:
        scale = item(RescaleSlope=each.RescaleSlope, RescaleIntercept=each.RescaleIntercept, RescaleType="US")
        frames.append(item(PlanePositionSequence=[item(ImagePositionPatient=each.ImagePositionPatient)]))
        frames[-1].PixelValueTransformationSequence = [scale]
        frames[-1].FrameContentSequence = [
            item(FrameAcquisitionDateTime="20200102110000", FrameAcquisitionDuration=6e4)
        ]
        if is_pet:
            frames[-1].RealWorldValueMappingSequence = [mapping("Bq/ml", float(each.RescaleSlope))]
    shared = item(PlaneOrientationSequence=[item(ImageOrientationPatient=header.ImageOrientationPatient)])
    shared.PixelMeasuresSequence = [item(PixelSpacing=header.PixelSpacing, SliceThickness=header.SliceThickness)]
    for element in list(header):
        if re.match("Image[PO]|PixelSp|Slice|Rescale|Acquisition|Units|Decay|Corrected", element.keyword):
            del header[element.tag]
    header.SharedFunctionalGroupsSequence, header.PerFrameFunctionalGroupsSequence = [shared], frames
    header.SOPClassUID = pydicom.uid.EnhancedPETImageStorage if is_pet else pydicom.uid.EnhancedCTImageStorage
    if is_pet:
        header.update({"DecayCorrected": "YES", "AttenuationCorrected": "YES"})
        header.DecayCorrectionDateTime = "20200102110000"
        setting(RadionuclideTotalDose=DOSE_BQ / 1e6, RadiopharmaceuticalStartDateTime="20200102100000")(header)
        setting(RadiopharmaceuticalStartTime=None)(header)
    header.set_pixel_data(pixels, "MONOCHROME2", 16)
    change(header)
    header.save_as(path, enforce_file_format=True)
    return path


@functools.cache
def _toy_result():
    ct, pet = toys.toy_scan()
    with tempfile.TemporaryDirectory() as folder:
        return uqseg.segment(toys.threshold_model(Path(folder)), ct=ct, pet=pet, pet_units="suv")


def result_on(volume, box=None):
    """A result whose one lesion is this box of the volume, or one off its middle."""
    box = box or [slice(side // 4, side // 4 + min(side // 2 + 1, 40)) for side in volume.grid.shape]
    mask = np.zeros(volume.grid.shape, bool)
    mask[*box] = True
    result = _toy_result()
    lesion = replace(result.lesions[0], outline=Outline.of(np.argwhere(mask)))
    return replace(result, study=Study.of(volume.grid, {"image": volume}), lesions=(lesion,), candidates=())
