"""Installing, another Python, and a Slicer that is too old. The installers here only note what they are asked."""

import json
import sys

import pytest
import slicer

from driver import MODULES
from steps import OUTSIDE_PYTHON, run
from uqseg.errors import UQSegError
from uqseg.worker import install, requirements
from UQSegmentationLib.scene import installing


@pytest.fixture
def packages(monkeypatch):
    """What Slicer's Python seems to have."""
    present = requirements.installed_versions()
    monkeypatch.setattr(requirements, "installed_versions", lambda: present)
    return present


@pytest.fixture
def commands(monkeypatch, tmp_path):
    """Each step runs a real process, which only notes the command that it stands for."""
    notes, start = tmp_path / "commands", install.Installation._start
    script = "import sys; open(sys.argv[1], 'a').write(sys.argv[2] + chr(10))"

    def note(job, step):
        pins = [(job.tools / "constraints.txt").read_text()] * ("--constraint" in step.command)
        words = [OUTSIDE_PYTHON, "-c", script, notes, json.dumps([*step.command, *pins])]
        start(job, install.Step(step.title, words, slicer.util.startupEnvironment()))

    monkeypatch.setattr(install.Installation, "_start", note)
    return lambda: [json.loads(line) for line in notes.read_text().splitlines()] if notes.exists() else []


def test_installing_asks_first_pins_what_slicer_has_and_brings_no_torchvision(desktop, packages, commands):
    absent = {name: packages.pop(name) for name in ("torch", "nibabel", "dynamic-network-architectures")}
    ui = desktop.select("UQSegmentation").ui
    assert not ui.runButton.enabled
    desktop.answers += [False, True]
    desktop.click(ui.installButton)
    assert "torch, nibabel" in desktop.messages.pop()
    assert not commands()
    desktop.click(ui.installButton)
    packages |= absent
    desktop.settle()
    _, (*usual, pins), alone = commands()
    assert usual[-2:] == ["torch!=2.9.*,>=2.6", "nibabel>=5.5"]
    assert {f"{name}=={packages[name]}" for name in ("numpy", "scipy", "simpleitk", "pydicom")} <= set(pins.split())
    assert alone[-2:] == ["--no-deps", "dynamic-network-architectures<0.5,>=0.4.4"]
    assert not ui.installBox.visible
    assert "not for patients" in ui.modelLabel.text


@pytest.mark.parametrize("torch", ["2.2.2", "2.9.1+cu128"])
def test_another_extensions_torch_is_named_and_left_alone(fresh_worker, desktop, packages, commands, torch):
    packages["torch"] = torch
    ui = desktop.select("UQSegmentation").ui
    assert f"torch {torch}" in ui.installLabel.text
    desktop.answers.append(True)
    desktop.click(ui.installButton)
    desktop.settle()
    assert "a separate Python" in desktop.messages.pop()
    fetch, make, *rest = commands()
    assert "--target" in fetch
    assert make[1] == "venv"
    assert {command[0] for command in rest} == {ui.pythonPath.text}
    assert ui.pythonPath.text.startswith(make[-1])


def test_a_mac_gets_a_python_for_its_real_processor(desktop, packages, monkeypatch):
    del packages["torch"]
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(installing.platform, "version", lambda: "Darwin Kernel Version 24.6.0: xnu/RELEASE_ARM64_T6020")
        offer = installing.offer_for_slicers_python()
        task = offer.start()
        mac.setattr(installing.platform, "version", lambda: "Darwin Kernel Version 24.6.0: xnu/RELEASE_X86_64")
        with pytest.raises(UQSegError, match="Intel"):
            offer.question()
    task.cancel()
    assert offer.separate
    assert "cpython-3.12-macos-aarch64-none" in task.job.steps[1].command


def test_a_failed_installation_says_why(desktop, packages, monkeypatch):
    del packages["nibabel"]
    failing = [OUTSIDE_PYTHON, "-c", "raise SystemExit('No space left')"]
    step = install.Step("Installing", failing, slicer.util.startupEnvironment())
    monkeypatch.setattr(installing, "package_steps", lambda *_: [step])
    ui = desktop.select("UQSegmentation").ui
    desktop.answers.append(True)
    desktop.click(ui.installButton)
    desktop.wait_until(lambda: len(desktop.messages) == 2)
    assert "No space left" in desktop.messages[1]
    assert ui.installButton.enabled
    assert "separate Python" in ui.installButton.text


def test_another_python_can_be_named_and_cleared(desktop, panel, tmp_path):
    ui, logic = panel.ui, desktop.widget("UQSegmentation").logic
    ui.advancedSection.collapsed = False
    desktop.type_into(ui.pythonPath, str(tmp_path / "nothing"))
    desktop.wait_until(lambda: "cannot be started" in ui.modelLabel.text)
    assert not ui.runButton.enabled
    desktop.type_into(ui.pythonPath, "")
    desktop.wait_until(lambda: ui.runButton.enabled)
    assert logic.python == ""
    desktop.type_into(ui.pythonPath, OUTSIDE_PYTHON)
    desktop.wait_until(lambda: logic.python == OUTSIDE_PYTHON and ui.runButton.enabled)
    assert run(desktop, panel).totals["lesion_count"] == 3


@pytest.mark.parametrize("module", MODULES)
def test_an_older_slicer_is_told_so_before_anything_else(desktop, monkeypatch, module):
    from UQSegmentationLib import old_slicer

    monkeypatch.setattr(old_slicer, "OLDEST", (5, 99))
    assert "needs 3D Slicer 5.99 or later, and this is 5.1" in desktop.reload(module).widget.text
    with pytest.raises(UQSegError, match=r"5\.99"):
        getattr(sys.modules[module], f"{module}Logic")()
    monkeypatch.undo()
    assert desktop.reload(module).ui
