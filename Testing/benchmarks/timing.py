import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# A child reports its own peak, since one made by fork would inherit this process's.
_REPORT_PEAK = """
import atexit, re, sys
atexit.register(lambda: print("peak", re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    printed: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_gb:.2f} GB"


def in_process(code, *words):
    """A whole Python process, from its start."""
    paths = os.pathsep.join(sys.path)
    program = (_REPORT_PEAK if Path("/proc/self/status").exists() else "") + code
    began = time.perf_counter()
    ran = subprocess.run(
        [sys.executable, "-c", program, *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": paths},
        check=False,
    )
    seconds = time.perf_counter() - began
    if ran.returncode not in (0, 3):
        raise RuntimeError(ran.stderr)
    printed, found, peak = ran.stdout.rpartition("peak ")
    return Cost(seconds, int(peak) / 1e6 if found else float("nan"), (printed if found else peak).strip())


def command(*words):
    return in_process("import runpy; runpy.run_module('uqseg')", *words)


def timed(work, *given, **named):
    began = time.perf_counter()
    answer = work(*given, **named)
    return time.perf_counter() - began, answer


def say(what, figure):
    print(f"{what}: {figure}", flush=True)
