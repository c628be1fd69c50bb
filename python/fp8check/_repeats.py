"""Repeats an eager `scaled_mm` without the dispatcher and the checks, which outlast a launch."""

from typing import Any

import torch
from torch import _C, Tensor
from torch._library.custom_ops import CustomOpDef

from . import _ops

Tensors = tuple[Tensor | None, ...]

_MOST_KEPT = 4096
_PLAIN = (Tensor, torch.nn.Parameter)
#: By all that the checks look at: each call's arguments, and its output's shape and type.
_known: dict[Any, tuple[_ops.Product, torch.Size, torch.dtype]] = {}


def _key(tensors: Tensors, options: Any) -> Any:
    return options, *[
        None if x is None else (x.shape, x.stride(), x.dtype, x.device, x.is_neg()) for x in tensors
    ]


def _addresses(tensors: Tensors, out: Tensor) -> list[int]:
    return [0 if x is None else x.data_ptr() for x in (*tensors, out)]


def remember(tensors: Tensors, options: Any, out: Tensor, product: _ops.Product) -> None:
    """Unless an argument had to be copied."""
    if out.numel() > 0 and product.addresses() == _addresses(tensors, out):
        if len(_known) >= _MOST_KEPT:
            _known.clear()
        _known[_key(tensors, options)] = product, out.shape, out.dtype


def _is_unobserved(tensors: Tensors) -> bool:
    """Whether the dispatcher would do nothing but call the kernel."""
    for x in tensors:
        if x is not None and (type(x) not in _PLAIN or (x.requires_grad and _C.is_grad_enabled())):
            return False
    return not (
        _C._is_torch_function_mode_enabled()
        or _C._len_torch_dispatch_stack()
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
        or _C._autograd._profiler_enabled()
    )


def _repeat(tensors: Tensors, options: Any) -> Tensor | None:
    known = _known.get(_key(tensors, options))
    a = tensors[0]
    if known is None or a is None or (device := a.get_device()) != _C._cuda_getDevice():
        return None
    product, shape, dtype = known
    out = a.new_empty(shape, dtype=dtype)
    stream = _C._cuda_getCurrentRawStream(device)
    return out if product.repeat(_addresses(tensors, out), stream) else None


class RepeatingProduct(CustomOpDef):
    def __call__(
        self,
        a: Tensor,
        b: Tensor,
        scale_a: Tensor | None,
        scale_b: Tensor | None,
        bias: Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        out_scale: Tensor | None = None,
        fast: bool = False,
        batch_invariant: bool = False,
        scaling: str | None = None,
        swizzled: bool = False,
    ) -> Any:
        tensors = a, b, scale_a, scale_b, bias, out_scale
        if not torch.compiler.is_compiling() and _known and _is_unobserved(tensors):
            out = _repeat(tensors, (out_dtype, fast, batch_invariant, scaling, swizzled))
            if out is not None:
                return out
        return self._opoverload(
            a,
            b,
            scale_a,
            scale_b,
            bias,
            out_dtype,
            out_scale,
            fast,
            batch_invariant,
            scaling,
            swizzled,
        )
