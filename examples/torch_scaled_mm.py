"""torch._scaled_mm under fp8check: tensor, row and block scales, in both modes of accumulation."""

import torch
from torch import Tensor

import fp8check


def gemm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    out_dtype: torch.dtype,
    scaling: str,
    fast: bool = False,
) -> Tensor:
    ragged_blocks = scaling == "block" and len(scale_b) > 1 and scale_b.shape[1] % 4 != 0
    odd_bias = bias is not None and (bias.stride(0) != 1 or bias.data_ptr() % 16 != 0)
    if ragged_blocks or odd_bias or (bias is not None and a.shape[1] == 0):
        raise NotImplementedError("PyTorch 2.11 mishandles this; see docs/findings.md")
    if scaling == "block":  # It wants M contiguous in one, and K in the other.
        scale_a = scale_a.new_empty(scale_a.shape[::-1]).t().copy_(scale_a)
        scale_b = scale_b.contiguous()
    try:
        return torch._scaled_mm(a, b.t(), scale_a, scale_b.t(), bias, None, out_dtype, fast)
    except (RuntimeError, ValueError) as error:
        raise NotImplementedError(error) from error


DOMAIN = """
    m>=1 n>=16 k>=16 [nk]%16 [ab].layout=row [ab].ld%16 *.offset%16 bias.stride=1
    (a.type=e4m3 | b.type=e4m3) launch=plain,repeat,stream,graph
    ( scaling=tensor accumulation=promoted,fast bias=none
    | scaling=tensor accumulation=promoted,fast bias=bf16 out.type=bf16
    | scaling=row accumulation=promoted,fast bias=none,bf16 out.type=bf16
    | scaling=block bias=none m%4 k>=256 k%512
    | scaling=block bias=none m%4 k>=256 n<=128 )
"""

if __name__ == "__main__":
    print(fp8check.assert_gemm(gemm, "cuda", domain=DOMAIN))
