import pytest
import slicer

from slicer_harness import scene as real_scene
from UQSegmentationLib.scene.frame import WORLD, mark_as_suv
from UQSegmentationLib.scene.logic import SegmentationLogic


@pytest.fixture
def scene():
    real_scene.start()
    yield real_scene
    real_scene.clear()


@pytest.fixture
def nodes(scene, scan):
    ct, pet = WORLD.add_volume(scan["ct"], "CT"), WORLD.add_volume(scan["pet"], "PET")
    mark_as_suv(pet)
    return {"ct": ct, "pet": pet}


@pytest.fixture
def logic(scene):
    return SegmentationLogic()


@pytest.fixture
def turned():
    """A transform that turns by a right angle and moves."""
    import numpy as np

    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    matrix = np.array([[0, -1, 0, 30], [1, 0, 0, -20], [0, 0, 1, 12], [0, 0, 0, 1.0]])
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node
