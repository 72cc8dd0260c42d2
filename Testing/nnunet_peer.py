"""nnU-Net's own predictor on the CPU: the oracle of the tests and the peer of the benchmarks."""

import contextlib
import io
import os
import warnings

import torch

for _name in ("nnUNet_raw", "nnUNet_preprocessed", "nnUNet_results"):
    os.environ.setdefault(_name, os.devnull)


def predictor(folder, folds, *, mirror=True, device="cpu"):
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        peer = nnUNetPredictor(use_mirroring=mirror, device=torch.device(device), allow_tqdm=False)
        peer.initialize_from_trained_model_folder(str(folder), folds)
    return peer


def read(peer, files):
    return peer.plans_manager.image_reader_writer_class().read_images([str(file) for file in files])


def labels(peer, files):
    return peer.predict_single_npy_array(*read(peer, files))


def save_probabilities(peer, files, folder):
    """As `case.npz`, with all that nnU-Net leaves beside it."""
    folder.mkdir()
    with contextlib.redirect_stdout(io.StringIO()):
        peer.predict_from_files_sequential([list(map(str, files))], [str(folder / "case")], save_probabilities=True)


def dice(first, second):
    both = int(first.sum()) + int(second.sum())
    return 2 * int((first & second).sum()) / both if both else 1.0
