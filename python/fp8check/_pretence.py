"""Lets code that assumes CUDA run on CPU tensors: they say that they are on a GPU."""

import contextlib
import re
import sys
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device
from torch.utils._python_dispatch import TorchDispatchMode

from . import _core
from ._torch_cuda import stand_ins

_GPU = torch.device("cuda", 0)
_ANSWERS: dict[Any, Any] = {
    Tensor.device.__get__: _GPU,
    Tensor.is_cuda.__get__: True,  # type: ignore[attr-defined]
    Tensor.is_cpu.__get__: False,  # type: ignore[attr-defined]
    Tensor.get_device: 0,
}
#: On a GPU these are cuBLAS or CUTLASS, whose bits the CPU's versions do not give.
_LIBRARY_GEMMS = re.compile("aten::_scaled_(grouped_)?mm")
_COMPILED_FOR_CUDA = re.compile(r"^CUDA: registered at \S+\.(cpp|cc|cu):", re.MULTILINE)


def _is_gpu(device: Any) -> bool:
    if isinstance(device, str | torch.device):
        return str(device).partition(":")[0] == "cuda"
    return isinstance(device, int) and not isinstance(device, bool)


def _is_called_by_triton() -> bool:
    # Triton reads each argument's address in a function that it generates.
    caller = sys._getframe(2)
    return (
        caller.f_code.co_name == "dynamic_func"
        or "triton" in caller.f_globals.get("__name__", "").split(".")[:1]
    )


class Pretence(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._addressed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def addressed_memory(self) -> list[tuple[str, int, int]]:
        """Tensors whose address was taken, which a kernel may find in a table of pointers."""
        name = "a tensor whose data_ptr() was taken"
        return [(name, each.data_ptr(), each.nbytes()) for each in self._addressed.values()]

    def resumed(self) -> contextlib.AbstractContextManager[Any]:
        """PyTorch leaves a mode while that handles a call, and so in all that the call runs."""
        is_on = self in _get_current_function_mode_stack()
        return contextlib.nullcontext() if is_on else self

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func in _ANSWERS and args[0].is_cpu:
            return _ANSWERS[func]
        if func in (Tensor.cuda, Tensor.pin_memory):
            return args[0]
        if func is Tensor.cpu:
            return args[0].clone()
        if func is Tensor.record_stream:
            return None
        if func is Tensor.data_ptr and not _is_called_by_triton():
            storage = args[0].untyped_storage()
            self._addressed[id(storage)] = storage
        if func is Tensor.to and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], "cpu", *args[2:])
        device = kwargs.get("device")
        if device is None and func in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if _is_gpu(device):
            kwargs["device"] = "cpu"
        kwargs.pop("pin_memory", None)
        return func(*args, **kwargs)


class _Operators(TorchDispatchMode):
    """Runs a custom operator's CUDA side, which is where its Triton kernels are launched."""

    supports_higher_order_operators = True

    def __init__(self, pretence: Pretence, machine: _core.Machine, is_checked: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._pretence = pretence
        self._machine = machine
        self._is_checked = is_checked

    def _give_up(self, name: str) -> Exception:
        why = f"{name} is compiled CUDA code, and not Triton. Check it on a GPU, or as a plug-in."
        if self._is_checked:
            self._machine.give_up(why)
        return _core.Unsupported(why)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload) or types:
            return func(*args, **kwargs)
        name = func.name()
        if self._is_checked and _LIBRARY_GEMMS.match(name):
            raise self._give_up(name)
        if func.namespace in ("aten", "prim", "prims", "profiler", "fp8check"):
            if not (func.is_view or "empty" in name):
                self._machine.end_earlier_kernel()  # On a GPU this one would have waited for it.
            with torch._C.DisableTorchFunction():
                return func(*args, **kwargs)
        if _COMPILED_FOR_CUDA.search(torch._C._dispatch_dump(name)):
            raise self._give_up(name)
        with self._pretence.resumed(), self:
            cuda = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
            return func.redispatch(cuda, *args, **kwargs)


@contextlib.contextmanager
def pretending(machine: _core.Machine, is_checked: bool) -> Iterator[Pretence]:
    pretence = Pretence()
    backward = BackwardCFunction.apply

    def backward_in_pretence(*args: Any) -> Any:
        with pretence.resumed():
            return backward(*args)  # type: ignore[no-untyped-call]

    with contextlib.ExitStack() as stack:
        for owner, members in stand_ins(machine):
            stack.enter_context(mock.patch.multiple(owner, create=True, **members))
        stack.enter_context(mock.patch.object(BackwardCFunction, "apply", backward_in_pretence))
        stack.enter_context(_Operators(pretence, machine, is_checked))
        yield stack.enter_context(pretence)
