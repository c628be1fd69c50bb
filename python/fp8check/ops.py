"""The FP8 kernels as PyTorch operators, also reachable as torch.ops.fp8check.NAME.

They run on the current stream of their tensors' device, and take any strides. CPU tensors are
computed by the reference, with the bits that an H100 gives. Scales dequantize: a real value is an
FP8 value times its scale.
"""

from ._gemm_ops import fp8_mm_prequant, fp8_mm_prequant_fp8, scaled_mm
from ._linear_module import Linear
from ._linear_ops import fp8_linear_backward_scaled, fp8_linear_forward_scaled, fp8_mm
from ._quantize_ops import amax, quantize

__all__ = [
    "Linear",
    "amax",
    "fp8_linear_backward_scaled",
    "fp8_linear_forward_scaled",
    "fp8_mm",
    "fp8_mm_prequant",
    "fp8_mm_prequant_fp8",
    "quantize",
    "scaled_mm",
]
