"""The quantize and amax operators."""

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._shapes import GRANULARITIES, scales_shape

# As kernels::ScaleMode.
_GIVEN, _DELAYED = 0, 1
_CURRENT = {name: mode for mode, name in enumerate(GRANULARITIES, 2)}


def empty_values(name: str, x: Tensor, dtype: torch.dtype | None, margin: int = 0) -> Tensor:
    t.require(name, x, t.WIDE, x.device)
    t.require_dtype("dtype", dtype or t.E4M3, t.FP8)
    require_margin(margin)
    return x.new_empty(x.shape, dtype=dtype or t.E4M3)


def require_margin(margin: int) -> None:
    if abs(margin) > _ops.max_margin:
        raise ValueError(f"margin is {margin} but must be within {_ops.max_margin} of zero")


def _launch(
    x: Tensor, values: Tensor, transposed: Tensor | None, mode: int, scale: Tensor, margin: int
) -> None:
    with t.current_stream(x.device) as stream:
        _ops.quantize(
            t.export_rows(x),
            t.export_rows(values),
            t.export(transposed),
            mode,
            t.export(scale.view(-1)),
            margin,
            stream,
        )


def _empty_quantize(
    x: Tensor,
    scale: Tensor | None = None,
    dtype: torch.dtype | None = None,
    scaling: str = "tensor",
    margin: int = 0,
) -> tuple[Tensor, Tensor]:
    values = empty_values("x", x, dtype, margin)
    shape = scales_shape(x.shape, scaling, scale is not None)
    if scale is not None:
        t.require_scalars(x.device, scale=scale)
    return values, x.new_empty(shape, dtype=torch.float32)


@torch.library.custom_op("fp8check::quantize", mutates_args=())
def quantize(
    x: Tensor,
    scale: Tensor | None = None,
    dtype: torch.dtype | None = None,
    scaling: str = "tensor",
    margin: int = 0,
) -> tuple[Tensor, Tensor]:
    """(values, scale), with x close to values * scale. E4M3 by default.

    Unless it is given, a scale is drawn from the amax of the "tensor", of each "row", or of each
    block of "1x128" or "128x128", with `margin` powers of two to spare.
    """
    values, scales = _empty_quantize(x, scale, dtype, scaling, margin)
    if scale is not None:
        scales.copy_(scale.reshape(()))
    _launch(x, values, None, _CURRENT[scaling] if scale is None else _GIVEN, scales, margin)
    return values, scales


def _empty_delayed(
    x: Tensor, state: Tensor, dtype: torch.dtype, margin: int, transpose: bool
) -> tuple[Tensor, Tensor, Tensor]:
    values = empty_values("x", x, dtype, margin)
    t.require("state", state, [torch.int32], x.device)
    transposed = values.new_empty((x.shape[1], x.shape[0]) if transpose else 0)
    return values, transposed, x.new_empty((), dtype=torch.float32)


@torch.library.custom_op("fp8check::_quantize_delayed", mutates_args=("state",))
def quantize_delayed(
    x: Tensor, state: Tensor, dtype: torch.dtype, margin: int, transpose: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """One step of delayed scaling on a matrix: (values, their transpose if asked for, scale).

    `state` holds the words of a DelayedState and then its history. Zeros are a fresh start.
    """
    values, transposed, scale = _empty_delayed(x, state, dtype, margin, transpose)
    words = state.view(torch.float32)
    _launch(x, values, transposed if transpose else None, _DELAYED, words, margin)
    return values, transposed, scale.copy_(words[_ops.used_scale_word])


def _empty_amax(x: Tensor) -> Tensor:
    t.require("x", x, t.WIDE, x.device)
    return x.new_empty((), dtype=torch.float32)


@torch.library.custom_op("fp8check::amax", mutates_args=())
def amax(x: Tensor) -> Tensor:
    """The largest magnitude in x. NaN is skipped, and an empty tensor gives 0."""
    out = _empty_amax(x)
    with t.current_stream(x.device) as stream:
        _ops.amax(t.export_rows(x), t.export(out), stream)
    return out


quantize.register_fake(_empty_quantize)
quantize_delayed.register_fake(_empty_delayed)
amax.register_fake(_empty_amax)
