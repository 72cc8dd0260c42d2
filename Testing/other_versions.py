"""Run the tests that meet other packages again, with other versions of those laid over this Python's.

slicer         what Slicer 5.12.3 bundles
lowest         the lowest that pyproject.toml allows, but for torch
oldest-torch   the lowest torch. Its build on PyPI is several GB, so it runs only when named.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from uqseg.worker.requirements import requirements

ROOT = Path(__file__).resolve().parents[1]
LOWEST = {
    needed.name: next(bound.version for bound in needed.specifier if bound.operator == ">=")
    for needed in requirements()
}
BUNDLED = {"numpy": "2.4.6", "scipy": "1.17.1", "SimpleITK": "2.5.5", "pydicom": "3.0.2", "highdicom": "0.27.0"}
BUNDLED |= {"pillow": "12.2.0", "packaging": "26.2"}
FILES = ["imaging", "export", "scenarios/test_dicom_study.py", "stored"]
NUMERICS = ["walker", "uncertainty", "lesions", "model/test_running.py"]
# These depend on a version no more than the rest do.
SLOW = "killed or real_study or raw_study or typed_correction or two_thousand or no_real_scan or all_48"
SLOW += " or on_real_nodules or on_whole_scans or several_structures or second_part or loop_improves or grows_along"
SETS = {
    "slicer": (BUNDLED, FILES),
    "lowest": ({name: v for name, v in LOWEST.items() if name != "torch"}, [*FILES, *NUMERICS, "evaluation"]),
    "oldest-torch": ({"torch": LOWEST["torch"]}, [*NUMERICS, "ood", "model/test_against_nnunet.py"]),
}


def run(name):
    versions, tests = SETS[name]
    pins, layer = [f"{package}=={version}" for package, version in versions.items()], ROOT / ".venv" / f"layer-{name}"
    environment = os.environ | {"PYTHONPATH": str(layer)}
    if not (layer / "pins").exists() or (layer / "pins").read_text() != " ".join(pins):
        alone = [] if "torch" in versions else ["--no-deps"]
        shutil.rmtree(layer, ignore_errors=True)
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", "--target", layer, *alone, *pins])
        (layer / "pins").write_text(" ".join(pins))
    print(f"With {', '.join(pins)}", flush=True)
    paths = [ROOT / "Testing" / path for path in tests]
    return subprocess.call(
        [sys.executable, "-m", "pytest", "-q", "-k", f"not ({SLOW})", *paths], env=environment, cwd=ROOT
    )


if __name__ == "__main__":
    sys.exit(max([run(name) for name in sys.argv[1:] or ("slicer", "lowest")]))
