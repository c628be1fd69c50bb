"""Chooses a check's device, and tells a GPU that is absent from one that cannot be used."""

import contextlib
from collections.abc import Iterator

import torch

from . import _core


def emulated_architecture(device: torch.device | str | None) -> int:
    """Of "emulator" or "emulator:sm_89". Zero for any other device."""
    kind, _, name = str(device).partition(":")
    return _core.parse_architecture(name or "sm_90") if kind == "emulator" else 0


def resolve(device: torch.device | str | None) -> torch.device:
    """Where the tensors are to be."""
    if emulated_architecture(device):
        return torch.device("cpu")
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cpu":
        return torch.device("cpu")
    if chosen.type != "cuda":
        raise ValueError(f"device is {chosen} but must be a CPU or a CUDA device, or the emulator")
    index = chosen.index or 0
    if not torch.cuda.is_available() or index >= torch.cuda.device_count():
        raise _core.NoGpu(f"PyTorch finds no {chosen}")
    return torch.device("cuda", torch.cuda.current_device() if chosen.index is None else index)


def _remedy(device: torch.device) -> str:
    reinstall = "FP8CHECK_CUDA=ON pip install --force-reinstall --no-cache-dir --no-deps SOURCE"
    if torch.cuda.get_device_capability(device) < (8, 9):
        return 'Use a GPU of sm_89 or later, or pass device="cpu".'
    if _core.cuda_major == 0:
        return f"Put nvcc 12.6 or later on the PATH, and build fp8check again: {reinstall}"
    theirs = int((torch.version.cuda or "0").partition(".")[0])
    if _core.cuda_major > theirs:
        return (
            f"fp8check was built for CUDA {_core.cuda_major} and PyTorch for {theirs}. Update the "
            f"driver, or put the nvcc of CUDA {theirs} on the PATH and build again: {reinstall}"
        )
    return 'Install what is missing, or pass device="cpu".'


@contextlib.contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Makes it the current one. PyTorch sees it, so whatever is amiss must not end in a skip."""
    if device.type != "cuda":
        yield
        return
    try:
        with torch.cuda.device(device):
            yield
    except _core.NoGpu as reason:
        raise _core.UnusableGpu(
            f"PyTorch sees {device}, but fp8check cannot use it: {reason}. {_remedy(device)}"
        ) from None
