"""FP8 GPU kernels, checked with a tolerance of zero.

`check_gemm`, `check_quantize` and their kin test your kernels. `fp8check.ops` has ours, and
`fp8check.reference` gives the right bits. All but the last need PyTorch.
"""

import importlib
from types import ModuleType

from . import _core
from ._checks import (
    assert_amax,
    assert_batched_gemm,
    assert_delayed_quantize,
    assert_dequantize,
    assert_gemm,
    assert_grouped_gemm,
    assert_quantize,
    assert_rms_norm_quantize,
    assert_routed_gemm,
    assert_silu_mul_quantize,
    check_amax,
    check_batched_gemm,
    check_delayed_quantize,
    check_dequantize,
    check_gemm,
    check_grouped_gemm,
    check_quantize,
    check_rms_norm_quantize,
    check_routed_gemm,
    check_silu_mul_quantize,
)
from ._core import NoGpu, Unsupported
from ._emulation import KernelFault, emulate
from ._program import get_include
from ._run_check import Report

__version__: str = _core.version
__all__ = [
    "KernelFault",
    "NoGpu",
    "Report",
    "Unsupported",
    "assert_amax",
    "assert_batched_gemm",
    "assert_delayed_quantize",
    "assert_dequantize",
    "assert_gemm",
    "assert_grouped_gemm",
    "assert_quantize",
    "assert_rms_norm_quantize",
    "assert_routed_gemm",
    "assert_silu_mul_quantize",
    "check_amax",
    "check_batched_gemm",
    "check_delayed_quantize",
    "check_dequantize",
    "check_gemm",
    "check_grouped_gemm",
    "check_quantize",
    "check_rms_norm_quantize",
    "check_routed_gemm",
    "check_silu_mul_quantize",
    "emulate",
    "get_include",
]


def __getattr__(name: str) -> ModuleType:
    # On first use, since importing PyTorch takes seconds.
    if name in ("ops", "reference"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
