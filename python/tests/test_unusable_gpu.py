"""PyTorch is made to see a GPU that is not there, which fp8check then fails to open."""

import contextlib
import sys

import pytest
import torch

import fp8check
from fp8check import __main__, _core

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.fixture(autouse=True)
def seen_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))


def amax(x):
    return x.abs().max()


@pytest.mark.parametrize(
    ("capability", "built_for", "remedy"),
    [((8, 0), 12, "sm_89 or later"), ((9, 0), 0, "nvcc 12.6"), ((9, 0), 13, "nvcc of CUDA 12")],
)
def test_it_is_an_error_with_a_remedy(monkeypatch, capability, built_for, remedy):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    monkeypatch.setattr(_core, "cuda_major", built_for)
    # SkipTest is an Exception too, and must not skip this test.
    with pytest.raises(Exception, match=f"PyTorch sees cuda:0.*{remedy}") as raised:
        fp8check.assert_amax(amax)
    assert isinstance(raised.value, fp8check.NoGpu)


def test_the_command_does_not_exit_as_a_skip(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["fp8check", "amax", f"{__name__}:amax"])
    assert __main__.main() == 2
