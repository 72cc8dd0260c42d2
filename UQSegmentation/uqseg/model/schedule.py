"""How work shares a device: mirror images in batches on a GPU, tiles side by side on a CPU's cores."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import torch

from uqseg.errors import CancelledError
from uqseg.model.cpu.memory import keep_freed_memory
from uqseg.model.model import Model

Tick = Callable[[float], None]
"""Work calls it after each pass with the share of its job that the pass was. It may raise, to stop the work."""

_CPU_BYTES = 2 << 30
_LIVE_MAPS = {"cpu": 4, "cuda": 8}  # full-size feature maps alive at once, with the kernels' own workspace
_REPORT_EVERY_S = 0.05


@dataclass(frozen=True)
class Schedule:
    batch: int
    lanes: int

    @classmethod
    def of(cls, model: Model, jobs: int) -> Schedule:
        kind = model.device.type
        maps = _LIVE_MAPS.get(kind, 0) * model.networks[0].width + 6 * len(model.dataset.head_labels)
        pass_bytes = 4 * math.prod(model.plans.patch) * maps
        if kind == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info(model.device)
            spare_bytes = torch.cuda.memory_reserved(model.device) - torch.cuda.memory_allocated(model.device)
            return cls(batch=1 << int(math.log2(max(1, min(8, (free_bytes + spare_bytes) // pass_bytes)))), lanes=1)
        if kind != "cpu":
            return cls(batch=1, lanes=1)
        keep_freed_memory()
        # Threads within a pass wait for each other at every layer, and crawl beside another busy program.
        return cls(batch=1, lanes=max(1, min(torch.get_num_threads(), jobs, _CPU_BYTES // pass_bytes)))

    def run[Job, Answer](
        self, work: Callable[[Job, Tick], Answer], jobs: Sequence[Job], report: Callable[[float], None]
    ) -> Generator[Answer]:
        """Answers in the order of the jobs. `report` gets the share done, always on the calling thread."""
        done, stopped = 0.0, threading.Event()

        def tick(share: float) -> None:
            nonlocal done
            done = min(1.0, done + share / len(jobs))
            if self.lanes == 1:
                report(done)
            elif stopped.is_set():
                raise CancelledError

        def answer_of(future: Future[Answer]) -> Answer:
            report(done)
            while wait([future], _REPORT_EVERY_S).not_done:
                report(done)
            return future.result()

        if self.lanes == 1:
            yield from (work(job, tick) for job in jobs)
            return
        threads = torch.get_num_threads()
        pending: deque[Future[Answer]] = deque()
        pool = ThreadPoolExecutor(self.lanes, initializer=_use_threads, initargs=(threads // self.lanes,))
        torch.set_num_threads(1)
        try:
            for job in jobs:
                pending.append(pool.submit(work, job, tick))
                if len(pending) > 2 * self.lanes:
                    yield answer_of(pending.popleft())
            while pending:
                yield answer_of(pending.popleft())
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # makes torch set this thread up now, and not later from the global count
    torch.set_num_threads(count)
