"""A batch over several devices of one machine, or over a Dask cluster that sees the same files."""

from __future__ import annotations

import site
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path

import uqseg
from uqseg.cohort.finders import Finders, Recipe
from uqseg.cohort.job import Failure, Job, Outcomes, State, failure_of, run_in_turn
from uqseg.errors import InputError, UQSegError

_POLL_S = 0.5
_DIED = Failure("The process that ran it died, perhaps for lack of memory.", bad_input=False)
_one_at_a_time = threading.Lock()  # a Dask worker has several threads, and one case already uses every core
_loaded: dict[str, Finders] = {}


def run_job(recipe: Recipe, job: Job) -> Failure | None:
    """The model is loaded once in each process."""
    with _one_at_a_time:
        if job.state() is State.DONE:  # by a worker that died before it could say so
            return None
        if job.run_settings not in _loaded:
            _loaded.clear()
            finders = Finders(recipe)
            if finders.settings(has_outlines=job.case.has_outlines) != job.run_settings:
                raise InputError("A worker has another version, model, settings or reference; give all the same files.")
            _loaded[job.run_settings] = finders
        return next(run_in_turn(_loaded[job.run_settings], [job]))[1]


def over_devices(recipe: Recipe, jobs: Sequence[Job], devices: Sequence[str], tick: Callable[[], None]) -> Outcomes:
    """One process a device, each taking the next case when it is free."""
    # Python's own pool would run the user's script again in each process.
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    home = str(Path(uqseg.__file__).parents[1])  # in Slicer's worker, it is on no path
    waiting, running = list(reversed(jobs)), dict[Future, tuple[Job, int]]()
    pools: dict[int, ProcessPoolExecutor] = {}

    def feed(lane: int) -> None:
        if waiting:
            if lane not in pools:
                pools[lane] = ProcessPoolExecutor(1, initializer=site.addsitedir, initargs=(home,))
            own, job = replace(recipe, options=replace(recipe.options, device=devices[lane])), waiting.pop()
            running[pools[lane].submit(run_job, own, job)] = job, lane

    try:
        for lane in range(len(devices)):
            feed(lane)
        while running:
            tick()
            for future in wait(running, _POLL_S, FIRST_COMPLETED).done:
                (job, lane), error = running.pop(future), future.exception()
                if died := isinstance(error, BrokenProcessPool):
                    pools.pop(lane).shutdown()
                feed(lane)
                yield job, _DIED if died else failure_of(error) if error else future.result()
    finally:
        for pool in pools.values():
            pool.shutdown(kill_workers=True)


def over_cluster(recipe: Recipe, jobs: Sequence[Job], scheduler: str, tick: Callable[[], None]) -> Outcomes:
    """Dask hands the cases of a worker that dies to another."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError('A cluster needs Dask; install this package with the extra "cluster".') from None
    try:
        client = distributed.Client(scheduler, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UQSegError(f"No Dask scheduler answers at {scheduler}; check its address.") from error
    with client:
        running = {client.submit(run_job, recipe, job, pure=False): job for job in jobs}
        finished = distributed.as_completed(running, loop=client.loop)
        while running:
            tick()
            if not finished.has_ready():
                time.sleep(_POLL_S / 10)
            for future in finished.next_batch(block=False):
                try:
                    outcome = future.result()
                except distributed.KilledWorker:
                    outcome = _DIED
                except Exception as error:
                    outcome = failure_of(error)
                yield running.pop(future), outcome
