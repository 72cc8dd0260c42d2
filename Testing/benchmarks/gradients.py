"""Local Gradients for 50 lesions in a tile, beside a whole-network backward pass for each."""

import numpy as np
import torch

import uqseg
from benchmarks.timing import say, timed
from shared_data import DATA, LIVER_MODEL
from uqseg.model.nnunet.architecture import build_network
from uqseg.model.nnunet.checkpoint import read_checkpoint
from uqseg.model.prepare import prepare
from uqseg.model.schedule import Schedule
from uqseg.pipeline.inputs import gather_scan
from uqseg.uncertainty.gradients import Seed, tile_gradients


def run(scratch):
    model, rng = uqseg.load_model(LIVER_MODEL, folds=[0]), np.random.default_rng(1)
    Schedule.of(model, 1)
    image = prepare(gather_scan(model, ct=DATA / "liver_ct/test/images/liver_011_0000.nii.gz"), model).image
    patch, everywhere = image[None, :, 20:68, 20:68, 10:58].contiguous(), np.argwhere(np.ones((48, 48, 48)))
    balls = [
        everywhere[np.linalg.norm(everywhere - rng.uniform(2, 45, 3), axis=1) < rng.uniform(1, 4.5)] for _ in range(50)
    ]
    seeds = [Seed(voxels, rng.uniform(0.5, 1, len(voxels)) / len(voxels)) for voxels in balls]
    stock = build_network(model.folder.plans["configurations"]["3d_fullres"], channels=1, heads=3).eval()
    stock.load_state_dict(read_checkpoint(model.folder.checkpoints["0"]).weights)

    def plain():
        odds = model.classes.lesion_log_odds(stock(patch)[0])
        for seed in seeds:
            stock.zero_grad()
            (odds[*seed.indices.T] @ torch.tensor(seed.weights).float()).backward(retain_graph=True)
            yield sum(p.grad.abs().sum().item() for p in stock.decoder.stages[-1].parameters())

    def ours():
        return [
            g.abs().sum().item()
            for g in tile_gradients(model.networks[0], model.classes, model.networks[0].as_input(patch), seeds, None)
        ]

    ours()
    (slow, expected), (fast, found) = timed(lambda: list(plain())), timed(ours)
    say("plain autograd", f"{slow:.2f} s")
    apart = np.abs(np.divide(found, expected) - 1).max()
    say("uqseg", f"{fast:.2f} s; {slow / fast:.0f} times as fast; largest difference {apart:.2%}")
