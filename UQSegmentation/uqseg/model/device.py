"""Choose where the network runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from uqseg.errors import InputError
from uqseg.options import check_device

if TYPE_CHECKING:
    from uqseg.model.model import Model


@dataclass(frozen=True)
class DeviceChoice:
    device: torch.device
    reason: str
    fell_back: bool = False


def choose_device(wish: str = "auto") -> DeviceChoice:
    """A GPU counts only once a real convolution has run on it: torch lists cards that its build cannot drive."""
    check_device(wish)
    if wish == "cpu":
        return DeviceChoice(torch.device("cpu"), "The CPU was asked for.")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    problem = "this build of PyTorch has no CUDA support" if torch.version.cuda is None else "no GPU was found"
    for name in present if wish == "auto" else [wish]:
        if present[name.partition(":")[0]]:
            try:
                _try_kernels(torch.device(name))
            except (RuntimeError, AssertionError) as error:
                problem = f"the GPU failed a trial with this build of PyTorch ({str(error).splitlines()[0]})"
            else:
                title = "Apple's GPU" if name == "mps" else torch.cuda.get_device_name(name)
                return DeviceChoice(torch.device(name), f"{title} was found and works.")
        elif wish == "mps":
            problem = "this is not a Mac with a supported GPU"
    if wish != "auto":
        raise InputError(f"The device {wish} cannot be used, because {problem}; choose auto or cpu.")
    return DeviceChoice(torch.device("cpu"), f"The CPU is used because {problem}.")


def on_device[Answer](model: Model, choice: DeviceChoice, work: Callable[[], Answer]) -> tuple[Answer, DeviceChoice]:
    """Do `work` with the model on the chosen device, and again on the CPU if the GPU's memory runs out."""
    try:
        model.move_to(choice.device)
        return work(), choice
    except RuntimeError as error:
        if choice.device.type == "cpu" or not _is_out_of_memory(error):
            raise
    # Outside the handler, whose traceback would keep the GPU's tensors alive.
    model.move_to(torch.device("cpu"))
    torch.cuda.empty_cache()
    return work(), DeviceChoice(model.device, "The GPU ran out of memory, so the CPU was used.", fell_back=True)


def _is_out_of_memory(error: RuntimeError) -> bool:
    """cuDNN, cuBLAS and MPS raise a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "ALLOC_FAILED")
    )


def _try_kernels(device: torch.device) -> None:
    ones = torch.ones(1, 1, 2, 2, 2, device=device)
    if torch.conv3d(torch.conv_transpose3d(ones, ones, stride=2), ones).sum().item() != 8 * 27:
        raise RuntimeError("it computed a wrong result")
