"""Look into a result's folder."""

import json
import shutil
import subprocess
import sys

import uqseg


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file() and file.name != ".uqseg.lock"}


def read_back_with_dcmqi(folder, tmp_path):
    """An independent reader's labels and measurements."""
    tools, read = (
        shutil.which("segimage2itkimage", path=sys.exec_prefix + "/bin").removesuffix("segimage2itkimage"),
        tmp_path / "dcmqi",
    )
    read.mkdir()
    for tool, *words in (
        ("segimage2itkimage", "--inputDICOM", folder / "lesions.seg.dcm", "--outputDirectory", read, "--mergeSegments"),
        ("tid1500reader", "--inputDICOM", folder / "measurements.sr.dcm", "--outputMetadata", read / "sr.json"),
    ):
        subprocess.run([tools + tool, *words], check=True, capture_output=True)
    return uqseg.read_volume(read / "1.nrrd"), json.loads((read / "sr.json").read_text())["Measurements"]
