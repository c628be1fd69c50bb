"""Guards and guard pages around what a function is given, and around what it allocates."""

import functools
import json
import os
from pathlib import Path

import kernels
import pytest
import torch
from kernels import beyond, right_gemm

import fp8check
from fp8check import _sanitizer, ops

check = functools.partial(fp8check.check_gemm, cases=60, domain="scaling=row unchecked")

ALLOCATORS = {
    "empty": lambda like: torch.empty(like.shape, dtype=like.dtype, device=like.device),
    "empty_like": torch.empty_like,
    "new_empty": lambda like: like.new_empty(like.shape),
    "zeros_like": torch.zeros_like,
    "new_full": lambda like: like.new_full(like.shape, 1),
}


@pytest.mark.parametrize("name", ALLOCATORS)
def test_a_stray_store_beside_its_own_output_is_wrong(device, name):
    def kernel(**given):
        result = ops.scaled_mm(**given)
        out = ALLOCATORS[name](result).copy_(result)
        beyond(out, out.numel(), 1).zero_()
        return out

    report = check(kernel, device, replay="gemm m=3 n=5 k=16")
    assert report.verdict == "wrong", report
    assert f"0 bytes past the end of its torch.{name} of [3, 5] torch.bfloat16" in report.text


@torch.library.custom_op("fp8check_tests::copy_with_a_stray_store", mutates_args=())
def copy_with_a_stray_store(result: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(result).copy_(result)
    beyond(out, -1, 1).zero_()
    return out


def test_allocations_inside_an_operator_are_guarded(device):
    report = check(
        lambda **given: copy_with_a_stray_store(ops.scaled_mm(**given)), device, replay="gemm"
    )
    assert "the guard 2 bytes before its torch.empty_like" in report.text, report


def test_a_store_mask_that_is_off_by_one_is_found_and_shrunk():
    report = check(kernels.stores_a_row_too_many, "cpu")
    assert report.failing_case.startswith("gemm m=0 n=1 k=0") or "m=1 n=1" in report.failing_case
    assert "past the end of its torch.empty" in report.text, report


def test_its_own_output_starts_as_poison(device):
    def skips_zeros(**given):
        result = ops.scaled_mm(**given)
        return torch.where(result != 0, result, torch.empty_like(result))

    for poison in ("nan", "huge"):
        report = check(skips_zeros, device, replay=f"gemm k=0 scaling=row poison={poison}")
        assert "never written" in report.diagnosis, report


def test_guarded_tensors_keep_pytorchs_promises(device):
    def kernel(**given):
        for tensor in (
            torch.empty(3, 5, dtype=torch.int32, device=device).t(),
            torch.empty_strided((3, 5), (1, 7), device=device),
        ):
            assert tensor.data_ptr() % (64 if device == "cpu" else 512) == 0
            assert tensor.storage_offset() == 0 and tensor.stride(0) == 1
        assert torch.full((3,), 7, device=device).resize_(9000)[:3].tolist() == [7, 7, 7]
        assert not torch.zeros(3, dtype=torch.bool, device=device).any()
        return ops.scaled_mm(**given)

    for fence in ("none", "start", "end"):
        assert check(kernel, device, replay=f"gemm scaling=row fence={fence}").passed


def test_a_compiled_function_stays_compiled():
    graphs = []

    def backend(graph, inputs):
        return lambda *arguments: graphs.append(graph) or graph(*arguments)

    largest = torch.compile(lambda x: x.abs().max(), backend=backend)
    assert fp8check.check_amax(lambda x: largest(x), "cpu", replay="amax").passed and graphs


def test_a_discarded_read_past_the_scales_is_wrong_on_the_cpu():
    def reads_a_whole_tile(scale_a, **rest):
        if scale_a.numel():
            beyond(scale_a, 0, -(-len(scale_a) // 64) * 64).sum()
        return right_gemm(scale_a=scale_a, **rest)

    assert check(reads_a_whole_tile, "cpu", replay="gemm m=1 n=1 k=16 scaling=row").passed
    report = check(reads_a_whole_tile, "cpu")
    assert report.failing_case == "gemm m=1 n=0 k=0 scaling=row fence=end", report
    assert "bytes past the end of scale_a" in report.text


def test_a_discarded_read_past_its_own_tensor_is_wrong():
    def kernel(**given):
        beyond(torch.zeros(16), 0, 17).sum()
        return right_gemm(**given)

    report = check(kernel, "cpu")
    assert "fence=end" in report.failing_case and "a tensor that it allocated" in report.text


def test_a_sanitizers_finding_is_wrong(tmp_path, monkeypatch):
    mock = Path(__file__).parents[2] / "property_tests/records/mock_sanitizer.sh"
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(f'#!/bin/sh\nexec bash "{mock}" "$@"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(_sanitizer, "require_gpu", lambda device: None)
    sanitized = functools.partial(check, right_gemm, "cpu", sanitize="initcheck")

    assert sanitized(cases=3).counts["exact"] == 6
    report = sanitized(replay="gemm seed=101", json=tmp_path / "run.json")
    assert report.verdict == "wrong" and "wrong under initcheck" in report.text, report
    found = json.loads((tmp_path / "run.json").read_text())["cases"][-1]
    assert found["findings"] and found["replay"].startswith("FP8CHECK_REPLAY=")


@pytest.mark.gpu
def test_initcheck_finds_a_discarded_read_of_unwritten_memory():
    sanitized = functools.partial(check, device="cuda", replay="gemm scaling=row fence=end")
    assert sanitized(kernels.reads_what_nothing_wrote).passed
    report = sanitized(kernels.reads_what_nothing_wrote, sanitize=True)
    assert report.counts["exact"] == 4 and "wrong under initcheck" in report.text, report
