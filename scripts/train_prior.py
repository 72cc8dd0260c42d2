"""Train the slice loop's prior on two cores, and save it in the package.

    python scripts/train_prior.py --sarcomas FOLDER --nodules FOLDER --backdrops CT [CT...]

Each FOLDER holds `images/CASE_0000.nii.gz` and `labels/CASE.nii.gz`; the sarcomas have HU and then SUV. The backdrops
are unlabelled CTs. It computes in bfloat16, so it needs a processor that has that.
"""

from __future__ import annotations

import argparse
import collections
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from prior_training.cases import Cases, read_backdrop, read_cases
from prior_training.episode import Episode
from torch import distributed, multiprocessing
from torch.nn import functional

from uqseg.model.cpu.memory import keep_freed_memory
from uqseg.walker.prior.network import WEIGHTS, PriorNetwork

PROCESSES, EPISODES, SAMPLES_A_STEP = 2, 48, 6
RATE, WARM_UP_STEPS, FULL_RATE_SHARE = 2e-3, 60, 0.35


def loss_of(network: PriorNetwork, episode: Episode, rng: np.random.Generator) -> tuple[torch.Tensor, np.ndarray]:
    """With the probability. The logarithm keeps the first prompt's large errors from drowning out the later ones."""
    flips = [-1 - axis for axis in range(3) if rng.random() < 0.5]
    log_odds = network(episode.features().bfloat16().flip(flips)[None])[0].flip(flips)
    truth, is_open = torch.from_numpy(episode.case.truth).clamp(0, 1), torch.from_numpy(~episode.known).float()
    surprise = functional.binary_cross_entropy_with_logits(log_odds, truth, is_open, reduction="sum")
    least = functional.binary_cross_entropy(truth, truth, is_open, reduction="sum")
    return ((surprise - least).clamp(min=0) / truth.sum() + 0.15).log(), log_odds.detach().sigmoid().numpy()


def fresh_network() -> PriorNetwork:
    torch.manual_seed(0)
    network = PriorNetwork()
    with torch.no_grad():
        for name, values in network.named_parameters():
            values *= 0 if name.endswith("bias") else 0.3 if "layers.1" in name or "head" in name else 1.7
        network.head.bias.fill_(-0.7)
    for layer in network.modules():
        # oneDNN's bfloat16 gradient of the weights is garbage when it has to pad a map that is two voxels deep.
        if isinstance(layer, torch.nn.Conv3d) and layer.padding[0] and layer.in_channels > 32:
            layer.padding = (0, 1, 1)
            layer.register_forward_pre_hook(lambda _, given: functional.pad(given[0], (0, 0, 0, 0, 1, 1)))
    return network


def train(rank: int, arguments: argparse.Namespace, meeting: str) -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    distributed.init_process_group("gloo", Path(meeting, "store").as_uri(), rank=rank, world_size=PROCESSES)
    backdrops = list(map(read_backdrop, arguments.backdrops))
    cases, rng = (
        Cases(read_cases(arguments.sarcomas), read_cases(arguments.nodules), backdrops),
        np.random.default_rng(rank),
    )
    master, network = fresh_network(), fresh_network().bfloat16()
    # Muon takes matrices, which a kernel is when its taps and inputs are put in one row.
    weights = [(p.detach().movedim(1, -1).view(len(p), -1) if p.ndim == 5 else p.detach()) for p in master.parameters()]
    is_kernel = [p.ndim == 5 for p in master.parameters()]
    kernels, others = (
        [w for w, kind in zip(weights, is_kernel, strict=True) if kind == side] for side in (True, False)
    )
    optimisers = [
        torch.optim.Muon(kernels, RATE, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, RATE, (0.9, 0.98), weight_decay=0),
    ]
    episodes = [Episode(cases, rng) for _ in range(EPISODES)]
    errors, began = collections.defaultdict(list), time.monotonic()
    for step in range(arguments.steps):
        for number in rng.choice(EPISODES, SAMPLES_A_STEP, replace=False):
            episode = episodes[number]
            loss, probability = loss_of(network, episode, rng)
            loss.backward()
            errors[episode.kind].append(loss.item())
            episode.answer(probability)
            if not episode.prompts_left:
                episodes[number] = Episode(cases, rng)
        slopes = [p.grad.movedim(1, -1) if p.ndim == 5 else p.grad for p in network.parameters() if p.grad is not None]
        flat = torch.cat([slope.flatten() for slope in slopes]).float()
        network.zero_grad()
        distributed.all_reduce(flat)
        flat /= max(1.0, float(flat.norm()) / (PROCESSES * SAMPLES_A_STEP))
        for weight, slope in zip(weights, flat.split([weight.numel() for weight in weights]), strict=True):
            weight.grad = slope.view_as(weight)
        left = min(1, (1 - step / arguments.steps) / (1 - FULL_RATE_SHARE))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min(left, (step + 1) / WARM_UP_STEPS)
            optimiser.step()
        network.load_state_dict(master.state_dict())
        if rank == 0 and ((step + 1) % 100 == 0 or step + 1 == arguments.steps):
            means = {kind: round(float(np.mean(losses)), 3) for kind, losses in sorted(errors.items())}
            print(f"step {step + 1}, {time.monotonic() - began:.0f} s: {means}", flush=True)
            errors.clear()
            torch.save({name: values.half() for name, values in master.state_dict().items()}, arguments.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sarcomas", type=Path, required=True)
    parser.add_argument("--nodules", type=Path, required=True)
    parser.add_argument("--backdrops", type=Path, nargs="+", required=True)
    parser.add_argument("--steps", type=int, default=8500)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(train, (parser.parse_args(), folder), PROCESSES)
