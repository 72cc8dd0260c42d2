"""Damaged messages, in either direction, end in an error or an answer, and never in a hang or a dead worker."""

import json
import types

import numpy as np

import uqseg
from mutations import mangled, mutated
from uqseg.worker.client import Job, Worker
from uqseg.worker.exchange import EVENTS, encode


def damaged(line, seed):
    return mangled(line.encode(), seed) if seed % 2 else json.dumps(mutated(json.loads(line), seed)).encode()


def test_a_damaged_answer_is_read_or_reported(tmp_path):
    volume, outcomes = uqseg.Volume(np.ones((2, 2, 2)), uqseg.Grid.axial((2, 2, 2), (1, 1, 1))), set()
    (tmp_path / "log").touch()
    worker, ended = types.SimpleNamespace(log=tmp_path / "log"), types.SimpleNamespace(poll=lambda: 0)
    for seed in range(600):
        (folder := tmp_path / str(seed)).mkdir()
        line = encode({"event": "done", "answer": {"volume": volume}}, folder)
        (folder / EVENTS).write_bytes(damaged(line, seed) + b"\n")
        try:
            outcomes.add(Job(folder, worker, ended).poll())
        except uqseg.UQSegError:
            outcomes.add("reported")
        assert not folder.exists()
    assert outcomes == {True, "reported"}


def test_the_worker_outlives_damaged_requests(model, scan, monkeypatch):
    worker, failures = Worker(), 0
    worker.submit("check_model", model=str(model), answers={}).wait()
    process = worker.process
    for seed in range(40):

        def encode_badly(value, folder, seed=seed):
            return damaged(encode(value, folder), seed).decode("ascii", "ignore")

        with monkeypatch.context() as patch:
            patch.setattr("uqseg.worker.client.encode", encode_badly)
            job = worker.submit("segment", model=str(model), **scan, fast=True)
        try:
            job.wait()
        except uqseg.UQSegError:
            failures += 1
    assert failures > 20
    assert len(worker.submit("segment", model=str(model), **scan).wait()["result"]["tables"]["lesions"]["rows"]) == 3
    assert worker.process is process
    worker.close()
