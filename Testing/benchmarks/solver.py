"""The walker beside scikit-image's, and the time that a click and a round of the slice loop take."""

import contextlib
import subprocess
import sys
import warnings

import numpy as np
from skimage.segmentation import random_walker

import uqseg
from benchmarks.timing import say, timed
from shared_data import DATA
from uqseg.evaluation.protocol import Structure
from uqseg.evaluation.simulate import structures
from uqseg.imaging.resample import resample

LIVER = DATA / "liver_ct" / "test"
WHOLE_CT = np.array((300, 512, 512))


@contextlib.contextmanager
def busy_program():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def liver():
    return tuple(
        uqseg.read_volume(LIVER / name) for name in ("images/liver_011_0000.nii.gz", "labels/liver_011.nii.gz")
    )


def liver_in_a_whole_ct(spacing_mm):
    """At this spacing, and padded by its edges; or with None, stretched to fill the whole."""
    ct, labels = liver()
    shape = WHOLE_CT if spacing_mm is None else (ct.grid.shape * ct.grid.spacing_mm / spacing_mm).round().astype(int)
    grid = ct.grid.resized(tuple(shape.tolist()))
    padding = [(spare // 2, spare - spare // 2) for spare in WHOLE_CT - shape]
    image, truth = resample(ct, grid).astype(np.int16), resample(labels, grid, order=0) > 0
    return Structure(np.pad(image, padding, "edge")[None], np.pad(truth, padding), grid.spacing_mm)


def rounds(title, structure, count, device, *, oblique=False):
    """From a confirmed slice to the next question and the mask."""
    session, plane, times = (
        uqseg.ActiveSession(structure.image, structure.spacing_mm, device=device),
        structure.first_plane,
        [],
    )
    for _ in range(count):
        session.add(plane, plane.take(structure.truth))
        seconds, (query, mask) = timed(
            lambda: (session.next_plane() if oblique else session.next_slice(), session.mask)
        )
        plane = query.plane
        times.append(seconds)
    spread = (
        f"first {times[0]:.2f} s, median {np.median(times):.2f} s, slowest {max(times):.2f} s, last {times[-1]:.2f} s"
    )
    say(f"{count} {'oblique ' * oblique}rounds, {title}", f"{spread}; Dice {structure.dice(mask):.3f}")


def clicks(title, cases, device):
    """From a click to the mask."""
    times = []
    for structure in cases:
        session, mask = (
            uqseg.ActiveSession(structure.image, structure.spacing_mm, device=device),
            np.zeros_like(structure.truth),
        )
        for _ in range(3):
            session.add_click(*structure.next_click(mask))
            seconds, mask = timed(getattr, session, "mask")
            times.append(seconds)
    say(f"a click, {title}", f"median {np.median(times):.2f} s, slowest {max(times):.2f} s")


def walker():
    ct, labels = liver()
    box = np.s_[3:103, 10:152, 10:151]
    image, truth = (ct.array[box] - ct.array.min()) / float(np.ptp(ct.array)), labels.array[box] > 0
    seeds = np.zeros(image.shape, np.uint8)
    seeds[50], seeds[:, 70] = truth[50] + 1, truth[:, 70] + 1
    with warnings.catch_warnings(action="ignore"):
        peers = {mode: timed(random_walker, image, seeds, beta=10, mode=mode)[0] for mode in ("cg_j", "cg_mg")}

    def ours():
        return np.median([timed(uqseg.random_walker, image, seeds, (1, 1, 1), device="cpu")[0] for _ in range(3)])

    alone, theirs = ours(), ", ".join(f"{mode} {seconds:.2f} s" for mode, seconds in peers.items())
    say(
        f"{image.size:,} voxels",
        f"scikit-image {theirs}; uqseg {alone:.3f} s; {min(peers.values()) / alone:.0f} times as fast",
    )
    with busy_program():
        say("    beside a busy program", f"{ours():.3f} s")


def run(scratch):
    walker()
    sarcomas, nodules = (
        [case for _, case in structures(DATA / name / "test", DATA / name / "test" / "labels")]
        for name in ("sarcoma_petct", "nodule_readers_ct")
    )
    clicks("nodules", nodules[::10], "cpu")
    clicks("sarcomas in PET and CT", sarcomas, "cpu")
    with busy_program():
        clicks("the same beside a busy program", sarcomas, "cpu")
    whole = liver_in_a_whole_ct(np.array([1, 0.75, 0.75]))
    clicks("a liver in 512 x 512 x 300", [whole], "cpu")
    rounds("a liver in 512 x 512 x 300", whole, 20, "cpu")
    rounds("the same", whole, 8, "cpu", oblique=True)
    rounds("a liver stretched to fill 512 x 512 x 300", liver_in_a_whole_ct(None), 5, "cpu")
