"""A Triton GEMM under fp8check, and then its broken twin, which reads its neighbour's scale."""

import functools

import torch
import triton
import triton.language as tl
from torch import Tensor

import fp8check


# Triton would otherwise compile anew for each alignment of each size and pointer.
@triton.jit(  # type: ignore[untyped-decorator]
    do_not_specialize=["m", "n", "k", "a_ld", "b_ld", "out_ld"],
    do_not_specialize_on_alignment=["a", "b", "scale_a", "scale_b", "out"],
)
def kernel(  # type: ignore[no-untyped-def]
    a, b, scale_a, scale_b, out, m, n, k, a_ld, b_ld, out_ld, BROKEN: tl.constexpr
) -> None:
    # In 32 bits, a row times its stride would overflow in a tensor of over 2^31 elements.
    rows = tl.program_id(0).to(tl.int64) * 64 + tl.arange(0, 64)
    cols = tl.program_id(1).to(tl.int64) * 64 + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, k, 128):
        ks = first + tl.arange(0, 128)
        x = tl.load(a + rows[:, None] * a_ld + ks, (rows < m)[:, None] & (ks < k), 0.0)
        y = tl.load(b + cols[:, None] * b_ld + ks, (cols < n)[:, None] & (ks < k), 0.0)
        total = tl.dot(x, y.T, total, max_num_imprecise_acc=128)
    scale_rows = rows // 2 * 2 if BROKEN else rows
    total *= tl.load(scale_a + scale_rows, rows < m)[:, None]
    total *= tl.load(scale_b + cols, cols < n)
    tl.store(out + rows[:, None] * out_ld + cols, total, (rows < m)[:, None] & (cols < n))


def gemm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, out: Tensor, broken: bool = False
) -> None:
    """It has a parameter `out`, so it is handed a guarded output."""
    (m, k), n = a.shape, len(b)
    if (scale_a.shape, scale_b.shape) != ((m, 1), (n, 1)) or a.stride(1) * b.stride(1) > 1:
        raise NotImplementedError("it takes row scales, and K contiguous")
    if m and n:
        strides = a.stride(0), b.stride(0), out.stride(0)
        grid = triton.cdiv(m, 64), triton.cdiv(n, 64)
        kernel[grid](a, b, scale_a, scale_b, out, m, n, k, *strides, broken)


DOMAIN = "scaling=row [ab].layout=row launch=plain,repeat,stream,graph"

if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "emulator"
    print(fp8check.assert_gemm(gemm, device, domain=DOMAIN))
    print(fp8check.check_gemm(functools.partial(gemm, broken=True), device, domain=DOMAIN))
