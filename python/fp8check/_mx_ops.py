"""The MXFP8 quantizer, and dequantize."""

from typing import Any

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._quantize_ops import empty_values
from ._scales import LAYOUTS, Scales, arrange, empty_e8m0, first_bytes
from ._shapes import COVERS, grid, kind_of


def _empty_mx(
    x: Tensor, dtype: torch.dtype | None = None, rule: str = "floor", layout: str = "row"
) -> tuple[Tensor, Tensor]:
    values = empty_values("x", x, dtype)
    t.require_shape("x", x, x.dim() == 2, "[rows, cols]")
    t.require_choice("rule", rule, ("floor", "ceil"))
    t.require_choice("layout", layout, ("row", "packed", "swizzled"))
    return values, empty_e8m0(x, grid("1x32", *x.shape), layout)


@torch.library.custom_op("fp8check::quantize_mx", mutates_args=())
def quantize_mx(
    x: Tensor, dtype: torch.dtype | None = None, rule: str = "floor", layout: str = "row"
) -> tuple[Tensor, Tensor]:
    """(values, scales) of a matrix, with an E8M0 scale for each 32 columns. E4M3 by default.

    `rule` is OCP's "floor", or "ceil". The scales are uint8 in "row" layout, "swizzled" as cuBLASLt
    takes them, or "packed" into int32 as DeepGEMM does.
    """
    values, scales = _empty_mx(x, dtype, rule, layout)
    written = first_bytes(scales) if x.is_cuda else torch.empty(grid("1x32", *x.shape))
    with t.current_stream(x.device) as stream:
        _ops.quantize_mx(
            t.export_rows(x),
            t.export(values),
            rule == "ceil",
            t.export(written),
            LAYOUTS.index(layout),
            stream,
        )
    if not x.is_cuda:
        arrange((written.view(torch.int32) >> 23).to(torch.uint8), scales, layout)
    return values, scales


def _check_dequantize(
    x: Tensor,
    scale: Tensor,
    out_dtype: torch.dtype | None = None,
    scaling: str | None = None,
    swizzled: bool = False,
) -> tuple[Tensor, Scales]:
    t.require("x", x, t.FP8, x.device)
    t.require_shape("x", x, x.dim() == 2, "[rows, cols]")
    t.require_dtype("out_dtype", out_dtype or torch.bfloat16, t.WIDE)
    if scaling is None and (swizzled or scale.dtype == torch.int32):
        raise ValueError("scale is packed or swizzled, so scaling must say its kind")
    kind = scaling or kind_of("scale", scale.shape, *x.shape)
    t.require_choice("scaling", kind, list(COVERS)[1:])
    scales = Scales.read("scale", scale, kind, x, swizzled)
    return x.new_empty(x.shape, dtype=out_dtype or torch.bfloat16), scales


@torch.library.custom_op("fp8check::dequantize", mutates_args=())
def dequantize(
    x: Tensor,
    scale: Tensor,
    out_dtype: torch.dtype | None = None,
    scaling: str | None = None,
    swizzled: bool = False,
) -> Tensor:
    """An FP8 matrix times its scales, which are as one operand's in scaled_mm. BF16 by default."""
    out, scales = _check_dequantize(x, scale, out_dtype, scaling, swizzled)
    if not x.is_cuda:
        return out.copy_(x.float() * scales.spread(1))
    with t.current_stream(x.device) as stream:
        _ops.dequantize(t.export_rows(x), scales.export(), t.export(out), stream)
    return out


@dequantize.register_fake
def _empty_dequantized(*arguments: Any, **options: Any) -> Tensor:
    return _check_dequantize(*arguments, **options)[0]


quantize_mx.register_fake(_empty_mx)
