"""One pass of a full-size network on the CPU, beside stock torch."""

from benchmarks.inputs import full_size_model
from benchmarks.timing import in_process, say

SETUP = """
import sys, time, torch, uqseg
from uqseg.model.nnunet.architecture import build_network
from uqseg.model.passes import run_passes
from uqseg.model.schedule import Schedule
model = uqseg.load_model(sys.argv[1])
patch = torch.randn(2, *model.plans.patch)
if sys.argv[2] == "stock":
    stock = build_network(model.folder.plans["configurations"]["3d_fullres"], channels=2, heads=2).eval()
    del model
    work = torch.inference_mode()(lambda: stock(patch[None]))
else:
    Schedule.of(model, 1)
    work = lambda: run_passes(model.networks[0], patch, [()])
times = []
for _ in range(2):
    began = time.perf_counter(); work(); times.append(time.perf_counter() - began)
print(min(times))
"""


def run(scratch):
    folder = full_size_model(scratch / "model")
    stock, ours = (in_process(SETUP, folder, which) for which in ("stock", "ours"))
    for name, cost in (("stock torch", stock), ("uqseg", ours)):
        say(
            f"one pass of 112 x 160 x 128, {name}",
            f"{float(cost.printed):.2f} s; the process's peak {cost.peak_gb:.2f} GB",
        )
    ratio = float(stock.printed) / float(ours.printed)
    say("ratio", f"{ratio:.2f} times as fast, in {ours.peak_gb / stock.peak_gb:.2f} of the memory")
