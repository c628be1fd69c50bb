"""The check of each operation, and its assertion."""

import contextlib
import functools
import os
import unittest
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _core
from ._caller import Caller
from ._configs import Configs
from ._setting import Setting

if TYPE_CHECKING:
    import torch

Function = Callable[..., Any]
Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """What a check found. It is true if it passed, and prints as the whole story."""

    verdict: str  #: "exact", "wrong", "incomplete", "bounded", or "refused" if every case was.
    passed: bool
    arithmetic: str | None  #: Of a GEMM; of quantize and amax, the convention. None if none fits.
    failing_case: str | None  #: A case line, shrunk where that was possible.
    diagnosis: str | None
    counts: dict[str, int]  #: Of cases, by verdict.
    domain: str  #: As declared, or as found.
    text: str = field(repr=False)
    #: Each habit that passes but can hurt, with an input and its effect.
    warnings: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text

    @property
    def _exit_code(self) -> int:
        return 0 if self.passed else 3 if self.verdict == "bounded" else 1


def _resolve(device: "torch.device | str | None") -> "torch.device":
    import torch

    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cpu":
        return torch.device("cpu")
    if chosen.type != "cuda":
        raise ValueError(f"device is {chosen} but must be a CPU or a CUDA device")
    index = chosen.index or 0
    if not torch.cuda.is_available() or index >= torch.cuda.device_count():
        raise _core.NoGpu(f"PyTorch finds no {chosen}")
    return torch.device("cuda", torch.cuda.current_device() if chosen.index is None else index)


def _validated(configs: Configs | None) -> Configs:
    if configs is None:
        return []
    if not isinstance(configs, Sequence) or not all(isinstance(x, Mapping) for x in configs):
        raise TypeError(f"configs is {configs!r} but must be a list of dicts of keywords")
    if not 1 <= len(configs) <= _core.max_configs:
        raise ValueError(f"configs has {len(configs)} but must have 1 to {_core.max_configs}")
    return [dict(config) for config in configs]


def _check(
    operation: str,
    fn: Function,
    device: "torch.device | str | None",
    cases: int | None,
    seed: int,
    domain: str | None,
    held_to: str | None,
    *,
    name: str | None = None,
    configs: Configs | None = None,
    accept_bounded: bool = False,
    allow_refused: bool = False,
    strict: bool = False,
    shapes: Sequence[Sequence[int]] = (),
    max_work: float | None = None,
    replay: Path | None = None,
    isolate: bool = False,
    timeout: float = 60,
    sanitize: bool | str | Sequence[str] = False,
    suppressions: Path | None = None,
    json: Path | None = None,
    save: Path | None = None,
) -> Report:
    import torch

    from . import _sanitizer
    from ._kernel import Kernel, name_of
    from ._workers import Worker, pickled

    if cases is not None and not (isinstance(cases, int) and 1 <= cases <= 10**9):
        raise ValueError(f"cases is {cases!r} but must be a whole number from 1 to 10**9")
    if not (isinstance(seed, int) and 0 <= seed < 2**63):
        raise ValueError(f"seed is {seed!r} but must be a whole number from 0 to 2**63 - 1")
    if not isinstance(name, str | None):
        raise TypeError(f"name is {name!r} but must be a string")
    name = name_of(fn) if name is None else name
    tools = _sanitizer.tools_in(sanitize)
    place = _resolve(device or ("cuda" if tools else None))
    kernel = Kernel(operation, fn, name, place, domain, held_to or "", _validated(configs))
    caller = Caller(operation, name)
    if case_to_replay := caller.case_to_replay():
        replay, json = case_to_replay, None
    replay, json, save = (os.fspath(path or "") for path in (replay, json, save))
    options = _core.Options(
        seed, cases or 0, accept_bounded, replay, json, save, allow_refused, strict
    )
    try:
        options.shapes = [list(shape) for shape in shapes]
    except TypeError:
        raise ValueError(f"shapes is {shapes!r} but must list tuples of whole numbers") from None
    options.max_work = max_work or 0

    setting = Setting(caller.replay_command, timeout=timeout, sanitizer_tools=tools)
    setting.suppressions = os.fspath(suppressions or "")
    with contextlib.ExitStack() as stack:
        setting.error_file = stack.enter_context(caller.error_file())
        if isolate:
            setting.start_worker = functools.partial(Worker, pickled(kernel))
        if tools:
            _sanitizer.require_gpu(place)
            setting.sanitized_replay = stack.enter_context(_sanitizer.replay_command(kernel))
        if place.type == "cuda":
            stack.enter_context(torch.cuda.device(place))
        report = _report_of(kernel.open().check(options, setting), domain)
    if case_to_replay:
        caller.end(report.text, report._exit_code)
    return report


def _report_of(done: _core.KernelCheck, domain: str | None) -> Report:
    report = done.report
    failing_case = report.failing_case.partition(" kernel=")[0]
    hints = f'Pass replay="{failing_case}" to run that case alone.\n' * bool(failing_case)
    hints += "Pass isolate=True to have it shrunk in processes of its own.\n" * done.device_lost
    story, _, last_line = report.text.rstrip("\n").rpartition("\n")
    return Report(
        report.verdict,
        report.passed,
        report.arithmetic or None,
        failing_case or None,
        report.diagnosis or None,
        {name: getattr(report, name) for name in ("exact", "wrong", "bounded", "refused")},
        domain or done.found_domain,
        f"{story}\n{hints}{last_line}\n",
        report.warnings,
    )


