"""Devices, progress, cancelling, and work that is left out."""

import threading

import numpy as np
import pytest
import torch

import toys
import uqseg
from uqseg.model import device, tiles
from uqseg.model.adam import Adam
from uqseg.model.schedule import Schedule


def test_progress_rises_and_cancelling_leaves_nothing_behind(tiling_model, scan, tmp_path):
    threads, seen = (torch.get_num_threads(), threading.active_count()), []

    def progress(step, fraction):
        seen.extend([fraction] * (step == "Segmenting"))
        if seen and seen[-1] > 0.3:
            raise uqseg.CancelledError

    with pytest.raises(uqseg.CancelledError):
        uqseg.segment(tiling_model, **scan, out=tmp_path / "out", progress=progress)
    assert seen == sorted(seen)
    assert seen[-1] < 1
    assert not (tmp_path / "out").exists()
    assert (torch.get_num_threads(), threading.active_count()) == threads


@pytest.mark.parametrize(
    "schedule", [Schedule(batch=8, lanes=1), Schedule(batch=3, lanes=1), Schedule(batch=1, lanes=1)]
)
def test_batches_and_lanes_do_not_change_the_result(tiling_model, scan, monkeypatch, schedule):
    expected = uqseg.segment(tiling_model, **scan, method="tta")
    monkeypatch.setattr(Schedule, "of", lambda *_: schedule)
    result = uqseg.segment(tiling_model, **scan, method="tta")
    assert np.array_equal(result.maps["labels"].array, expected.maps["labels"].array)
    assert np.allclose(result.maps["uncertainty"].array, expected.maps["uncertainty"].array, atol=1e-4)


def test_sums_kept_on_disk_give_the_same_result(tiling_model, scan, monkeypatch):
    expected = uqseg.segment(tiling_model, **scan)
    monkeypatch.setattr(tiles, "_BLEND_BYTES", 0)
    assert uqseg.segment(tiling_model, **scan).table == expected.table


def test_empty_tiles_get_fewer_passes_and_change_no_lesion(tiling_model):
    ct, pet = toys.toy_scan(shape=(64, 48, 32))
    quick, whole = (uqseg.segment(tiling_model, ct=ct, pet=pet, compute_everything=every) for every in (False, True))
    assert quick.summary["tiles"]["empty"] > 50
    assert whole.summary["tiles"]["empty"] == 0
    assert np.array_equal(quick.lesion_ids.array, whole.lesion_ids.array)
    assert np.array_equal(*([region.outline.digest for region in each.candidates] for each in (quick, whole)))
    assert [row["tta"] for row in quick.table] == pytest.approx([row["tta"] for row in whole.table], abs=1e-4)


def test_a_gpu_that_fails_its_trial_is_not_used(segment, refused, monkeypatch):
    def too_new(_):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "_try_kernels", too_new)
    assert "no kernel image" in segment().summary["provenance"]["device"]["reason"]
    refused("no kernel image", device="cuda")


def test_the_trial_passes_on_a_device_that_works():
    assert device._try_kernels(torch.device("cpu")) is None


def test_when_gpu_memory_runs_out_the_cpu_takes_over_and_says_so(tiling_model, monkeypatch):
    loaded, moves = uqseg.load_model(tiling_model), []
    monkeypatch.setattr(loaded, "move_to", lambda where: moves.append(where.type))

    def work():
        if moves[-1] == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return "done"

    answer, choice = device.on_device(loaded, device.DeviceChoice(torch.device("cuda"), ""), work)
    assert (answer, moves, choice.fell_back) == ("done", ["cuda", "cpu"], True)
    assert "ran out of memory" in choice.reason


def test_our_adam_is_torchs():
    ours, theirs = (torch.linspace(-2, 3, 7, dtype=torch.float64).requires_grad_() for _ in range(2))
    own, oracle = Adam([ours], rate=0.1), torch.optim.Adam([theirs], lr=0.1)
    for _ in range(30):
        own.descend((ours**2 + ours.sin()).sum())
        oracle.zero_grad()
        (theirs**2 + theirs.sin()).sum().backward()
        oracle.step()
    assert torch.allclose(ours, theirs, atol=1e-12)


def test_a_region_that_only_the_middle_fold_sees_is_not_taken_for_empty(tmp_path):
    def adjust(network, fold):
        toys.pass_the_last_channel_through(network, 2)
        head = network.decoder.seg_layers[-1]
        head.weight[-1, 0], head.bias[-1] = 4, -8 if fold == 1 else -30

    model = toys.write_model(tmp_path, *toys.toy_plans(norm=None), folds=(0, 1, 2), adjust=adjust)
    ct, pet = toys.toy_scan(blobs=[((16, 16, 16), 3, 6)])
    (region,) = uqseg.segment(model, ct=ct, pet=pet).candidates
    assert region.support == pytest.approx(1 / 3, abs=0.01)
