"""Dice by clicks beside Slicer's Grow from seeds, and by slices when one radiologist draws and the others judge."""

import joblib
import numpy as np

from benchmarks.peers import grow_from_seeds
from benchmarks.timing import say
from shared_data import DATA
from uqseg.evaluation.protocol import run_protocol
from uqseg.evaluation.readers import read_readers
from uqseg.evaluation.simulate import structures

SETS = {
    "nodules": ("nodule_readers_ct/test", [], []),
    "sarcomas, PET": ("sarcoma_petct/test", [], [1]),
    "sarcomas, PET and CT": ("sarcoma_petct/test", [], []),
    "livers": ("liver_ct/test", [], []),
    "mandibles": ("headneck_ct/test", [1], []),
    "parotids": ("headneck_ct/test", [2], []),
}


def three_clicks(structure):
    rounds = []
    for session in run_protocol(structure, "clicks", 3):
        error = 1 - structure.dice(session.mask)
        rounds.append(
            (1 - error, abs(session.error.expected - error), session.error.low <= error <= session.error.high)
        )
    return rounds, session.loop.prompts


def five_slices(case):
    return [
        (case.drawing.dice(session.mask), case.dice(session.mask), session.error.is_within_readers_disagreement)
        for session in run_protocol(case.drawing, "default", 5)
    ]


def run(scratch):
    for title, (folder, label, channels) in SETS.items():
        cases = [case for _, case in structures(DATA / folder, DATA / folder / "labels", label, channels)]
        rounds, prompts = zip(*joblib.Parallel(-1)(map(joblib.delayed(three_clicks), cases)), strict=True)
        dice, miss, held = np.mean(rounds, 0).T
        peer = [
            case.dice(grow_from_seeds(case, given, with_rim=True)) for case, given in zip(cases, prompts, strict=True)
        ]
        say(f"{len(cases)} {title}", f"Dice {dice.round(3)}; Grow from seeds {np.mean(peer):.3f}")
        say("    the estimate", f"misses by {miss.mean():.3f}, and its range holds {held.mean():.0%}")
    readers = list(read_readers(DATA / "nodule_readers_ct" / "test"))
    own, judged, told = np.transpose(joblib.Parallel(-1)(map(joblib.delayed(five_slices), readers)), (2, 0, 1))
    in_full = np.array([case.dice(case.drawing.truth) for case in readers])
    say("against the reader who draws", own.mean(0).round(3))
    say("against the others", f"{judged.mean(0).round(3)}; with every slice drawn {in_full.mean():.3f}")
    stops = np.where(told.any(1), told.argmax(1), told.shape[1] - 1)
    at_stop = judged[np.arange(len(stops)), stops].mean()
    say(
        "told that more will hardly help",
        f"{told.mean(0).round(2)}; stopping then: {stops.mean() + 1:.1f} slices, {at_stop:.3f}",
    )