def check_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(a, b, scale_a, scale_b, bias, out_dtype)`, which returns a @ b.T, scaled, + bias.

    It is called by keyword with torch tensors. `b` is [N,K] and `bias` may be None. Scales are
    scalars; [M,1] and [N,1]; or [M, ceil(K/128)] and [ceil(N/128), ceil(K/128)]. If `fn` has a
    parameter `out`, that is a guarded tensor to write into.

    device: by default a GPU, if there is one.
    cases: this many random ones, in place of the default plan. A check stops at its first failure.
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
    return _check("gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_batched_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """As check_gemm with no bias, for `a` [B,M,K], `b` [B,N,K] and scales [B,...] of rank 3."""
    return _check("batched_gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_grouped_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """As check_gemm with no bias, for `b` [G,N,K] and `scale_b` [G,...] of G groups.

    A function that names `offsets` gets `a` [M,K] and the row at which each group ends. One that
    names `counts` gets `a` [G,M,K] and the rows of each item that count. Both are int32 tensors.
    """
    return _check("grouped_gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_routed_gemm(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> Report:
    """As check_grouped_gemm, for tokens `a` [M,K] and their experts `topk_ids` [M,top_k].

    It returns [M,top_k,N]. A parameter `topk_weights` gets a factor for each of those rows, or None.
    """
    return _check("routed_gemm", fn, device, cases, seed, domain, arithmetic, **options)


def check_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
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
    return _check("quantize", fn, device, cases, seed, domain, convention, **options)


def check_delayed_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    convention: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x, active, out_dtype)`, which takes a new quantizer through the steps `x` [S,R,C].

    It returns (values, scales), with the scale that each step used. Where `active` [S] is 0, the
    step is idle. Parameters `history` and `margin` get ints; without them those must be 16 and 0.
    """
    return _check("delayed_quantize", fn, device, cases, seed, domain, convention, **options)


def check_dequantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x, scale, out_dtype)`, which returns FP8 x times its scales. See check_quantize."""
    return _check("dequantize", fn, device, cases, seed, domain, None, **options)


def check_amax(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    convention: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(x)`, which returns the largest magnitude in x. See check_quantize."""
    return _check("amax", fn, device, cases, seed, domain, convention, **options)


def check_silu_mul_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    **options: Any,
) -> Report:
    """Checks `fn(gate, up, out_dtype)`, which returns silu(gate) * up as (values, scales).

    A parameter `scaling` is told which scales: "row" or "1x128". There is no single right answer,
    so a kernel that passes is "bounded". The other arguments are those of check_gemm.
    """
    return _check("silu_mul_quantize", fn, device, cases, seed, domain, None, **options)


def check_rms_norm_quantize(
    fn: Function,
    device: "torch.device | str | None" = None,
    cases: int | None = None,
    seed: int = 0,
    *,
    domain: str | None = None,
    **options: Any,
) -> Report:
    """As check_silu_mul_quantize, for `fn(x, weight, out_dtype)` and x's RMSNorm times weight.

    A parameter `eps` gets 1e-6 or 1e-5. Without one, it must be 1e-6.
    """
    return _check("rms_norm_quantize", fn, device, cases, seed, domain, None, **options)


def _assert(check: Callable[..., Report], *arguments: Any, **options: Any) -> Report:
    __tracebackhide__ = True
    try:
        report = check(*arguments, **options)
    except _core.NoGpu as reason:
        raise unittest.SkipTest(f"no GPU: {reason}") from None
    if not report.passed:
        raise AssertionError(f"the verdict is {report.verdict}\n{report}")
    return report


def assert_gemm(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_gemm as an assertion. Without the GPU that it asks for, the test is skipped."""
    __tracebackhide__ = True
    return _assert(check_gemm, fn, *arguments, **options)


def assert_batched_gemm(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_batched_gemm as an assertion."""
    __tracebackhide__ = True
    return _assert(check_batched_gemm, fn, *arguments, **options)


def assert_quantize(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_quantize as an assertion."""
    __tracebackhide__ = True
    return _assert(check_quantize, fn, *arguments, **options)


def assert_amax(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_amax as an assertion."""
    __tracebackhide__ = True
    return _assert(check_amax, fn, *arguments, **options)


def assert_grouped_gemm(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_grouped_gemm as an assertion."""
    __tracebackhide__ = True
    return _assert(check_grouped_gemm, fn, *arguments, **options)


def assert_silu_mul_quantize(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_silu_mul_quantize as an assertion."""
    __tracebackhide__ = True
    return _assert(check_silu_mul_quantize, fn, *arguments, **options)


def assert_rms_norm_quantize(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_rms_norm_quantize as an assertion."""
    __tracebackhide__ = True
    return _assert(check_rms_norm_quantize, fn, *arguments, **options)


def assert_routed_gemm(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_routed_gemm as an assertion."""
    __tracebackhide__ = True
    return _assert(check_routed_gemm, fn, *arguments, **options)


def assert_delayed_quantize(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_delayed_quantize as an assertion."""
    __tracebackhide__ = True
    return _assert(check_delayed_quantize, fn, *arguments, **options)


def assert_dequantize(fn: Function, *arguments: Any, **options: Any) -> Report:
    """check_dequantize as an assertion."""
    __tracebackhide__ = True
    return _assert(check_dequantize, fn, *arguments, **options)
