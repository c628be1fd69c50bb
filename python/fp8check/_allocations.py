"""Poison, guards and guard pages for the tensors that a function allocates for itself."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.dlpack import from_dlpack, to_dlpack  # type: ignore[attr-defined]

from . import _core

_EMPTY = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_FILLED = {
    form.format(x) for x in ("zeros", "ones", "full") for form in ("{}", "{}_like", "new_{}")
}
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

_GUARD_BYTES = 4096
#: What PyTorch's allocators give, and a kernel may rely on.
_ALIGNMENT = {"cpu": 64, "cuda": 512}
#: In one call. Each takes whole pages, so a function that allocates in a loop gets no more.
_MAX_TENSORS = 64


def _poison(dtype: torch.dtype, kind: str) -> int:
    """The bits of one element, as a signed integer."""
    if kind == "nan" or not dtype.is_floating_point or "_x2" in str(dtype):
        return -1
    largest = torch.tensor([torch.finfo(dtype).max], dtype=torch.float64, device="cpu").to(dtype)
    return int(largest.view(_INTEGERS[dtype.itemsize]))


class _Guarded(NamedTuple):
    description: str
    start: int
    before: Tensor
    after: Tensor
    poison: int

    def damage(self) -> str:
        width = self.after.element_size()
        if len(changed := (self.after != self.poison).nonzero()):
            where = f"{int(changed[0]) * width} bytes past the end of"
        elif len(changed := (self.before != self.poison).nonzero()):
            where = f"{(len(self.before) - int(changed[-1])) * width} bytes before"
        else:
            return ""
        return f"the guard {where} {self.description} was overwritten\n"


class GuardedAllocations(TorchDispatchMode):
    """While it is entered, torch.empty and its kin give guarded tensors on `device`.

    It sees what passes PyTorch's dispatcher on this thread, from Python or from C++.
    """

    supports_higher_order_operators = True

    def __init__(self, device: torch.device, poison: str, guard_page: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device = device
        self._poison = poison
        self._guard_page = guard_page
        self._guarded: list[_Guarded] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        # Or torch.compile would step aside, and its kernels would go unchecked.
        return True

    @classmethod
    def is_infra_mode(cls) -> bool:
        # The same, for a PyTorch that does not ask the above.
        return not hasattr(TorchDispatchMode, "ignore_compile_internals")

    def damage(self) -> str:
        """A line for each tensor with a touched guard. The device must be idle."""
        guarded, self._guarded = self._guarded, []
        return "".join(each.damage() for each in guarded)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload) or types:
            return func(*args, **kwargs)
        if func.namespace != "aten":
            return self._run_custom_operator(func, args, kwargs)
        name = func.overloadpacket.__name__
        if name == "resize_" and any(each.start == args[0].data_ptr() for each in self._guarded):
            args[0].set_(args[0].clone())  # Guarded memory cannot grow.
        result = func(*args, **kwargs)
        if (name in _EMPTY or name in _FILLED) and "out" not in kwargs and self._suits(result):
            guarded = self._guard(result, name)
            return guarded if name in _EMPTY else guarded.copy_(result)
        return result

    def _run_custom_operator(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """A plain call would leave this mode, and most libraries allocate inside an operator."""
        if not any(isinstance(each, Tensor) and each.device == self._device for each in args):
            return func(*args, **kwargs)
        backend = getattr(torch._C.DispatchKey, self._device.type.upper())
        with self:
            return func.redispatch(torch._C.DispatchKeySet(backend), *args, **kwargs)

    def _suits(self, tensor: Tensor) -> bool:
        return (
            len(self._guarded) < _MAX_TENSORS
            and tensor.device == self._device
            and tensor.layout == torch.strided
            and tensor.numel() > 0
            and tensor.element_size() in _INTEGERS
            and not tensor.is_quantized
            and not (tensor.is_cpu and tensor.is_pinned())
            and not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
        )

    def _guard(self, plain: Tensor, name: str) -> Tensor:
        size, alignment = plain.untyped_storage().nbytes(), _ALIGNMENT[self._device.type]
        gpu = self._device.index if plain.is_cuda else -1
        region = _core.allocate(gpu, size + 2 * _GUARD_BYTES)
        last_start = (len(region) - size) // alignment * alignment
        start = {"none": _GUARD_BYTES, "start": 0, "end": last_start}[self._guard_page]

        width, poison = plain.element_size(), _poison(plain.dtype, self._poison)
        elements = region.view(_INTEGERS[width]).fill_(poison)
        first, end = start // width, (start + size) // width
        description = f"its torch.{name} of {list(plain.shape)} {plain.dtype}"
        # Through DLPack it gets a storage of its own, which starts at its first element.
        own = from_dlpack(to_dlpack(elements[first:end]))
        before, after = elements[:first], elements[end:]
        self._guarded.append(_Guarded(description, own.data_ptr(), before, after, poison))
        return own.view(plain.dtype).as_strided(plain.shape, plain.stride())
