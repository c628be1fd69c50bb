"""Times our operators as a server calls them: against DeepGEMM if it is installed, and on the host.

Each figure is the peer's time over ours. docs/performance.md has the method.
"""

import functools
import importlib
import importlib.util
import re
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fp8check import _core, ops

ROTATED_BYTES = 200 << 20
LEAST_CALLS = 12
ROUNDS = 9
GPU = "cuda"
#: Groups and their rows, each under both of DeepSeek-V3's shapes of an expert.
BY_OFFSETS = [(8, 4096), (32, 256)]
MASKED = [(32, 256), (32, 32)]
EXPERTS = [(4096, 7168), (7168, 2048)]
MASKED_ROWS = 256


class Contest(NamedTuple):
    """Each side takes the weights, and gives the rows of the output that matter."""

    weights: Tensor
    ours: Callable[[Tensor], Tensor]
    theirs: Callable[[Tensor], Tensor]


def fp8(*shape: int) -> Tensor:
    return (torch.randn(shape, dtype=torch.bfloat16, device=GPU) * 64).to(torch.float8_e4m3fn)


def contest_of(deep_gemm: Any, kind: str, groups: int, m: int, n: int, k: int) -> Contest:
    rows = {"dense": (m,), "offsets": (groups * m,), "masked": (groups, MASKED_ROWS)}[kind]
    items = () if kind == "dense" else (groups,)
    a, out = fp8(*rows, k), torch.empty(*rows, n, dtype=torch.bfloat16, device=GPU)
    # Each side gets A's scales in the layout that it reads without a copy.
    scale_a = torch.rand(*rows, k // 128, device=GPU).mT.contiguous().mT
    left = a, deep_gemm.get_mn_major_tma_aligned_tensor(scale_a)
    scale_b = torch.rand(*items, n // 128, k // 128, device=GPU)
    counts = torch.full((groups,), m, dtype=torch.int32, device=GPU)
    offsets = counts.cumsum(0).int()
    group_of_row = torch.arange(groups, dtype=torch.int32, device=GPU).repeat_interleave(m)

    def ours(b: Tensor) -> Tensor:
        if kind == "dense":
            product: Tensor = ops.scaled_mm(a, b, scale_a, scale_b)
        elif kind == "offsets":
            product = ops.scaled_grouped_mm(a, b, scale_a, scale_b, offsets)
        else:
            product = ops.scaled_grouped_mm(a, b, scale_a, scale_b, None, counts, expected_rows=m)
        return product[:, :m] if kind == "masked" else product

    def theirs(b: Tensor) -> Tensor:
        if kind == "dense":
            deep_gemm.fp8_gemm_nt(left, (b, scale_b), out)
        elif kind == "offsets":
            deep_gemm.m_grouped_fp8_gemm_nt_contiguous(left, (b, scale_b), out, group_of_row)
        else:
            deep_gemm.m_grouped_fp8_gemm_nt_masked(left, (b, scale_b), out, counts, m)
        return out[:, :m] if kind == "masked" else out

    return Contest(fp8(*items, n, k), ours, theirs)


def problems() -> Iterator[tuple[str, int, int, int, int]]:
    for settings in _core.suite_settings("serving"):
        m, n, k = map(int, re.findall(r"\d+", settings))
        yield "dense", 1, m, n, k
    for kind, sizes in (("offsets", BY_OFFSETS), ("masked", MASKED)):
        yield from ((kind, *size, *expert) for size in sizes for expert in EXPERTS)


def microseconds(contest: Contest) -> list[float]:
    """Of one call of ours, and of the peer's."""
    expected = contest.theirs(contest.weights)
    largest = float(expected.abs().max())
    torch.testing.assert_close(contest.ours(contest.weights), expected, atol=largest / 100, rtol=0)
    copies = [
        contest.weights.clone() for _ in range(max(ROTATED_BYTES // contest.weights.nbytes + 1, 3))
    ]
    calls = copies * -(-LEAST_CALLS // len(copies))
    graphs = [torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()]
    for graph, side in zip(graphs, (contest.ours, contest.theirs), strict=True):
        with torch.cuda.graph(graph):
            for weights in calls:
                side(weights)
    flushed = torch.empty(256 << 20, dtype=torch.uint8, device=GPU)

    def replay(graph: torch.cuda.CUDAGraph) -> tuple[Any, Any]:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        flushed.zero_()
        start.record()
        graph.replay()
        end.record()
        return start, end

    rounds = [[replay(graph) for graph in graphs] for _ in range(1 + ROUNDS)][1:]
    torch.cuda.synchronize()
    return [
        1e3 * statistics.median(start.elapsed_time(end) for start, end in side) / len(calls)
        for side in zip(*rounds, strict=True)
    ]


def compare_with(deep_gemm: Any) -> None:
    if hasattr(deep_gemm, "set_pdl"):
        deep_gemm.set_pdl(True)
    ratios: dict[str, list[float]] = {}
    for kind, groups, m, n, k in problems():
        ours, theirs = microseconds(contest_of(deep_gemm, kind, groups, m, n, k))
        ratios.setdefault("blocks" if kind == "dense" else "grouped", []).append(theirs / ours)
        print(
            f"{kind:8}{groups:3} x {m}x{n}x{k}: {ours:.1f} us, {theirs:.1f} us, {theirs / ours:.2f}"
        )
    for name, each in ratios.items():
        print(
            f"{name}: geometric mean {statistics.geometric_mean(each):.3f}, least {min(each):.3f}"
        )


def compare_on_the_host() -> None:
    a, b, scale = fp8(16, 256), fp8(256, 256), torch.ones((), device=GPU)
    sides = [
        functools.partial(ops.scaled_mm, a, b, scale, scale),
        functools.partial(torch._scaled_mm, a, b.T, scale, scale, out_dtype=torch.bfloat16),
    ]

    def time_of(call: Callable[[], Any], calls: int = 200) -> float:
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(calls):
            call()
        return 1e6 * (time.perf_counter() - began) / calls

    rounds = [[time_of(side) for side in sides] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"an eager call: {ours:.1f} us, torch._scaled_mm {theirs:.1f} us, {theirs / ours:.2f}")


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    if importlib.util.find_spec("deep_gemm"):
        compare_with(importlib.import_module("deep_gemm"))
    else:
        print("Skipped: DeepGEMM is not installed")
    compare_on_the_host()
