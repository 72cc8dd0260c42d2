"""How long the panels keep the user waiting, from the press of a button until the four views are drawn."""

import tempfile
import time
from pathlib import Path

import numpy as np
import slicer
from scipy import ndimage

import uqseg
from driver import view
from shared_data import DATA
from steps import outside
from uqseg.imaging.resample import resample
from UQSegmentationLib.scene.frame import WORLD, mark_as_suv


def timed(desktop, action):
    began = time.perf_counter()
    action()
    slicer.util.forceRenderAllViews()
    desktop.pump()
    return time.perf_counter() - began


def report(title, desktop, action, repeats=15, then=lambda: None):
    times = []
    for _ in range(repeats):
        times.append(timed(desktop, lambda: (action(), then())))
        desktop.rest(0.4)
    print(f"  {title}: median {np.median(times):.3f} s, slowest {max(times):.3f} s")


def review_of(desktop, model, scan, **options):
    desktop.close_scene()
    nodes = {role: WORLD.add_volume(volume, role.upper()) for role, volume in scan.items()}
    mark_as_suv(nodes["pet"])
    panel, logic = desktop.select("UQSegmentation"), desktop.widget("UQSegmentation").logic
    desktop.settle()
    task = logic.startSegment(model, **nodes, **options)
    task.job.wait()
    seconds = timed(desktop, lambda: (panel.runner.run(task, panel.reviews.show), desktop.settle()))
    review, ui = panel.reviews.review, panel.ui
    print(f"{len(review.lesions)} lesions on {review.grid.shape[::-1]}\n  showing the result: {seconds:.2f} s")
    report("drawing the views alone", desktop, lambda: None)
    for title, button in (("next", ui.nextButton), ("accept", ui.acceptButton), ("reject", ui.rejectButton)):
        report(title, desktop, button.click)
    report("undo", desktop, ui.undoButton.click)
    return review


def correction_of(desktop, review, *, oblique):
    widget = desktop.widget("UQActiveLearning")
    desktop.select("UQActiveLearning").ui.obliqueCheck.setChecked(oblique)
    widget.correctLesion(review, max(review.lesions, key=lambda row: row["volume_ml"])["id"])
    desktop.settle()
    title = "an oblique slice confirmed" if oblique else "a slice confirmed"
    report(title, desktop, widget.panel.ui.confirmButton.click, 5, desktop.settle)
    widget.panel.ui.applyButton.click()


def click_at(name, point_ras):
    """As the view reports it, without the time that the operating system's events take to arrive."""
    interactor = slicer.app.layoutManager().sliceWidget(name).sliceView().interactor()
    pixel = np.linalg.solve(slicer.util.arrayFromVTKMatrix(view(name).GetXYToRAS()), [*point_ras, 1])[:2]
    interactor.SetEventPosition(*pixel.round().astype(int))
    for event in ("LeftButtonPressEvent", "LeftButtonReleaseEvent"):
        interactor.InvokeEvent(event)
    slicer.app.processEvents()


def report_clicks(title, desktop, panel, point_ras, take_the_tool, count):
    """Each is taken back, so that all are the same. The first is left out: the worker may have to load for it."""
    times, before = [], count()
    for _ in range(6):
        view("Red").JumpSliceByCentering(*point_ras)
        take_the_tool()
        times.append(timed(desktop, lambda: (click_at("Red", point_ras), desktop.settle())))
        assert count() == before + 1, f"{title} was not taken"
        panel.ui.undoButton.click()
        desktop.settle()
        desktop.rest(0.4)
    print(f"  {title}: median {np.median(times[1:]):.3f} s, slowest {max(times[1:]):.3f} s, first {times[0]:.3f} s")


def clicks_of(desktop, review):
    """On the hottest voxel that is in no lesion."""
    pet = resample(review.images()["pet"], review.grid)
    taken = np.zeros(pet.shape, bool)
    for lesion in review.lesions:
        taken[*lesion.voxels.T] = True
    voxel = np.unravel_index(np.where(ndimage.binary_dilation(taken, iterations=3), 0, pet).argmax(), pet.shape)
    point = review.frame.to_world(review.grid.to_lps(voxel))
    panel = desktop.select("UQSegmentation")
    report_clicks(
        "a click that adds a lesion", desktop, panel, point, panel.ui.clickButton.click, lambda: len(review.lesions)
    )
    panel = desktop.select("UQActiveLearning")
    correction = desktop.widget("UQActiveLearning").logic.start(review.scans[0], second=review.scans[1])
    desktop.settle()
    panel.ui.insideButton.click()
    report_clicks("a click in a correction", desktop, panel, point, lambda: None, lambda: len(correction.marks))
    panel.ui.applyButton.click()


def liver_rounds(desktop, *, oblique):
    """From one slice of a generated liver. Each asked slice is confirmed as it is."""
    desktop.close_scene()
    ct, liver = large_liver()
    panel = desktop.select("UQActiveLearning")
    correction = desktop.widget("UQActiveLearning").logic.start(WORLD.add_volume(ct, "CT"), oblique=oblique)
    correction.add_slice(0, 150, liver[150])
    desktop.settle()
    seconds = timed(desktop, lambda: (panel.ui.confirmButton.click(), desktop.settle()))
    print(f"A liver of {liver.sum():,} voxels on {liver.shape[::-1]}\n  the first slice: {seconds:.2f} s")
    title = "an oblique slice confirmed" if oblique else "a slice confirmed"
    report(title, desktop, panel.ui.confirmButton.click, 8, desktop.settle)
    assert correction.slices == 9
    print(f"  the outline then has {correction.mask.sum():,} voxels")


def large_liver():
    """A leaning egg in a body, at a CT's usual size and noise."""
    grid = uqseg.Grid.axial((300, 512, 512), (1, 0.75, 0.75))
    z, y, x = (side.astype(np.float32) for side in np.ogrid[-150:150, -192:192:0.75, -192:192:0.75])
    liver = ((x + 45 - 0.3 * z) / 90) ** 2 + (y / 70) ** 2 + (z / 65) ** 2 < 1
    ct = np.random.default_rng(0).integers(-25, 26, grid.shape, np.int16)
    ct += np.where((x / 175) ** 2 + (y / 130) ** 2 < 1, np.int16(30), np.int16(-1000))
    ct[liver] += 70
    return uqseg.Volume(ct, grid), liver


def main(desktop):
    phantom = uqseg.make_phantom(0)
    real = {role: uqseg.read_volume(next((DATA / "chest_petct").glob(f"{role}*.nii.gz"))) for role in ("ct", "pet")}
    for scan in ({"ct": phantom.ct, "pet": phantom.pet}, real):
        review = review_of(desktop, "starter", scan, folds=[0], mirror=False, keep_flagged=True)
        for oblique in (False, True):
            correction_of(desktop, review, oblique=oblique)
        clicks_of(desktop, review)
    for oblique in (False, True):
        liver_rounds(desktop, oblique=oblique)
    with tempfile.TemporaryDirectory() as folder:
        outside(
            f"from benchmarks.inputs import spotted; folder = Path({folder!r}); "
            "toys.threshold_model(folder / 'model', patch=(64, 64, 64)); "
            "[toys.save(v, folder / f'{n}.nii') for v, n in zip(spotted((320, 200, 200), 550), ('ct', 'pet'))]"
        )
        scan = {role: uqseg.read_volume(Path(folder, f"{role}.nii")) for role in ("ct", "pet")}
        review_of(desktop, Path(folder, "model"), scan, mirror=False)
