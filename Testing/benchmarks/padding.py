"""What it does to a z-scored CT if the -3024 outside the field of view is raised to air first."""

import numpy as np

import uqseg
from benchmarks.inputs import ABDOMEN
from benchmarks.timing import say
from uqseg.model.normalise import fit_normalisation


def run(scratch):
    ct = uqseg.read_volume(ABDOMEN).array
    is_outside = np.hypot(*np.indices(ct.shape[1:]) - (ct.shape[1] - 1) / 2) > ct.shape[1] / 2
    for outside_hu in (-3024, -1024):
        normalise = fit_normalisation("ZScoreNormalization", {}, np.where(is_outside, outside_hu, ct))
        say(f"air, fat and muscle with {outside_hu} outside", normalise(np.array([-1000, -100, 50])).round(2))
