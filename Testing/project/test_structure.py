"""Imports point one way, and Slicer is given what it needs and nothing heavy."""

import ast
import functools
import graphlib
import json
import re
import runpy
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from shared_data import ROOT
from uqseg.worker.requirements import requirements

CORE = ROOT / "UQSegmentation" / "uqseg"
# A folder may import those before it. Loose modules, such as `errors`, serve all, and import no folder.
LAYERS = [
    "storage",
    "imaging",
    "model",
    "lesions",
    "findings",
    "walker",
    "uncertainty",
    "ood",
    "export",
    "pipeline",
    "calibration",
    "evaluation",
    "cohort",
    "reviewing",
    "worker",
    "cli",
]
MODULES = {
    ".".join(file.with_suffix("").parts[len(ROOT.parts) + 1 :]).removesuffix(".__init__"): file
    for file in ROOT.glob("UQ*/**/*.py")
}


def imports(file):
    """Wherever they stand, in a function or for the type checker too. `from a import b` names `a.b` if that is ours."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, file
            whole = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in whole)


@functools.cache
def graph():
    """The package's own file only gathers the public names, and loads none until it is asked for."""
    return {name: set(imports(file)) & MODULES.keys() for name, file in MODULES.items()} | {"uqseg": set()}


def rank(module):
    folder = [*module.split("."), ""][1]
    return LAYERS.index(folder) if folder in LAYERS else -1


def loaded_by(code):
    paths = [str(ROOT / name) for name in ("Testing", "UQSegmentation", "UQActiveLearning")]
    script = f"import sys; sys.path[:0] = {paths}\n{code}\nprint(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return {name.partition(".")[0] for name in printed.splitlines()[-1].split()}


def test_the_cores_folders_import_in_one_direction():
    assert {path.name for path in CORE.iterdir() if (path / "__init__.py").exists()} == set(LAYERS)
    core = {name: needed for name, needed in graph().items() if name.startswith("uqseg.") and name != "uqseg.__main__"}
    assert not [(name, other) for name, needed in core.items() for other in needed if rank(other) > rank(name)]


def test_no_files_import_each_other_in_a_circle():
    assert len(graph()) > 200
    graphlib.TopologicalSorter(graph()).prepare()


def test_only_the_interfaces_use_the_public_names():
    """They would hide an upward import."""
    users = [
        name
        for name, file in MODULES.items()
        if re.search(r"(?m)^(?! *\.\.\. )[^>\n\"`#]*\buqseg\.\w+\(", file.read_text("utf-8"))
    ]
    assert users
    assert not [name for name in users if name.startswith("uqseg.") and rank(name) < LAYERS.index("worker")]


def test_the_findings_know_no_files_torch_or_qt():
    reached, waiting = set(), [name for name in MODULES if name.startswith("uqseg.findings")]
    while waiting:
        reached.add(name := waiting.pop())
        waiting += graph()[name] - reached
    libraries = {other.partition(".")[0] for name in reached - {"uqseg"} for other in imports(MODULES[name])}
    assert libraries - sys.stdlib_module_names == {"uqseg", "numpy", "scipy"}
    assert not libraries & {"os", "pathlib", "shutil", "tempfile"}


def test_one_file_knows_how_a_unet_is_built():
    knowing = [name for name, file in MODULES.items() if re.search(r"\.(en|de)coder\b", file.read_text("utf-8"))]
    assert knowing == ["uqseg.model.nnunet.unet"]
    kernels = {other for name, needed in graph().items() if name.startswith("uqseg.model.cpu") for other in needed}
    assert not [name for name in kernels if "nnunet" in name]


@pytest.mark.parametrize(
    ("files", "banned"),
    [
        ("UQSegmentation/uqseg/**/*.py", r"slicer|qt|vtk|ctk|UQ\w+"),
        ("UQ*/UQ*Lib/scene/*.py", r"qt|ctk|torch|\w+\.panel.*"),
        ("UQ*/UQ*Lib/panel/*.py", r"numpy|scipy|vtk|torch"),
        ("UQSegmentation/**/*.py", r"UQActiveLearning.*"),
    ],
)
def test_what_each_part_may_not_import(files, banned):
    found = list(ROOT.glob(files))
    assert found
    assert not [(file.name, name) for file in found for name in imports(file) if re.fullmatch(banned, name)]


def test_the_numerical_code_needs_only_the_numerical_libraries():
    code = "import uqseg.model.predict, uqseg.uncertainty.assess, uqseg.uncertainty.gradients, uqseg.walker.session"
    assert not loaded_by(code) & {"SimpleITK", "nibabel", "pydicom", "matplotlib", "sklearn", "highdicom"}


def test_help_loads_nothing_heavy():
    code = "from uqseg.cli.main import main\ntry: main(['segment', '--help'])\nexcept SystemExit: pass"
    assert not loaded_by(code) & {"torch", "numpy", "scipy"}


def test_slicers_start_loads_nothing_heavy():
    code = "from slicer_harness.desktop import start_qt; start_qt(); import UQSegmentation, UQActiveLearning"
    assert not loaded_by(code) & {"torch", "scipy", "SimpleITK", "nibabel", "pydicom", "matplotlib"}


@pytest.mark.parametrize("module", ["UQSegmentation", "UQActiveLearning"])
def test_the_cmake_lists_match_the_files(module):
    expected = runpy.run_path(str(ROOT / "scripts" / "list_module_files.py"))["cmake_lists"](module)
    assert (ROOT / module / "CMakeLists.txt").read_text() == expected, "run scripts/list_module_files.py"
    assert [file.name for file in (ROOT / module).glob("*.py")] == [f"{module}.py"]


def test_dependencies_agree_wherever_they_are_listed():
    project = set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert set(requirements()) == set(map(Requirement, project))
    entry = json.loads((ROOT / "Resources" / "UQSegmentation.json").read_text())
    assert entry["build_dependencies"] == []
    assert "EXTENSION_DEPENDS NA)" in (ROOT / "CMakeLists.txt").read_text()


def test_what_an_old_slicer_reads_before_it_is_refused_is_python_3_9():
    files = [*ROOT.glob("UQ*/UQ*.py"), *ROOT.glob("UQ*/UQ*Lib/old_slicer.py"), CORE / "__init__.py", CORE / "errors.py"]
    for file in files:
        tree = ast.parse(text := file.read_text("utf-8"), feature_version=(3, 9))
        has_unions = any(isinstance(node, ast.BitOr) for node in ast.walk(tree))
        assert not has_unions or "from __future__ import annotations" in text, file


def test_oblique_questions_do_not_load_torchs_compiler():
    """It imports triton, which crashes Slicer."""
    code = (
        "import numpy as np, uqseg; ball = np.linalg.norm(np.indices((20, 20, 20)) - 10, axis=0) < 6\n"
        "session = uqseg.ActiveSession(ball * 9.0); session.add_slice(0, 10, ball[10]); session.next_plane()\n"
        "assert 'torch._dynamo' not in sys.modules"
    )
    assert "torch" in loaded_by(code)
    assert not [file.name for file in CORE.rglob("*.py") if "torch.optim." in file.read_text("utf-8")]


def test_the_networks_that_ship_are_small():
    assert len(list((CORE / "starter_model").glob("fold_*"))) == 3
    assert sum(file.stat().st_size for file in (CORE / "starter_model").rglob("*")) < 15e6
    assert (CORE / "walker" / "prior" / "weights.pt").stat().st_size < 5e6
