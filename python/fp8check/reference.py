"""The right bits, on torch tensors and on NumPy arrays of ml_dtypes.

All is computed on the CPU. A result is of the same library as the first argument, on its device.
"""

import math
from dataclasses import dataclass
from typing import Any

from . import _arrays as arrays
from . import _core
from ._arrays import FP8, WIDE, Array
from ._shapes import GRANULARITIES, PAIRS, depth_of, kinds_of, scales_shape

__all__ = ["Judgement", "amax", "gemm", "quantize", "verify"]


def _scalar(name: str, value: Any) -> Array:
    array = arrays.carried(name, value, ("float32",))
    if array.size != 1:
        raise ValueError(f"{name} has shape {list(array.shape)} but must be one element")
    return array.reshape(()).copy()


def _problem(
    a: Any, b: Any, scale_a: Any, scale_b: Any, bias: Any, out_scale: Any
) -> tuple[_core.Problem, tuple[int, int]]:
    a, b = arrays.carried("a", a, FP8), arrays.carried("b", b, FP8)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise ValueError(f"a is {list(a.shape)} and b is {list(b.shape)}, not [M, K] and [N, K]")
    (m, k), n = a.shape, b.shape[0]
    scales = [
        arrays.carried(name, 1 if scale is None else scale, ("float32",))
        for name, scale in (("scale_a", scale_a), ("scale_b", scale_b))
    ]
    kinds = kinds_of(m, n, k, scales[0].shape, scales[1].shape)
    in_blocks = depth_of(kinds) != 0
    if in_blocks and kinds != PAIRS["block"]:
        raise ValueError(f"scale_a and scale_b are {kinds}, but blocks must be {PAIRS['block']}")
    if bias is not None:
        bias = arrays.carried("bias", bias, WIDE + FP8)
        if bias.shape != (n,):
            raise ValueError(f"bias has shape {list(bias.shape)} but must be [{n}]")
    factor = 1.0 if out_scale is None else float(_scalar("out_scale", out_scale))
    scales = [scale if in_blocks else scale.reshape(-1) for scale in scales]
    return _core.Problem(a, b, *scales, in_blocks, bias, factor), (m, n)


def gemm(
    a: Any,
    b: Any,
    scale_a: Any = None,
    scale_b: Any = None,
    bias: Any = None,
    out_dtype: Any = "float32",
    *,
    out_scale: Any = None,
    arithmetic: str = "wgmma/promote128",
) -> Any:
    """FP8 a [M,K] times the transpose of FP8 b [N,K], scaled, plus bias, under an arithmetic."""
    out_format = arrays.format_of("out_dtype", out_dtype, WIDE + FP8)
    problem, shape = _problem(a, b, scale_a, scale_b, bias, out_scale)
    out = arrays.empty(shape, out_format)
    problem.compute(out, arithmetic)
    return arrays.like(a, out, out_format)


@dataclass(frozen=True)
class Judgement:
    verdict: str  #: "exact", "wrong" or "bounded".
    arithmetic: str  #: The simplest that fits, or the closest. Empty if none comes close.
    detail: str
    diagnosis: str

    def __bool__(self) -> bool:
        return self.verdict == "exact"


def verify(
    out: Any,
    a: Any,
    b: Any,
    scale_a: Any = None,
    scale_b: Any = None,
    bias: Any = None,
    *,
    out_scale: Any = None,
    arithmetic: str | None = None,
) -> Judgement:
    """Judges one result of a GEMM, as `fp8check verify` does a file."""
    problem, shape = _problem(a, b, scale_a, scale_b, bias, out_scale)
    out = arrays.carried("out", out, WIDE + FP8)
    if out.shape != shape or out.size == 0:
        raise ValueError(
            f"out has shape {list(out.shape)} but must be {list(shape)}, and not empty"
        )
    return Judgement(*problem.judge(out, arithmetic or ""))


def _as_matrix(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1] if x.ndim else 1)


def quantize(
    x: Any,
    scale: Any = None,
    dtype: Any = "float8_e4m3fn",
    scaling: str = "tensor",
    *,
    convention: str = "fp8check",
) -> tuple[Any, Any]:
    """(values, scale), as fp8check.ops.quantize gives them, under any convention."""
    fp8 = arrays.format_of("dtype", dtype, FP8)
    source = arrays.carried("x", x, WIDE)
    values = arrays.empty(source.shape, fp8)
    shape = scales_shape(source.shape, scaling, scale is not None)
    scales = arrays.empty(shape, "float32") if scale is None else _scalar("scale", scale)
    granularity = GRANULARITIES.index(scaling) if scale is None else -1
    _core.reference_quantize(
        _as_matrix(source), values.reshape(-1), scales.reshape(-1), granularity, convention
    )
    return arrays.like(x, values, fp8), arrays.like(x, scales, "float32")


def amax(x: Any, *, convention: str = "fp8check") -> Any:
    """The largest magnitude in x, as an F32 scalar."""
    found = _core.reference_amax(_as_matrix(arrays.carried("x", x, WIDE)), convention)
    return arrays.like(x, _scalar("amax", found), "float32")
