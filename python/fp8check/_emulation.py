"""Sends Triton's launches to the emulator, for a check or for a block of a user's own code."""

import contextlib
import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any

from . import _core
from ._configs import Choice, Jit


class KernelFault(RuntimeError):
    """The emulator stopped a kernel: for a race, a stray access, a deadlock or the like."""


def require_triton() -> None:
    if importlib.util.find_spec("triton") is None:
        raise _core.Unsupported("the emulator runs Triton's kernels: pip install triton")
    from triton.runtime import driver

    if not hasattr(driver, "_active"):
        raise _core.Unsupported("the emulator needs Triton 3.5 or later: pip install -U triton")


@contextlib.contextmanager
def emulating(machine: _core.Machine, is_checked: bool) -> Iterator[Any]:
    """Gives the driver. Unless `is_checked`, a launch raises its own fault."""
    from ._pretence import pretending
    from ._triton_driver import driving

    with pretending(machine, is_checked) as pretence:
        settle = (lambda: None) if is_checked else (lambda: _raise_fault(machine))
        with driving(machine, pretence, settle) as driver:
            yield driver


def _raise_fault(machine: _core.Machine) -> None:
    if fault := machine.take_fault():
        is_unsupported, message = fault
        raise _core.Unsupported(message) if is_unsupported else KernelFault(message)


@contextlib.contextmanager
def emulate(arch: str = "sm_90", *, seed: int = 0, config: int = 0) -> Iterator[None]:
    """Runs each Triton launch in the block on the emulator, on CPU tensors.

    Inside it, tensors say that they are on a GPU, and `device="cuda"` gives the CPU. A launch
    raises KernelFault at a race or a stray access, and Unsupported at what is not modelled.

    arch: the GPU that the emulator stands for, "sm_90" or "sm_89".
    seed: decides the order in which blocks and warps run.
    config: which of its configurations each autotuner takes. None is timed.
    """
    for name, value in {"seed": seed, "config": config}.items():
        if not (isinstance(value, int) and 0 <= value < 2**63):
            raise ValueError(f"{name} is {value!r} but must be a whole number from 0 to 2**63 - 1")
    machine = _core.Machine(_core.parse_architecture(arch))
    require_triton()
    with emulating(machine, is_checked=False) as driver:
        from ._triton import choosing

        seeds = itertools.count(seed)
        driver.before_launch = lambda: machine.seed_schedule(next(seeds))
        with choosing(Choice(config, [], Jit())):
            yield
