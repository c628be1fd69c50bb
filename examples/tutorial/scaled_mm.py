"""A Triton FP8 GEMM with a scale for each row. It has a bug, which docs/tutorial.md finds."""

import torch
import triton
import triton.language as tl
from torch import Tensor


# Triton would otherwise compile anew for each alignment of each size and pointer.
@triton.jit(  # type: ignore[untyped-decorator]
    do_not_specialize=["m", "n", "k"],
    do_not_specialize_on_alignment=["a", "b", "scale_a", "scale_b"],
)
def kernel(a, b, scale_a, scale_b, out, m, n, k, TILE: tl.constexpr) -> None:  # type: ignore[no-untyped-def]
    # In 64 bits, since an output may have more than 2^31 elements.
    rows = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    cols = tl.program_id(1).to(tl.int64) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, TILE):
        ks = first + tl.arange(0, TILE)
        x = tl.load(a + rows[:, None] * k + ks, (rows < m)[:, None] & (ks < k), 0.0)
        y = tl.load(b + cols[:, None] * k + ks, (cols < n)[:, None] & (ks < k), 0.0)
        total = tl.dot(x, y.T, total)
    total *= tl.load(scale_a + rows, rows < m)[:, None]
    total *= tl.load(scale_b + cols, cols < n)
    tl.store(out + rows[:, None] * n + cols, total, (rows < m)[:, None] & (cols < n))


def scaled_mm(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor) -> Tensor:
    (m, k), n = a.shape, len(b)
    out = torch.empty(m, n, dtype=torch.float32, device=a.device)
    inputs = (x.contiguous() for x in (a, b, scale_a, scale_b))
    grid = triton.cdiv(m, 64), n // 64
    kernel[grid](*inputs, out, m, n, k, 64)
    return out
