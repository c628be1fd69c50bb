"""The FP8 kernels as PyTorch operators, also reachable as torch.ops.fp8check.NAME.

They run on the current stream of their tensors' device, and take any strides. CPU tensors are
computed by the reference, with the bits that an H100 gives. Scales dequantize: a real value is an
FP8 value times its scale.
"""

from ._fused_ops import rms_norm_quantize, silu_mul_quantize
from ._gemm_ops import fp8_mm_prequant, fp8_mm_prequant_fp8, scaled_mm, scaled_mm_add_
from ._grouped_ops import scaled_grouped_mm
from ._linear_module import Linear
from ._linear_ops import fp8_linear_backward_scaled, fp8_linear_forward_scaled, fp8_mm
from ._mx_ops import dequantize, quantize_mx
from ._quantize_ops import amax, quantize

__all__ = [
    "Linear",
    "amax",
    "dequantize",
    "fp8_linear_backward_scaled",
    "fp8_linear_forward_scaled",
    "fp8_mm",
    "fp8_mm_prequant",
    "fp8_mm_prequant_fp8",
    "quantize",
    "quantize_mx",
    "rms_norm_quantize",
    "scaled_grouped_mm",
    "scaled_mm",
    "scaled_mm_add_",
    "silu_mul_quantize",
]
