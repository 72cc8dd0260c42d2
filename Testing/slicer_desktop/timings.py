"""How long the panels keep the user waiting, from the press of a button until the four views are drawn."""

import tempfile
import time
from pathlib import Path

import numpy as np
import slicer

import uqseg
from shared_data import DATA
from steps import outside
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


def main(desktop):
    phantom = uqseg.make_phantom(0)
    real = {role: uqseg.read_volume(next((DATA / "chest_petct").glob(f"{role}*.nii.gz"))) for role in ("ct", "pet")}
    for scan in ({"ct": phantom.ct, "pet": phantom.pet}, real):
        review = review_of(desktop, "starter", scan, folds=[0], mirror=False, keep_flagged=True)
        for oblique in (False, True):
            correction_of(desktop, review, oblique=oblique)
    with tempfile.TemporaryDirectory() as folder:
        outside(
            f"from benchmarks.inputs import spotted; folder = Path({folder!r}); "
            "toys.threshold_model(folder / 'model', patch=(64, 64, 64)); "
            "[toys.save(v, folder / f'{n}.nii') for v, n in zip(spotted((320, 200, 200), 550), ('ct', 'pet'))]"
        )
        scan = {role: uqseg.read_volume(Path(folder, f"{role}.nii")) for role in ("ct", "pet")}
        review_of(desktop, Path(folder, "model"), scan, mirror=False)
