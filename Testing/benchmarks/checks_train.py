"""Where the training scans lie, clean and broken, on each quantity that a check has a limit for."""

import collections

import numpy as np

from benchmarks.checks import count_stopped, phantoms, sarcomas, versions
from benchmarks.timing import say
from uqseg.ood import alignment, physics
from uqseg.ood.overview import Overview

LIMITS = {
    "fit": alignment.POOREST_FIT,
    "gain by a shift": alignment.SHIFT_GAIN,
    "gain by a mirror": alignment.MIRROR_GAIN,
    "gain by a stretch": alignment.STRETCH_GAIN,
    "tissue SUV": physics.HIGHEST_TISSUE_SUV,
    "fat SUV": physics.HIGHEST_FAT_SUV,
    "roughness": physics.ROUGHEST,
    "largest jump": physics.LARGEST_JUMP,
}


def quantities(ct, pet):
    view, jumps = Overview.of(ct, pet), physics.slice_jumps(pet)
    fit = alignment.Fit(view)
    gains = fit.gain(fit.shifted), fit.gain(fit.mirrored()[0])
    levels = physics.background_levels(view) or (np.nan, np.nan)
    return fit.in_place, *gains, fit.gain(fit.stretched()), *levels, np.quantile(jumps, 0.75), jumps[2:-2].max()


def run(scratch):
    say("limits", LIMITS)
    for title, scans in (("sarcoma crops", sarcomas("train")), ("phantoms", phantoms(range(900, 906)))):
        found = collections.defaultdict(list)
        for name, ct, pet in versions(scans):
            found[name].append(quantities(ct, pet))
        for name, rows in found.items():
            ranges = zip(np.nanmin(rows, 0), np.nanmax(rows, 0), strict=True)
            say(f"{title}, {name}", "; ".join(f"{low:.2f} to {high:.2f}" for low, high in ranges))
        count_stopped(title, scans)
