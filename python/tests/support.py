import os
import sys
from pathlib import Path

import torch

import fp8check

E4M3, E5M2, BF16 = torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16
EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAM = Path(fp8check.__file__).parent / "bin/fp8check"


def as_installed():
    """An environment that finds the build's program and pytest plug-in, as with a wheel."""
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), str(PROGRAM.parent), os.environ["PATH"]]
    )
    return os.environ | {"PATH": path, "PYTEST_PLUGINS": "fp8check._pytest_plugin"}


def bits(tensor):
    return (
        tensor.detach()
        .cpu()
        .flatten()
        .clone(memory_format=torch.contiguous_format)
        .view(torch.uint8)
    )


def assert_same_bits(actual, expected):
    if not isinstance(actual, torch.Tensor):
        for pair in zip(actual, expected, strict=True):
            assert_same_bits(*pair)
        return
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert torch.equal(bits(actual), bits(expected))


def normal(*shape, device="cpu", dtype=BF16):
    return torch.randn(shape).to(device=device, dtype=dtype)


def whole(*shape, device="cpu", dtype=BF16):
    """Small integers, whose sums are exact in any arithmetic."""
    return torch.randint(-2, 3, shape).to(device=device, dtype=dtype)


def scalar(value, device="cpu"):
    return torch.tensor([value], dtype=torch.float32, device=device)
