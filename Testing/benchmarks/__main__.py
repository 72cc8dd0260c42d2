import argparse
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from shared_data import ROOT

PARTS = ("start", "segment", "measuring", "network", "scale", "gradients", "solver", "batch", "review")
ON_REQUEST = (
    "agreement",
    "phantoms",
    "trust",
    "given_maps",
    "slices",
    "clicks",
    "gpu",
    "checks",
    "checks_train",
    "public_dicom",
    "public_models",
    "padding",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}; also {', '.join(ON_REQUEST)}"
)
parts = parser.parse_args().parts or PARTS
sys.path[:0] = [str(ROOT / "UQSegmentation"), str(ROOT / "UQActiveLearning")]
print(f"{platform.platform()}, {os.cpu_count()} cores")
for part in parts:
    print(f"\n## {part}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UQSEG_HOME"] = scratch
        importlib.import_module(f"benchmarks.{part}").run(Path(scratch))
