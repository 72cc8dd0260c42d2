"""The error by slices on whole test scans, beside Slicer's Grow from seeds and Fill between slices."""

import joblib
import numpy as np

from benchmarks.peers import fill_between_slices, grow_from_seeds
from benchmarks.timing import say
from shared_data import DATA
from uqseg.evaluation.protocol import Structure, run_protocol
from uqseg.evaluation.simulate import run_figures, structures, summarise_runs

SLICES, LONG_RUN = 5, 10
SETS = {
    "mandible": ("headneck_ct/test", [1], []),
    "parotid": ("headneck_ct/test", [2], []),
    "sarcoma PET": ("sarcoma_petct/test", [], [1]),
    "liver": ("liver_ct/test", [], []),
    "cord": ("headneck_ct/test", [5], []),
}


def thinned(structure):
    """To about 4.5 mm, which keeps the plain walker's run short."""
    steps = np.maximum(1, np.round(4.5 / structure.spacing_mm)).astype(int)
    every = tuple(slice(None, None, step) for step in steps)
    return Structure(structure.image[:, *every].copy(), structure.truth[every].copy(), structure.spacing_mm * steps)


def our_errors(name, structure, seed, is_large):
    """With the default's figures for each round, and its first five slices."""
    runs = []
    for drawn, session in enumerate(run_protocol(structure, "default", LONG_RUN), 1):
        runs.append({"case": name, "method": "default", "slices": drawn, **run_figures(structure, session)})
    errors, prompts = {"default": 1 - runs[SLICES - 1]["dice"]}, session.loop.prompts[:SLICES]
    for method, sloppiness_mm in (("oblique", 0), ("default", 2), ("paper", 0), ("random", 0)):
        case = thinned(structure) if is_large and method in ("paper", "random") else structure
        *_, session = run_protocol(case, method, SLICES, sloppiness_mm=sloppiness_mm, seed=seed)
        errors[f"{method}, {sloppiness_mm} mm sloppy" if sloppiness_mm else method] = 1 - case.dice(session.mask)
    return errors, runs, prompts


def run(scratch):
    means = {}
    for title, (folder, label, channels) in SETS.items():
        cases = list(structures(DATA / folder, DATA / folder / "labels", label, channels))
        jobs = (joblib.delayed(our_errors)(*case, seed, title == "liver") for seed, case in enumerate(cases))
        rows, runs, prompts = zip(*joblib.Parallel(-1)(jobs), strict=True)
        for row, (_, structure), given in zip(rows, cases, prompts, strict=True):
            row["Grow from seeds, on the default's slices"] = 1 - structure.dice(grow_from_seeds(structure, given))
            for inset in (0, 0.05, 0.1):
                filled = fill_between_slices(structure, SLICES, inset)
                row[f"Fill between slices, {inset:.0%} in from the ends"] = 1 - structure.dice(filled)
        means[title] = {method: np.mean([row[method] for row in rows]) for method in rows[0]}
        say(f"{title}, {len(rows)} cases", {method: round(float(error), 4) for method, error in means[title].items()})
        say(
            "    empty", f"{sum(case[SLICES - 1]['empty_slices'] for case in runs)} of {len(runs) * (SLICES - 1)} asked"
        )
        say(
            "    miss after five",
            np.mean([abs(c[SLICES - 1]["estimated_error"] + c[SLICES - 1]["dice"] - 1) for c in runs]),
        )
        for name in ("slices_needed", "error_estimate"):
            for row in summarise_runs([row for case in runs for row in case])[name]:
                print("   ", {key: round(float(v), 3) if isinstance(v, float) else v for key, v in row.items()})
    for method in means["liver"]:
        say(f"mean error of the first four, {method}", f"{np.mean([means[t][method] for t in list(SETS)[:4]]):.4f}")
