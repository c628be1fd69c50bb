"""The check of each operation, and its assertion."""

import functools
import unittest
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec

from ._core import NoGpu, UnusableGpu
from ._run_check import Function, Report, run_check

if TYPE_CHECKING:
    import torch

Arguments = ParamSpec("Arguments")


def check_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(a, b, scale_a, scale_b, bias, out_dtype)`, which returns a @ b.T, scaled, + bias.

    It is called by keyword with torch tensors. `b` is [N,K] and `bias` may be None. Scales are
    scalars; [M,1] and [N,1]; or [M, ceil(K/128)] and [ceil(N/128), ceil(K/128)]. If `fn` has a
    parameter `out`, that is a guarded tensor to write into.

    device: by default a GPU, if there is one. "emulator" or "emulator:sm_89" runs Triton with none.
    fuzz: mutate cases toward new branches for this many seconds, on the emulator.
    cases: this many random ones, in place of the default plan. A check stops at its first failure.
    seed: of the cases; by default 0. It, `device` and `strict` have defaults in pytest's options.
    shapes: further sizes to check, each (n, k) or (m, n, k).
    max_work: of the largest case, in multiplications. Without it, production sizes run too.
    domain: what `fn` takes, such as "k%16 scaling=tensor,row". By default it is found.
    arithmetic: the one to hold it to, such as "wgmma/promote128". By default it is found.
    name: the kernel's in case lines and records. By default it is the function's.
    configs: dicts of further keywords, each of which is checked, as are an autotuner's.
    accept_bounded: pass a kernel that fits no known arithmetic but keeps to the proven bound.
    allow_refused: pass though over 5% of the cases inside its domain are refused.
    strict: take a case that has a warning as wrong.
    replay: a case line, or a file of them, to run in place of generated cases.
    isolate: run `fn` in other processes, to survive a crash or a hang of over `timeout` seconds.
    sanitize: then run a sample under compute-sanitizer: True, or tools such as "memcheck".
    suppressions: a file of its findings that are known to be false.
    json, save: where to write a run record, and a folder for the result file of a failure.
    """
    return run_check("gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_batched_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """As check_gemm with no bias, for `a` [B,M,K], `b` [B,N,K] and scales [B,...] of rank 3."""
    return run_check("batched_gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_grouped_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """As check_gemm with no bias, for `b` [G,N,K] and `scale_b` [G,...] of G groups.

    A function that names `offsets` gets `a` [M,K] and the row at which each group ends. One that
    names `counts` gets `a` [G,M,K] and the rows of each item that count. Both are int32 tensors.
    """
    return run_check("grouped_gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_routed_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """As check_grouped_gemm, for tokens `a` [M,K] and their experts `topk_ids` [M,top_k].

    It returns [M,top_k,N]. A parameter `topk_weights` gets a factor for each such row, or None.
    """
    return run_check("routed_gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    convention: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x, scale, out_dtype)`, which returns x as FP8.

    Where `scale` is None, or `fn` has no such parameter, it returns (values, scales) with scales of
    its own. A parameter `scaling` is told which: "tensor", "row", "1x128" or "128x128".
    A parameter `transposed` gets a tensor to write a transposed copy of the values into.

    convention: the one to hold it to, such as "pytorch". By default it is found.
    The other arguments are those of check_gemm.
    """
    return run_check("quantize", fn, device, cases, seed, domain, convention, **options)


def check_delayed_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    convention: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x, active, out_dtype)`, which takes a new quantizer through the steps `x` [S,R,C].

    It returns (values, scales), with the scale that each step used. Where `active` [S] is 0, the
    step is idle. Parameters `history` and `margin` get ints; without them those must be 16 and 0.
    """
    return run_check("delayed_quantize", fn, device, cases, seed, domain, convention, **options)


def check_dequantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x, scale, out_dtype)`, which multiplies x by its scales. See check_quantize."""
    return run_check("dequantize", fn, device, cases, seed, domain, None, **options)


def check_amax(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    convention: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x)`, which returns the largest magnitude in x. See check_quantize."""
    return run_check("amax", fn, device, cases, seed, domain, convention, **options)


def check_silu_mul_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(gate, up, out_dtype)`, which returns silu(gate) * up as (values, scales).

    A parameter `scaling` is told which scales: "row" or "1x128". There is no single right answer,
    so a kernel that passes is "bounded". The other arguments are those of check_gemm.
    """
    return run_check("silu_mul_quantize", fn, device, cases, seed, domain, None, **options)


def check_rms_norm_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int | None = None,
    *,
    domain: str | None = None,
    **options: Any,
) -> Report:
    """As check_silu_mul_quantize, for `fn(x, weight, out_dtype)` and x's RMSNorm times weight.

    A parameter `eps` gets 1e-6 or 1e-5. Without one, it must be 1e-6.
    """
    return run_check("rms_norm_quantize", fn, device, cases, seed, domain, None, **options)


def _as_assertion(check: Callable[Arguments, Report]) -> Callable[Arguments, Report]:
    @functools.wraps(check)
    def assertion(*arguments: Arguments.args, **options: Arguments.kwargs) -> Report:
        __tracebackhide__ = True
        try:
            report = check(*arguments, **options)
        except UnusableGpu:
            raise
        except NoGpu as reason:
            raise unittest.SkipTest(f"no GPU: {reason}") from None
        if not report.passed:
            raise AssertionError(f"the verdict is {report.verdict}\n{report}")
        return report

    assertion.__name__ = assertion.__qualname__ = check.__name__.replace("check_", "assert_")
    assertion.__doc__ = f"{check.__name__} as an assertion. Without its GPU, the test is skipped."
    return assertion


assert_gemm = _as_assertion(check_gemm)
assert_batched_gemm = _as_assertion(check_batched_gemm)
assert_grouped_gemm = _as_assertion(check_grouped_gemm)
assert_routed_gemm = _as_assertion(check_routed_gemm)
assert_quantize = _as_assertion(check_quantize)
assert_delayed_quantize = _as_assertion(check_delayed_quantize)
assert_dequantize = _as_assertion(check_dequantize)
assert_amax = _as_assertion(check_amax)
assert_silu_mul_quantize = _as_assertion(check_silu_mul_quantize)
assert_rms_norm_quantize = _as_assertion(check_rms_norm_quantize)
