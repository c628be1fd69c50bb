"""Times the Triton example on the emulator: one launch on one core, and a default check on two.

The launch's peer is the reference, which computes the same bits and checks no access.
"""

import os
import runpy
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import torch

import fp8check
from fp8check import reference

EXAMPLE = Path(__file__).parents[2] / "examples/triton_gemm.py"
M, N, K = 256, 256, 1024


def median_seconds(call: Callable[[], object]) -> float:
    call()
    return statistics.median(timeit.repeat(call, number=1, repeat=9))


def time_a_launch(gemm: Callable[..., None]) -> None:
    a, b = (torch.randn(rows, K).to(torch.float8_e4m3fn) for rows in (M, N))
    operands = a, b, torch.rand(M, 1), torch.rand(N, 1)
    out = torch.empty(M, N)
    peer = median_seconds(lambda: reference.gemm(*operands, out_dtype="float32"))
    with fp8check.emulate():
        ours = median_seconds(lambda: gemm(*operands, out))
    verdict = reference.verify(out, *operands).verdict
    print(f"{M}x{N}x{K}: {verdict} in {ours:.2f} s, {ours / peer:.0f} times the reference's time")


def time_a_check(gemm: Callable[..., None], domain: str) -> None:
    began = time.perf_counter()
    report = fp8check.check_gemm(gemm, "emulator", domain=domain)
    seconds = time.perf_counter() - began
    print(f"A default check, compiling included: {report.counts} in {seconds:.0f} s")


def keep_to(cores: list[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)
    torch.set_num_threads(len(cores))


if __name__ == "__main__":
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        example = runpy.run_path(str(EXAMPLE))
        keep_to(cores[:2])
        time_a_check(example["gemm"], example["DOMAIN"])
        keep_to(cores[:1])
        time_a_launch(example["gemm"])
