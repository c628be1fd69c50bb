"""The quantizers that are fused with an activation or a norm."""

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._quantize_ops import empty_values
from ._shapes import scales_shape


def _empty_result(
    name: str, x: Tensor, dtype: torch.dtype | None, scaling: str
) -> tuple[Tensor, Tensor]:
    values = empty_values(name, x, dtype)
    t.require_shape(name, x, x.dim() >= 1, "[..., cols]")
    t.require_choice("scaling", scaling, ("row", "1x128"))
    return values, x.new_empty(scales_shape(x.shape, scaling, False), dtype=torch.float32)


def _empty_silu_mul(
    gate: Tensor, up: Tensor, dtype: torch.dtype | None = None, scaling: str = "row"
) -> tuple[Tensor, Tensor]:
    result = _empty_result("gate", gate, dtype, scaling)
    t.require("up", up, [gate.dtype], gate.device)
    t.require_shape("up", up, up.shape == gate.shape, f"{list(gate.shape)}")
    return result


@torch.library.custom_op("fp8check::silu_mul_quantize", mutates_args=())
def silu_mul_quantize(
    gate: Tensor, up: Tensor, dtype: torch.dtype | None = None, scaling: str = "row"
) -> tuple[Tensor, Tensor]:
    """(values, scales) of silu(gate) * up, with a scale for each "row" or "1x128" block."""
    values, scales = _empty_silu_mul(gate, up, dtype, scaling)
    with t.current_stream(gate.device) as stream:
        _ops.silu_mul_quantize(
            *map(t.export_rows, (gate, up, values, scales)), scaling != "row", stream
        )
    return values, scales


def _empty_rms_norm(
    x: Tensor,
    weight: Tensor,
    eps: float = 1e-6,
    dtype: torch.dtype | None = None,
    scaling: str = "row",
) -> tuple[Tensor, Tensor]:
    result = _empty_result("x", x, dtype, scaling)
    t.require("weight", weight, [x.dtype], x.device)
    t.require_shape("weight", weight, weight.shape == x.shape[-1:], f"[{x.shape[-1]}]")
    if not eps >= 0:
        raise ValueError(f"eps is {eps} but must be zero or more")
    return result


@torch.library.custom_op("fp8check::rms_norm_quantize", mutates_args=())
def rms_norm_quantize(
    x: Tensor,
    weight: Tensor,
    eps: float = 1e-6,
    dtype: torch.dtype | None = None,
    scaling: str = "row",
) -> tuple[Tensor, Tensor]:
    """As silu_mul_quantize, for x / sqrt(mean(x**2) + eps) * weight along the last dimension."""
    values, scales = _empty_rms_norm(x, weight, eps, dtype, scaling)
    with t.current_stream(x.device) as stream:
        _ops.rms_norm_quantize(
            t.export_rows(x),
            t.export(weight.contiguous()),
            eps,
            t.export_rows(values),
            t.export_rows(scales),
            scaling != "row",
            stream,
        )
    return values, scales


silu_mul_quantize.register_fake(_empty_silu_mul)
rms_norm_quantize.register_fake(_empty_rms_norm)
