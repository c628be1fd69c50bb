"""Many products in one call: a batch, or the experts of a mixture."""

from typing import Any

import torch
from torch import Tensor

from . import _ops
from . import _tensors as t
from ._gemm_ops import multiply, read_scales
from ._scales import Scales
from ._shapes import COVERS

# As kernels::Grouping.
_BATCHED, _OFFSETS, _MASKED = range(3)


def _check(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    offsets: Tensor | None = None,
    counts: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    fast: bool = False,
    scaling: str | None = None,
    swizzled: bool = False,
    expected_rows: int = 0,
) -> tuple[Tensor, tuple[Scales, Scales]]:
    t.require("a", a, t.FP8, a.device)
    t.require("b", b, t.FP8, a.device)
    t.require_dtype("out_dtype", out_dtype or torch.bfloat16, t.WIDE)
    if offsets is not None and counts is not None:
        raise ValueError("offsets and counts are both given, and only one may be")
    t.require_shape("b", b, b.dim() == 3, "[G, N, K]")
    groups, n, k = b.shape
    if offsets is not None:
        t.require_shape("a", a, a.dim() == 2 and a.shape[1] == k, f"[M, {k}], for b and offsets")
    else:
        fits = a.dim() == 3 and (a.shape[0], a.shape[2]) == (groups, k)
        t.require_shape("a", a, fits, f"[{groups}, M, {k}], for b")
    for name, rows in (("offsets", offsets), ("counts", counts)):
        if rows is not None:
            t.require(name, rows, [torch.int32], a.device)
            t.require_shape(name, rows, rows.shape == (groups,), f"[{groups}]")
    if expected_rows < 0:
        raise ValueError(f"expected_rows is {expected_rows} but must not be negative")
    scales = read_scales(a, b, scale_a, scale_b, fast, scaling, swizzled)
    if offsets is not None and COVERS[scales[0].kind][0] > 1:
        raise ValueError("scale_a has blocks of several rows, which would span groups")
    return a.new_empty((*a.shape[:-1], n), dtype=out_dtype or torch.bfloat16), scales


def _stacked(x: Tensor) -> Tensor:
    """Copied unless the kernels can read its items where they lie."""
    if x.dim() == 2:
        return x
    item = x[0] if t.in_rows(x[0]) else x[0].t()
    span = (item.shape[0] - 1) * item.stride(0) + item.shape[1]
    return x if min(item.shape) > 1 and t.in_rows(item) and x.stride(0) >= span else x.contiguous()


def _part(scales: Scales, group: int, first: int, end: int) -> Scales:
    """For these rows of one group. Only rows from 0 on may share blocks."""
    scales = scales.plain()
    tensor, side = scales.tensor, COVERS[scales.kind][0]
    if tensor is not None and tensor.dim() == 3:
        tensor = tensor[group]
    if tensor is not None and side != 0:
        tensor = tensor[first : -(-end // side)]
    return scales._replace(tensor=tensor, rows=end - first)


def _on_the_cpu(
    out: Tensor, a: Tensor, b: Tensor, scales: tuple[Scales, Scales], ends: list[int], fast: bool
) -> None:
    first = 0
    for group, given in enumerate(ends):
        end = min(max(given, first), a.shape[-2])
        rows = (slice(first, end),) if a.dim() == 2 else (group, slice(end))
        own = _part(scales[0], group, first, end), _part(scales[1], group, 0, b.shape[1])
        multiply(out[rows], a[rows], b[group], own, fast=fast, batch_invariant=True)
        first = end if a.dim() == 2 else 0


@torch.library.custom_op("fp8check::scaled_grouped_mm", mutates_args=())
def scaled_grouped_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
    offsets: Tensor | None = None,
    counts: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    fast: bool = False,
    scaling: str | None = None,
    swizzled: bool = False,
    expected_rows: int = 0,
) -> Tensor:
    """As scaled_mm for each matrix of b [G,N,K], whose scales are [G,...].

    With int32 `offsets` [G], a is [M,K], and group g ends at row offsets[g]. Otherwise a is
    [G,M,K], of which `counts` [G] may say how many rows matter. Rows in no group are not written.
    `expected_rows` is a usual count, which changes only the speed.
    """
    out, scales = _check(
        a, b, scale_a, scale_b, offsets, counts, out_dtype, fast, scaling, swizzled, expected_rows
    )
    rows = counts if offsets is None else offsets
    if out.numel() == 0 or len(b) == 0:
        return out
    if not a.is_cuda:
        ends = [a.shape[1]] * len(b) if rows is None else rows.tolist()
        _on_the_cpu(out, a, b, scales, ends, fast)
        return out
    stacks = _stacked(a), _stacked(b), out
    first_a, first_b, first_out = (x if x.dim() == 2 else x[0] for x in stacks)
    with t.current_stream(a.device) as stream:
        _ops.grouped_gemm(
            t.export_operand(first_a),
            t.export_operand(first_b),
            *(each.export() for each in scales),
            t.export(first_out),
            _BATCHED if rows is None else _MASKED if offsets is None else _OFFSETS,
            len(b),
            None if rows is None else t.export(rows.contiguous()),
            [x.stride(0) if x.dim() == 3 else 0 for x in stacks],
            expected_rows,
            fast,
            stream,
            t.allocator(a.device),
        )
    return out


@scaled_grouped_mm.register_fake
def _empty_result(*arguments: Any, **options: Any) -> Tensor:
    return _check(*arguments, **options)[0]
