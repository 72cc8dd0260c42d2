"""The demo's picture: the PET alone, and beside it with the lesions in their colours."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uqseg.export.colours import colour_at, lesion_colour
from uqseg.export.pictures import PET_TOP_SUV, Painter, with_lesions
from uqseg.export.wording import legend_of
from uqseg.findings.result import Result


def save_demo_picture(result: Result, path: Path) -> None:
    assert result.scoring is not None
    method, background = result.scoring.chosen, Painter(result).projection()
    lesions = [(lesion, lesion_colour(lesion, method)) for lesion in sorted(result.lesions, key=method.position)]
    figure = Figure(figsize=(6.2, 7.4), layout="constrained")
    titles = (f"Phantom PET, SUV 0 to {PET_TOP_SUV}", f"{len(lesions)} lesions found")
    for axes, title, drawn in zip(figure.subplots(1, 2), titles, ([], lesions), strict=True):
        axes.imshow(with_lesions(background, result.grid, drawn))
        axes.set(title=title, xticks=[], yticks=[])
    swatches = [Patch(color=colour_at(at), label=words) for at, words in legend_of(method)]
    figure.legend(handles=swatches, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(result.notice, fontsize=8.5, wrap=True)
    figure.savefig(path, dpi=110)
