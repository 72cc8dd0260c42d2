"""Everything that the modules use of Qt, CTK and Slicer exists in desktop Slicer, on paths no test takes too."""

import ast
from xml.etree import ElementTree

import pytest

from shared_data import ROOT, needs_shared
from slicer_harness.api import VERSION, api, is_known, members

pytestmark = needs_shared

# Qt's value types and helpers, which the API list leaves out.
PLAIN_QT = {"Qt", "QBrush", "QColor", "QKeySequence"}
APPLICATION = {"app", "dicomDatabase", "modules", "mrmlScene", "util"}


def sources(module):
    return [ast.parse(file.read_text("utf-8")) for file in (ROOT / module).rglob("*.py") if "uqseg" not in file.parts]


def nodes(module, kind):
    return [node for tree in sources(module) for node in ast.walk(tree) if isinstance(node, kind)]


def widgets(module):
    return list(ElementTree.parse(ROOT / module / "Resources" / "UI" / f"{module}.ui").iter("widget"))


@pytest.fixture(params=["UQSegmentation", "UQActiveLearning"])
def module(request):
    return request.param


def test_slicers_helpers_and_their_keywords(module):
    calls = [call for call in nodes(module, ast.Call) if ast.unparse(call.func).startswith("slicer.util.")]
    assert calls
    helpers = api()[VERSION]["python"]["slicer.util"]
    for call in calls:
        name = ast.unparse(call.func).split(".")[2].partition("(")[0]
        assert name in helpers, name
        assert all(keyword.arg in str(helpers[name]) for keyword in call.keywords), name


def test_classes(module):
    for node in nodes(module, ast.Attribute):
        if (owner := ast.unparse(node.value)) in ("qt", "ctk"):
            assert is_known(node.attr) or node.attr in PLAIN_QT, node.attr
        elif owner == "slicer" and not node.attr.startswith("vtk"):
            assert is_known(node.attr) or node.attr in APPLICATION, node.attr
        elif owner == "slicer":
            assert not node.attr.startswith("vtkITK")


def test_the_ui_files_properties(module):
    for widget in widgets(module):
        for name in (entry.get("name") for entry in widget.findall("property")):
            assert members(widget.get("class")).get(name) == "property", (widget.get("name"), name)


def test_each_widgets_members_and_signals(module):
    classes = {widget.get("name"): widget.get("class") for widget in widgets(module)}
    shared = [ast.parse((ROOT / "UQSegmentation/UQSegmentationLib/panel/runner.py").read_text())]
    every = [node for tree in sources(module) + shared for node in ast.walk(tree)]

    def widget_of(node):
        is_widget = isinstance(node, ast.Attribute) and ast.unparse(node.value).rpartition(".")[2] in ("ui", "_ui")
        return classes[node.attr] if is_widget else None

    called, checked = {node.func for node in every if isinstance(node, ast.Call)}, 0
    for node in every:
        widget_of(node)
        if isinstance(node, ast.Attribute) and (kind := widget_of(node.value)):
            assert members(kind).get(node.attr) in (("method",) if node in called else ("property", "readonly")), (
                ast.unparse(node)
            )
            checked += 1
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "on" and (kind := widget_of(node.args[0])):
            assert members(kind).get(node.args[1].value) == "signal", ast.unparse(node)
    assert checked > 30
