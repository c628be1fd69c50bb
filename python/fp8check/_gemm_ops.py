"""The operators on operands that are FP8 already."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from . import _ops, _repeats
from . import _tensors as t
from ._scales import Scales
from ._shapes import depth_of, kinds_of


def _check_operands(
    a: Tensor, b: Tensor, dtypes: Collection[torch.dtype], device: torch.device
) -> None:
    t.require("a", a, dtypes, device)
    t.require("b", b, dtypes, device)
    t.require_shape("a", a, a.dim() == 2, "[M, K]")
    t.require_shape("b", b, b.dim() == 2 and b.shape[1] == a.shape[1], f"[N, {a.shape[1]}]")


def empty_product(a: Tensor, b: Tensor, dtypes: list[torch.dtype], out: torch.dtype) -> Tensor:
    """Checks `a` and `b`, and allocates their product."""
    _check_operands(a, b, dtypes, a.device)
    return a.new_empty((a.shape[0], b.shape[0]), dtype=out)


def read_scales(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    fast: bool = False,
    scaling: str | None = None,
    swizzled: bool = False,
) -> tuple[Scales, Scales]:
    """Checks the scales of two operands, each of which may have several items."""
    shapes = []
    for name, scale, operand in (("scale_a", scale_a, a), ("scale_b", scale_b, b)):
        is_arranged = scale is not None and (swizzled or scale.dtype == torch.int32)
        if is_arranged and scaling is None:
            raise ValueError(f"{name} is packed or swizzled, so scaling must say its kind")
        shapes.append(None if scale is None else scale.shape[operand.dim() - 2 :])
    kinds = kinds_of(a.shape[-2], b.shape[-2], a.shape[-1], shapes[0], shapes[1], scaling)
    if fast and depth_of(kinds):
        raise ValueError("fast must be False with block scales, which apply at each promotion")
    return (
        Scales.read("scale_a", scale_a, kinds[0], a, swizzled),
        Scales.read("scale_b", scale_b, kinds[1], b, swizzled),
    )


def multiply(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    scales: tuple[Scales, Scales],
    bias: Tensor | None = None,
    out_scale: Tensor | None = None,
    fast: bool = False,
    batch_invariant: bool = False,
    accumulate: bool = False,
) -> _ops.Product:
    """Into a dense `out`."""
    depth = depth_of([each.kind for each in scales])
    with t.current_stream(a.device) as stream:
        return _ops.gemm(
            t.export_operand(a),
            t.export_operand(b),
            *(each.export() for each in scales),
            [None if a.is_cuda else t.export(each.spread(depth)) for each in scales],
            t.export_bias(bias),
            t.export(out),
            t.export(out_scale),
            fast,
            batch_invariant,
            accumulate,
            stream,
            t.allocator(a.device),
        )


def _check_scaled_mm(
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
) -> tuple[Tensor, tuple[Scales, Scales]]:
    out_dtype = out_dtype or torch.bfloat16
    t.require_dtype("out_dtype", out_dtype, t.WIDE + t.FP8)
    out = empty_product(a, b, list(t.FP8), out_dtype)
    scales = read_scales(a, b, scale_a, scale_b, fast, scaling, swizzled)
    if bias is not None:
        t.require("bias", bias, t.WIDE, a.device)
        t.require_shape("bias", bias, bias.shape == b.shape[:1], f"[{b.shape[0]}]")
    if out_scale is not None:
        t.require_scalars(a.device, out_scale=out_scale)
        if out_dtype not in t.FP8:
            raise ValueError(f"out_scale applies to an FP8 output only, not to {out_dtype}")
    return out, scales


@torch.library.custom_op("fp8check::scaled_mm", mutates_args=())
def scaled_mm(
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
) -> Tensor:
    """FP8 a [M,K] times the transpose of FP8 b [N,K], scaled, plus bias. BF16 by default.

    Each operand's scales are None, a scalar, one a row, or one for each block of 1x128, 128x128,
    1x32 or 32x32, as F32, BF16 or E8M0. Their shapes say which, unless `scaling` does, as in
    "1x32,1x32". It must for E8M0 blocks that are packed in int32 or `swizzled`.
    """
    out, scales = _check_scaled_mm(
        a, b, scale_a, scale_b, bias, out_dtype, out_scale, fast, batch_invariant, scaling, swizzled
    )
    product = multiply(out, a, b, scales, bias, out_scale, fast, batch_invariant)
    if a.is_cuda:
        options = out_dtype, fast, batch_invariant, scaling, swizzled
        _repeats.remember((a, b, scale_a, scale_b, bias, out_scale), options, out, product)
    return out


scaled_mm.__class__ = _repeats.RepeatingProduct


def _check_scaled_mm_add(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    fast: bool = False,
    scaling: str | None = None,
    swizzled: bool = False,
) -> tuple[Scales, Scales]:
    t.require("out", out, t.WIDE, out.device)
    _check_operands(a, b, t.FP8, out.device)
    shape = [a.shape[0], b.shape[0]]
    t.require_shape("out", out, list(out.shape) == shape, f"{shape}, for a and b")
    return read_scales(a, b, scale_a, scale_b, fast, scaling, swizzled)


@torch.library.custom_op("fp8check::scaled_mm_add_", mutates_args=("out",))
def scaled_mm_add_(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    fast: bool = False,
    scaling: str | None = None,
    swizzled: bool = False,
) -> None:
    """Adds the F32 result of scaled_mm to `out`, as a weight's gradient is accumulated."""
    scales = _check_scaled_mm_add(out, a, b, scale_a, scale_b, fast, scaling, swizzled)
    dense = out.contiguous()
    multiply(dense, a, b, scales, fast=fast, accumulate=True)
    if dense is not out:
        out.copy_(dense)


def _empty_prequant(a: Tensor, b: Tensor, scale: Tensor, out_scale: Tensor | None = None) -> Tensor:
    out = empty_product(a, b, [t.E4M3], torch.bfloat16 if out_scale is None else t.E4M3)
    t.require_scalars(a.device, scale=scale)
    if out_scale is not None:
        t.require_scalars(a.device, out_scale=out_scale)
    return out


@torch.library.custom_op("fp8check::fp8_mm_prequant", mutates_args=())
def fp8_mm_prequant(a: Tensor, b: Tensor, scale: Tensor) -> Tensor:
    """E4M3 a [M,K] times the transpose of E4M3 b [N,K], times one scale, as BF16."""
    out = _empty_prequant(a, b, scale)
    multiply(out, a, b, read_scales(a, b, scale, None))
    return out


@torch.library.custom_op("fp8check::fp8_mm_prequant_fp8", mutates_args=())
def fp8_mm_prequant_fp8(a: Tensor, b: Tensor, scale: Tensor, out_scale: Tensor) -> Tensor:
    """As fp8_mm_prequant, then times out_scale, as E4M3."""
    out = _empty_prequant(a, b, scale, out_scale)
    multiply(out, a, b, read_scales(a, b, scale, None), out_scale=out_scale)
    return out


@scaled_mm.register_fake
def _empty_scaled_mm(*arguments: Any, **options: Any) -> Tensor:
    return _check_scaled_mm(*arguments, **options)[0]


@scaled_mm_add_.register_fake
def _only_check(*arguments: Any, **options: Any) -> None:
    _check_scaled_mm_add(*arguments, **options)


fp8_mm_prequant.register_fake(_empty_prequant)
fp8_mm_prequant_fp8.register_fake(_empty_prequant)
