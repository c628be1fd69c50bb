"""A user's function with all that a check was told of it, in a form that can be pickled."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from . import _core
from ._calls import Call, Function, compile_ahead, parameters_of
from ._configs import Configs
from ._quantize_call import AmaxCall, DelayedQuantizeCall, QuantizeCall, RmsNormCall

#: The operations whose functions return something other than the tensor `out`.
_CALLS: dict[str, type[Call]] = {
    "quantize": QuantizeCall,
    "amax": AmaxCall,
    "delayed_quantize": DelayedQuantizeCall,
    "silu_mul_quantize": QuantizeCall,
    "rms_norm_quantize": RmsNormCall,
}


def name_of(fn: Callable[..., Any]) -> str:
    name = getattr(getattr(fn, "func", fn), "__name__", "kernel")
    return re.sub("[^a-z0-9_]", "", name.lower())[:64] or "kernel"


@dataclass(frozen=True)
class Kernel:
    operation: str
    fn: Callable[..., Any]
    name: str
    device: torch.device
    domain: str | None
    held_to: str
    configs: Configs
    emulated: int  #: The architecture that the emulator stands for, or 0.
    guards_allocations: bool = True

    def open(self) -> _core.Kernel:
        """Its device must be the current one."""
        parameters = parameters_of(self.operation, self.fn, self.configs)
        standard, _ = _core.keywords(self.operation)
        function = Function(
            self.fn,
            parameters,
            standard,
            self.device,
            self.domain is not None,
            self.configs,
            self.guards_allocations,
            self.emulated,
        )
        return _core.Kernel(
            self.operation,
            self.name,
            self.domain,
            self.held_to,
            self.device.index if self.device.type == "cuda" else -1,
            self.emulated,
            set(parameters),
            functools.partial(_CALLS.get(self.operation, Call), function),
            functools.partial(compile_ahead, function),
        )
