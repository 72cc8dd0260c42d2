"""Remake the manual's pictures, from the starter model on a generated phantom."""

import slicer
from PIL import Image

from shared_data import ROOT
from steps import confirm, run


def save(desktop, name):
    Image.fromarray(desktop.pixels()).save(ROOT / "Resources" / "Screenshots" / name, optimize=True)


def main(desktop):
    desktop.load_sample("Phantom PET-CT")
    panel = desktop.select("UQSegmentation")
    review, table = run(desktop, panel), panel.ui.lesionTable
    for key in "XXX":
        desktop.press(key)
    slicer.app.layoutManager().threeDWidget(0).threeDView().resetFocalPoint()
    desktop.click_row(table, max(range(8), key=lambda row: (row > 2, review.lesions[row]["volume_ml"])))
    save(desktop, "review.png")

    second_largest = sorted(review.lesions, key=lambda row: row["volume_ml"])[-2]
    desktop.click_row(table, review.lesions.index(second_largest))
    desktop.click(panel.ui.correctButton)
    desktop.widget("UQActiveLearning")
    desktop.settle()
    for _ in range(2):
        confirm(desktop)
    save(desktop, "correction.png")
