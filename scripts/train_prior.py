"""Train the slice loop's prior on two cores, and save it in the package.

    python scripts/train_prior.py --sarcomas FOLDER --nodules FOLDER --backdrops CT [CT...]

Each FOLDER holds `images/CASE_0000.nii.gz` and `labels/CASE.nii.gz`; the sarcomas have HU and then SUV. The backdrops
are unlabelled CTs. It computes in bfloat16, so it needs a processor that has that.
"""

from __future__ import annotations

import argparse
import collections
import itertools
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

PROCESSES, EPISODES, VOXELS_A_STEP = 2, 64, 170_000
RATE, WARM_UP_STEPS, LONGEST_SLOPE = 1.2e-3, 60, 10.0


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
            values.mul_(0 if name.endswith("bias") else 0.3 if "layers.1" in name or "head" in name else 1.7)
        network.head.bias.fill_(-0.7)
    for layer in network.modules():
        # oneDNN's bfloat16 gradient of the weights is garbage when it has to pad a map that is two voxels deep.
        if isinstance(layer, torch.nn.Conv3d) and layer.padding[0] and layer.in_channels > 32:
            layer.padding = (0, 1, 1)
            layer.register_forward_pre_hook(lambda _, given: functional.pad(given[0], (0, 0, 0, 0, 1, 1)))
    return network


def as_matrix(values: torch.Tensor) -> torch.Tensor:
    """Muon takes matrices, which a kernel is when its taps and inputs are put in one row."""
    return values.movedim(1, -1).reshape(len(values), -1) if values.ndim == 5 else values


def train(rank: int, arguments: argparse.Namespace, meeting: str) -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    distributed.init_process_group("gloo", Path(meeting, "store").as_uri(), rank=rank, world_size=PROCESSES)
    backdrops = list(map(read_backdrop, arguments.backdrops))
    cases = Cases(read_cases(arguments.sarcomas), read_cases(arguments.nodules), backdrops)
    rng = np.random.default_rng(rank)
    master, network = fresh_network(), fresh_network().bfloat16()
    weights = [as_matrix(values.detach()) for values in master.parameters()]
    kernels, others = (
        [matrix for matrix, values in zip(weights, master.parameters(), strict=True) if (values.ndim == 5) == side]
        for side in (True, False)
    )
    optimisers = [
        torch.optim.Muon(kernels, weight_decay=0.15, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
    ]
    episodes = [Episode(cases, rng) for _ in range(EPISODES)]
    losses, began = collections.defaultdict(list), time.monotonic()
    for step in itertools.count(1):
        network.load_state_dict(master.state_dict())
        total, voxels = torch.zeros(sum(weight.numel() for weight in weights)), 0
        while voxels < VOXELS_A_STEP:
            episode = episodes[number := int(rng.integers(EPISODES))]
            loss, probability = loss_of(network, episode, rng)
            slopes = torch.autograd.grad(loss, list(network.parameters()))
            slope = torch.cat([as_matrix(part).flatten() for part in slopes]).float()
            total.add_(slope, alpha=1 / max(1.0, float(slope @ slope) ** 0.5 / LONGEST_SLOPE))
            losses[episode.kind].append(loss.item())
            voxels += probability.size
            episode.answer(probability)
            if not episode.prompts_left:
                episodes[number] = Episode(cases, rng)
        left = torch.tensor(1 - (time.monotonic() - began) / (60 * arguments.minutes))
        distributed.all_reduce(total)
        distributed.broadcast(left, 0)
        for weight, slope in zip(weights, total.split([weight.numel() for weight in weights]), strict=True):
            weight.grad = slope.view_as(weight)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * max(0, float(left)) * min(1, step / WARM_UP_STEPS)
            optimiser.step()
        if rank == 0 and (step % 200 == 0 or left <= 0):
            means = {kind: round(float(np.mean(values)), 3) for kind, values in sorted(losses.items())}
            print(f"step {step}, {time.monotonic() - began:.0f} s: {means}", flush=True)
            losses.clear()
            torch.save({name: values.half() for name, values in master.state_dict().items()}, arguments.out)
        if left <= 0:
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sarcomas", type=Path, required=True)
    parser.add_argument("--nodules", type=Path, required=True)
    parser.add_argument("--backdrops", type=Path, nargs="+", required=True)
    parser.add_argument("--minutes", type=float, default=56)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(train, (parser.parse_args(), folder), PROCESSES)
