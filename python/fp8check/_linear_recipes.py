"""The three products of a linear layer in FP8, under each recipe for the scales."""

from typing import Any

import torch
from torch import Tensor

from . import _tensors as t
from ._gemm_ops import scaled_mm
from ._linear_ops import bias_gradient
from ._quantize_ops import quantize, quantize_delayed
from ._used_scales import UsedScales


def _to_fp8(
    x: Tensor, state: Tensor | None, dtype: torch.dtype, margin: int, transpose: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """(values, their transpose, scale), by delayed scaling or, without a state, current."""
    if state is not None:
        values, transposed, scale = quantize_delayed(x, state, dtype, margin, transpose)
        return values, transposed, scale
    values, scale = quantize(x, None, dtype, "tensor", margin)
    return values, values.t(), scale


def _to_fp8_again(x: Tensor, scale: Tensor, transpose: bool) -> tuple[Tensor, Tensor, Tensor]:
    """What delayed scaling gave with this scale."""
    values, scale = quantize(x, scale, t.E4M3)
    return values, values.t() if transpose else values.new_empty(0), scale


def _sum_rows(g: Tensor, bias_dtype: torch.dtype | None) -> Tensor | None:
    if bias_dtype is None:
        return None
    is_bf16 = g.dtype == torch.bfloat16
    return bias_gradient(g, bias_dtype) if is_bf16 else g.sum(0).to(bias_dtype)


class DelayedRecipe(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        x_state: Tensor | None,
        w_state: Tensor | None,
        g_state: Tensor | None,
        margin: int,
        grad_dtype: torch.dtype,
        out_dtype: torch.dtype,
        needs_grad_x: bool,
        needs_grad_w: bool,
        used: UsedScales | None,
    ) -> Tensor:
        # Each gradient multiplies by the transpose of the other operand, kept here as FP8.
        if used is not None and (scales := used.if_recomputing(x)):
            x8, x8_t, sx = _to_fp8_again(x, scales[0], needs_grad_w)
            w8, w8_t, sw = _to_fp8_again(w, scales[1], needs_grad_x)
        else:
            x8, x8_t, sx = _to_fp8(x, x_state, t.E4M3, margin, needs_grad_w)
            w8, w8_t, sw = _to_fp8(w, w_state, t.E4M3, margin, needs_grad_x)
            if used is not None:
                used.add(x, sx, sw)
        ctx.save_for_backward(x8_t, w8_t, sx, sw)
        # Not saved with them: each use of a shared layer advances it, which autograd would refuse.
        ctx.g_state = g_state
        ctx.options = margin, grad_dtype, needs_grad_x, needs_grad_w
        ctx.dtypes = x.dtype, w.dtype, None if bias is None else bias.dtype
        out: Tensor = scaled_mm(x8, w8, sx, sw, bias, out_dtype)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        x8_t, w8_t, sx, sw = ctx.saved_tensors
        margin, grad_dtype, needs_grad_x, needs_grad_w = ctx.options
        x_dtype, w_dtype, bias_dtype = ctx.dtypes
        g8, g8_t, sg = _to_fp8(g, ctx.g_state, grad_dtype, margin, needs_grad_w)
        grad_x = scaled_mm(g8, w8_t, sg, sw, None, x_dtype) if needs_grad_x else None
        grad_w = scaled_mm(g8_t, x8_t, sg, sx, None, w_dtype) if needs_grad_w else None
        return grad_x, grad_w, _sum_rows(g, bias_dtype), *[None] * 9


class BlockRecipe(torch.autograd.Function):
    """DeepSeek-V3's. Blocks of 1x128 lie along the side that a product sums over, so the input and
    the gradient are each quantized twice. The weight's square blocks serve both ways."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        margin: int,
        grad_dtype: torch.dtype,
        out_dtype: torch.dtype,
        needs_grad_x: bool,
        needs_grad_w: bool,
    ) -> Tensor:
        x8, sx = quantize(x, None, t.E4M3, "1x128", margin)
        w8, sw = quantize(w, None, t.E4M3, "128x128", margin)
        by_columns = quantize(x.t(), None, t.E4M3, "1x128", margin) if needs_grad_w else ()
        ctx.save_for_backward(w8, sw, *by_columns)
        ctx.options = margin, grad_dtype, needs_grad_x, needs_grad_w
        ctx.dtypes = x.dtype, w.dtype, None if bias is None else bias.dtype
        out: Tensor = scaled_mm(x8, w8, sx, sw, bias, out_dtype, scaling="block")
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        w8, sw, *by_columns = ctx.saved_tensors
        margin, grad_dtype, needs_grad_x, needs_grad_w = ctx.options
        x_dtype, w_dtype, bias_dtype = ctx.dtypes
        grad_x = grad_w = None
        if needs_grad_x:
            g8, sg = quantize(g, None, grad_dtype, "1x128", margin)
            grad_x = scaled_mm(g8, w8.t(), sg, sw.t(), None, x_dtype, scaling="block")
        if needs_grad_w:
            g8_t, sg = quantize(g.t(), None, grad_dtype, "1x128", margin)
            x8_t, sx = by_columns
            grad_w = scaled_mm(g8_t, x8_t, sg, sx, None, w_dtype, scaling="1x128,1x128")
        return grad_x, grad_w, _sum_rows(g, bias_dtype), *[None] * 5
