"""A user's function with all that a check was told of it, in a form that can be pickled."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from . import _core
from ._calls import Call, Function, parameters_of
from ._quantize_call import AmaxCall, QuantizeCall

#: The operations whose functions return something other than the tensor `out`.
_CALLS: dict[str, type[Call]] = {"quantize": QuantizeCall, "amax": AmaxCall}


@dataclass(frozen=True)
class Kernel:
    operation: str
    fn: Callable[..., Any]
    device: torch.device
    domain: str | None
    held_to: str
    isolated: bool

    def open(self) -> _core.Kernel:
        """Its device must be the current one."""
        parameters = parameters_of(self.operation, self.fn)
        standard, _ = _core.keywords(self.operation)
        function = Function(self.fn, parameters, standard, self.device, self.domain is not None)
        name = getattr(getattr(self.fn, "func", self.fn), "__name__", "kernel")
        return _core.Kernel(
            self.operation,
            re.sub("[^a-z0-9_]", "", name.lower())[:64] or "kernel",
            self.domain,
            self.held_to,
            self.device.index if self.device.type == "cuda" else -1,
            self.isolated,
            set(parameters),
            functools.partial(_CALLS.get(self.operation, Call), function),
        )
