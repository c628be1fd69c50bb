"""The operators on operands that are FP8 already."""

from typing import Any

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._shapes import Scaling, scaling_of


def empty_product(a: Tensor, b: Tensor, dtypes: list[torch.dtype], out: torch.dtype) -> Tensor:
    """Checks `a` and `b`, and allocates their product."""
    t.require("a", a, dtypes, a.device)
    t.require("b", b, dtypes, a.device)
    t.require_shape("a", a, a.dim() == 2, "[M, K]")
    t.require_shape("b", b, b.dim() == 2 and b.shape[1] == a.shape[1], f"[N, {a.shape[1]}]")
    return a.new_empty((a.shape[0], b.shape[0]), dtype=out)


def _export_scales(scales: Tensor | None, scaling: Scaling, rows: int) -> Any:
    if scales is None or scaling == Scaling.TENSOR:
        return t.export(scales)
    if scaling == Scaling.ROW:
        return t.export(scales.reshape(-1).expand(rows).contiguous())
    return t.export(scales if scales.t().is_contiguous() else scales.contiguous())


def _gemm(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor | None = None,
    bias: Tensor | None = None,
    out_scale: Tensor | None = None,
    fast: bool = False,
    batch_invariant: bool = False,
) -> Tensor:
    (m, k), n = a.shape, b.shape[0]
    scaling = scaling_of(m, n, k, scale_a.shape, () if scale_b is None else scale_b.shape)
    with t.current_stream(a.device) as stream:
        _ops.gemm(
            t.export_operand(a),
            t.export_operand(b),
            _export_scales(scale_a, scaling, m),
            _export_scales(scale_b, scaling, n),
            int(scaling),
            t.export_bias(bias),
            t.export(out),
            t.export(out_scale),
            fast,
            batch_invariant,
            stream,
            t.allocator(a.device),
        )
    return out


def _empty_scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    out_scale: Tensor | None = None,
    fast: bool = False,
    batch_invariant: bool = False,
) -> Tensor:
    out_dtype = out_dtype or torch.bfloat16
    t.require_dtype("out_dtype", out_dtype, t.WIDE + t.FP8)
    out = empty_product(a, b, list(t.FP8), out_dtype)
    t.require("scale_a", scale_a, [torch.float32], a.device)
    t.require("scale_b", scale_b, [torch.float32], a.device)
    scaling = scaling_of(a.shape[0], b.shape[0], a.shape[1], scale_a.shape, scale_b.shape)
    if fast and scaling == Scaling.BLOCK:
        raise ValueError("fast must be False with block scales, which apply at each promotion")
    if bias is not None:
        t.require("bias", bias, t.WIDE, a.device)
        t.require_shape("bias", bias, bias.shape == b.shape[:1], f"[{b.shape[0]}]")
    if out_scale is not None:
        t.require_scalars(a.device, out_scale=out_scale)
        if out_dtype not in t.FP8:
            raise ValueError(f"out_scale applies to an FP8 output only, not to {out_dtype}")
    return out


@torch.library.custom_op("fp8check::scaled_mm", mutates_args=())
def scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    out_scale: Tensor | None = None,
    fast: bool = False,
    batch_invariant: bool = False,
) -> Tensor:
    """FP8 a [M,K] times the transpose of FP8 b [N,K], scaled, plus bias. BF16 by default.

    The scales are scalars; [M,1] and [N,1]; or [M, ceil(K/128)] and [ceil(N/128), ceil(K/128)].
    """
    out = _empty_scaled_mm(a, b, scale_a, scale_b, bias, out_dtype, out_scale, fast)
    return _gemm(out, a, b, scale_a, scale_b, bias, out_scale, fast, batch_invariant)


def _empty_prequant(a: Tensor, b: Tensor, scale: Tensor, out_scale: Tensor | None = None) -> Tensor:
    out = empty_product(a, b, [t.E4M3], torch.bfloat16 if out_scale is None else t.E4M3)
    t.require_scalars(a.device, scale=scale)
    if out_scale is not None:
        t.require_scalars(a.device, out_scale=out_scale)
    return out


@torch.library.custom_op("fp8check::fp8_mm_prequant", mutates_args=())
def fp8_mm_prequant(a: Tensor, b: Tensor, scale: Tensor) -> Tensor:
    """E4M3 a [M,K] times the transpose of E4M3 b [N,K], times one scale, as BF16."""
    return _gemm(_empty_prequant(a, b, scale), a, b, scale)


@torch.library.custom_op("fp8check::fp8_mm_prequant_fp8", mutates_args=())
def fp8_mm_prequant_fp8(a: Tensor, b: Tensor, scale: Tensor, out_scale: Tensor) -> Tensor:
    """As fp8_mm_prequant, then times out_scale, as E4M3."""
    return _gemm(_empty_prequant(a, b, scale, out_scale), a, b, scale, out_scale=out_scale)


scaled_mm.register_fake(_empty_scaled_mm)
fp8_mm_prequant.register_fake(_empty_prequant)
fp8_mm_prequant_fp8.register_fake(_empty_prequant)
