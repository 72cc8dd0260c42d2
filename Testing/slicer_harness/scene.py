"""Slicer's real scene and logics, with saving and rendering, and no Qt."""

import functools
import tempfile
import types

import slicer
import vtk
from vtk.util import numpy_support

from driver import VIEWS, view

VIEW_PIXELS = (478, 295)  # in the four-up layout on a laptop


@functools.cache
def start():
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    files, cache = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
    application.scratch = tempfile.TemporaryDirectory()
    cache.SetRemoteCacheDirectory(application.scratch.name)
    files.SetCacheManager(cache)
    scene.SetDataIOManager(files)
    scene.SetCacheManager(cache)
    slicer.modules = types.SimpleNamespace()
    kinds = {"Colors": "Color", "Volumes": "Volumes", "Segmentations": "SegmentationsModule", "Markups": "Markups"}
    for name, kind in kinds.items():
        logic = getattr(slicer, f"vtkSlicer{kind}Logic")()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda logic=logic: logic))
    for name, orientation in VIEWS.items():
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        logic.AddSliceNode(name).SetDefaultOrientation(orientation)
        application.GetSliceLogics().AddItem(logic)
    application.layout = slicer.vtkMRMLLayoutLogic()
    application.layout.SetMRMLScene(scene)
    application.layout.GetLayoutNode().AddObserver(vtk.vtkCommand.ModifiedEvent, _map_views)
    scene.AddNode(slicer.vtkMRMLCrosshairNode())
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_item)
    clear()
    return application


def clear():
    slicer.mrmlScene.Clear(False)
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    layout.SetViewArrangement(layout.SlicerLayoutFourUpView)
    for name, orientation in VIEWS.items():
        view(name).SetOrientation(orientation)
        view(name).SetDimensions(*VIEW_PIXELS, 1)
        view(name).SetFieldOfView(*(250 * side / VIEW_PIXELS[1] for side in VIEW_PIXELS), 1)
    _map_views(layout)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_item(scene, event, node):
    """The part of the subject hierarchy's module."""
    is_data = node.IsA("vtkMRMLStorableNode") and not scene.IsBatchProcessing()
    if is_data and (item := (hierarchy := scene.GetSubjectHierarchyNode()).GetItemByDataNode(node)):
        hierarchy.RemoveItem(item, False, False)


def _map_views(layout, event=None):
    """The layout manager's part."""
    shown = {layout.SlicerLayoutOneUpRedSliceView: ["Red"], layout.SlicerLayoutOneUp3DView: []}
    for name in VIEWS:
        view(name).SetMappedInLayout(name in shown.get(layout.GetViewArrangement(), VIEWS))


def save_and_reopen(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    clear()
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)


def render_slice(name, size=(400, 400), field_mm=None):
    """The view's pixels as RGB, top row first."""
    application = start()
    window, renderer = _window(size)
    logic = application.GetSliceLogicByLayoutName(name)
    managers = _managers(
        slicer.vtkMRMLSliceViewDisplayableManagerFactory, ["SegmentationsDisplayableManager2D"], renderer
    )
    logic.ResizeSliceNode(*size)
    view(name).SetFieldOfView(field_mm or size[0], (field_mm or size[0]) * size[1] / size[0], 1)
    picture, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
    picture.SetInputConnection(logic.GetImageDataConnection())
    picture.SetColorWindow(255)
    picture.SetColorLevel(127.5)
    actor.SetMapper(picture)
    actor.GetProperty().SetDisplayLocationToBackground()
    renderer.AddViewProp(actor)  # first, so that the segments are blended over it
    managers.SetMRMLDisplayableNode(view(name))
    return _pixels(window, size)


def render_3d(size=(400, 400)):
    """From the front."""
    window, renderer = _window(size)
    managers = _managers(
        slicer.vtkMRMLThreeDViewDisplayableManagerFactory, ["SegmentationsDisplayableManager3D"], renderer
    )
    managers.SetMRMLDisplayableNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLViewNode"))
    camera = renderer.GetActiveCamera()
    camera.SetPosition(0, 1, 0)
    camera.SetViewUp(0, 0, 1)
    renderer.ResetCamera()
    return _pixels(window, size)


def _window(size):
    window, renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
    window.SetOffScreenRendering(True)
    window.SetSize(*size)
    window.AddRenderer(renderer)
    window.kept = vtk.vtkGenericRenderWindowInteractor()
    window.kept.SetRenderWindow(window)
    return window, renderer


def _managers(factory_type, names, renderer):
    factory, group = factory_type.GetInstance(), slicer.vtkMRMLDisplayableManagerGroup()
    factory.SetMRMLApplicationLogic(start())
    for name in names:
        if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
            factory.RegisterDisplayableManager(f"vtkMRML{name}")
    group.Initialize(factory, renderer)
    return group


def _pixels(window, size):
    window.Render()
    pixels = vtk.vtkUnsignedCharArray()
    window.GetPixelData(0, 0, size[0] - 1, size[1] - 1, 0, pixels, 0)
    return numpy_support.vtk_to_numpy(pixels).reshape(size[1], size[0], 3)[::-1].copy()
