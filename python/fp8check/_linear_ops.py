"""The operators that quantize BF16 operands on their way into a product."""

from typing import Sequence  # noqa: UP035 - PyTorch 2.5 and 2.6 infer no schema from the other.

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._gemm_ops import empty_product

BF16 = [torch.bfloat16]


def _check_layer(x: Tensor, w: Tensor, device: torch.device) -> None:
    t.require("x", x, BF16, device)
    t.require("w", w, BF16, device)
    t.require_shape("x", x, x.dim() >= 1, "[..., K]")
    t.require_shape(
        "w", w, w.dim() == 2 and w.shape[1] == x.shape[-1], f"[N, {x.shape[-1]}] to match x"
    )


def _forward(
    out: Tensor,
    x: Tensor,
    w: Tensor,
    sx: Tensor,
    sw: Tensor,
    bias: Tensor | None = None,
    amaxes: tuple[Tensor | None, Tensor | None] = (None, None),
    fused: bool = False,
) -> Tensor:
    with t.current_stream(x.device) as stream:
        _ops.linear_forward(
            t.export_operand(x),
            t.export_operand(w),
            t.export_bias(bias),
            t.export(sx),
            t.export(sw),
            t.export_rows(out),
            t.export(amaxes[0]),
            t.export(amaxes[1]),
            fused,
            stream,
            t.allocator(x.device),
        )
    return out


def _empty_mm(a: Tensor, b: Tensor, sx: Tensor, sw: Tensor, fused: bool = False) -> Tensor:
    out = empty_product(a, b, BF16, torch.bfloat16)
    t.require_scalars(a.device, sx=sx, sw=sw)
    return out


@torch.library.custom_op("fp8check::fp8_mm", mutates_args=())
def fp8_mm(a: Tensor, b: Tensor, sx: Tensor, sw: Tensor, fused: bool = False) -> Tensor:
    """BF16 a [M,K] times the transpose of BF16 b [N,K], through E4M3 with scales sx and sw.

    With `fused` it is one kernel and takes no workspace, but is several times slower on Hopper.
    """
    return _forward(_empty_mm(a, b, sx, sw), a, b, sx, sw, fused=fused)


def _empty_forward(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    sx: Tensor,
    sw: Tensor,
    sx_inv: Tensor | None,
    sw_inv: Tensor | None,
    amax_x: Tensor,
    amax_w: Tensor,
) -> Tensor:
    _check_layer(x, w, x.device)
    if bias is not None and bias.numel() != 0:
        t.require("bias", bias, BF16, x.device)
        t.require_shape("bias", bias, bias.shape == w.shape[:1], f"[{w.shape[0]}] or empty")
    t.require_scalars(x.device, sx=sx, sw=sw, amax_x=amax_x, amax_w=amax_w)
    return x.new_empty((*x.shape[:-1], w.shape[0]))


@torch.library.custom_op("fp8check::fp8_linear_forward_scaled", mutates_args=("amax_x", "amax_w"))
def fp8_linear_forward_scaled(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    sx: Tensor,
    sw: Tensor,
    sx_inv: Tensor | None,
    sw_inv: Tensor | None,
    amax_x: Tensor,
    amax_w: Tensor,
) -> Tensor:
    """x [..., K] times the transpose of w [N,K], through E4M3, plus a bias unless it is empty.

    Overwrites amax_x and amax_w. The inverses go unused.
    """
    out = _empty_forward(x, w, bias, sx, sw, sx_inv, sw_inv, amax_x, amax_w)
    return _forward(out, x, w, sx, sw, bias, (amax_x, amax_w))


def _empty_backward(
    g: Tensor,
    x: Tensor,
    w: Tensor,
    masks: Sequence[bool],
    sg: Tensor,
    sw: Tensor,
    sx: Tensor,
    sg_inv: Tensor | None,
    sw_inv: Tensor | None,
    sx_inv: Tensor | None,
    amax_g: Tensor,
    e5m2: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    t.require("g", g, BF16, g.device)
    _check_layer(x, w, g.device)
    out_shape = (*x.shape[:-1], w.shape[0])
    flat_shape = (x.shape[:-1].numel(), w.shape[0])
    t.require_shape("g", g, g.shape in (out_shape, flat_shape), f"{list(out_shape)}")
    if len(masks) != 3:
        raise ValueError(f"masks has {len(masks)} values but must have three")
    t.require_scalars(g.device, sg=sg, sw=sw, sx=sx, amax_g=amax_g)
    return (
        g.new_empty(x.shape if masks[0] else 0),
        g.new_empty(w.shape if masks[1] else 0),
        g.new_empty(w.shape[0] if masks[2] else 0),
    )


def _backward(
    operands: Sequence[Tensor],
    scales: Sequence[Tensor],
    gradients: Sequence[Tensor | None],
    amax_g: Tensor | None = None,
    e5m2: bool = False,
) -> None:
    """The operands and their scales come in the order g, x, w."""
    device = operands[0].device
    with t.current_stream(device) as stream:
        _ops.linear_backward(
            *map(t.export_operand, operands),
            *map(t.export, scales),
            e5m2,
            *(
                None if each is None or each.numel() == 0 else t.export_rows(each)
                for each in gradients
            ),
            t.export(amax_g),
            stream,
            t.allocator(device),
        )


@torch.library.custom_op("fp8check::fp8_linear_backward_scaled", mutates_args=("amax_g",))
def fp8_linear_backward_scaled(
    g: Tensor,
    x: Tensor,
    w: Tensor,
    masks: Sequence[bool],
    sg: Tensor,
    sw: Tensor,
    sx: Tensor,
    sg_inv: Tensor | None,
    sw_inv: Tensor | None,
    sx_inv: Tensor | None,
    amax_g: Tensor,
    e5m2: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """(grad_input, grad_weight, grad_bias), each empty where its mask is false.

    g is quantized to E4M3, or to E5M2 on request. Overwrites amax_g. The inverses go unused.
    """
    gradients = _empty_backward(g, x, w, masks, sg, sw, sx, sg_inv, sw_inv, sx_inv, amax_g)
    _backward((g, x, w), (sg, sx, sw), gradients, amax_g, e5m2)
    return gradients


def _empty_bias_gradient(g: Tensor, dtype: torch.dtype) -> Tensor:
    return g.new_empty(g.shape[-1], dtype=dtype)


@torch.library.custom_op("fp8check::_bias_gradient", mutates_args=())
def bias_gradient(g: Tensor, dtype: torch.dtype) -> Tensor:
    """The backward pass of a layer with no inputs, whose scales are never read."""
    sums = _empty_bias_gradient(g, dtype)
    x, w = g.new_empty((g.shape[0], 0)), g.new_empty((g.shape[1], 0))
    _backward((g, x, w), [g.new_empty((), dtype=torch.float32)] * 3, (None, None, sums))
    return sums


fp8_mm.register_fake(_empty_mm)
fp8_linear_forward_scaled.register_fake(_empty_forward)
fp8_linear_backward_scaled.register_fake(_empty_backward)
bias_gradient.register_fake(_empty_bias_gradient)
