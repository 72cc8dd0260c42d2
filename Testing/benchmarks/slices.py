"""Dice by slices on the test cases, beside Slicer's Grow from seeds and Fill between slices."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from benchmarks.timing import say
from shared_data import DATA
from uqseg.evaluation.protocol import Structure, run_protocol
from uqseg.evaluation.simulate import structures, summarise_runs

SLICES, LONG_RUN = 5, 15
SETS = {
    "mandible": ("headneck_ct/test", [1], []),
    "parotid": ("headneck_ct/test", [2], []),
    "sarcoma PET": ("sarcoma_petct/test", [], [1]),
    "liver": ("liver_ct/test", [], []),
    "lung nodule": ("lung_nodules_ct", [], []),
}


def as_image(array, spacing_mm):
    image = vtk.vtkImageData()
    image.SetDimensions(array.shape[::-1])
    image.SetSpacing(spacing_mm[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.ravel(), deep=True))
    return image


def output_of(tool, shape):
    tool.Update()
    return numpy_support.vtk_to_numpy(tool.GetOutput().GetPointData().GetScalars()).reshape(shape)


def grow_from_seeds(structure, planes):
    seeds = np.zeros(structure.truth.shape, np.int16)
    for plane in planes:
        seeds[*plane.voxels(seeds.shape)[0]] = plane.take(structure.truth) + 1
    tool = slicer.vtkImageGrowCutSegment()
    tool.SetIntensityVolume(as_image(structure.image[0].astype(np.float32), structure.spacing_mm))
    tool.SetSeedLabelVolume(as_image(seeds, structure.spacing_mm))
    return output_of(tool, seeds.shape) == 2


def fill_between_slices(structure, count, inset):
    """Evenly spaced axial slices. It is told where the structure begins and ends."""
    holding, drawn = np.flatnonzero(structure.truth.any((1, 2))), np.zeros(structure.truth.shape, np.int16)
    chosen = holding[(np.linspace(inset, 1 - inset, count) * (len(holding) - 1)).round().astype(int)]
    drawn[chosen] = structure.truth[chosen]
    tool = slicer.vtkITKMorphologicalContourInterpolator()
    tool.SetInputData(as_image(drawn, structure.spacing_mm))
    return output_of(tool, drawn.shape) > 0


def thinned(structure):
    """To about 4.5 mm, which keeps the plain walker's run short."""
    steps = np.maximum(1, np.round(4.5 / structure.spacing_mm)).astype(int)
    every = tuple(slice(None, None, step) for step in steps)
    return Structure(structure.image[:, *every].copy(), structure.truth[every].copy(), structure.spacing_mm * steps)


def fifth_slice_dice(structure, seed, runs, name):
    found, planes = {}, {}
    ways = [(method, method, 0) for method in ("default", "oblique", "paper", "random")]
    for title, method, sloppiness in [
        *ways,
        ("default, 1 mm sloppy", "default", 1),
        ("default, 2 mm sloppy", "default", 2),
    ]:
        count = LONG_RUN if title in ("default", "paper") else SLICES
        for drawn, session in enumerate(run_protocol(structure, method, count, sloppiness_mm=sloppiness, seed=seed), 1):
            if count == LONG_RUN:
                row = {"dice": structure.dice(session.mask), "estimated_error": session.estimated_error}
                runs.append({"case": name, "method": method, "slices": drawn, **row})
            if drawn == SLICES:
                found[title], planes[title] = (
                    structure.dice(session.mask),
                    [drawn.plane for drawn in session.loop.drawn],
                )
    for method in ("paper", "default"):
        found[f"Grow from seeds, on {method}'s slices"] = structure.dice(grow_from_seeds(structure, planes[method]))
    for inset in (0, 0.05, 0.1):
        found[f"Fill between slices, {inset:.0%} in from the ends"] = structure.dice(
            fill_between_slices(structure, SLICES, inset)
        )
    return found


def run(scratch):
    means = {}
    for title, (folder, label, channels) in SETS.items():
        cases, runs = structures(DATA / folder, DATA / folder / "labels", label, channels), []
        rows = [
            fifth_slice_dice(thinned(s) if title == "liver" else s, n, runs, name) for n, (name, s) in enumerate(cases)
        ]
        means[title] = {method: np.mean([row[method] for row in rows]) for method in rows[0]}
        say(f"{title}, {len(rows)} cases", {method: round(float(dice), 3) for method, dice in means[title].items()})
        for name in ("slices_needed", "error_estimate"):
            for row in summarise_runs(runs)[name]:
                print("   ", {key: round(float(v), 3) if isinstance(v, float) else v for key, v in row.items()})
    for method in means["liver"]:
        say(
            f"mean error of the first four, {method}",
            f"{1 - np.mean([means[title][method] for title in list(SETS)[:4]]):.3f}",
        )
