"""What does not count as a pass: refusals, exits, and arguments that were never tried."""

import functools
import itertools
import json
import os
import subprocess
import sys

import pytest
import torch
from kernels import right_gemm as right
from support import E4M3

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_gemm, device="cpu", cases=60)
TENSOR = "scaling=tensor unchecked"


def raising(error, after):
    calls = itertools.count(1)

    def kernel(**given):
        if next(calls) > after:
            raise error
        return right(**given)

    return kernel


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        IndexError("tuple index out of range"),
        UnboundLocalError("tile"),
        torch.cuda.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("CUDA error: invalid configuration argument"),
        RuntimeError("Triton Error [CUDA]: invalid argument"),
        SystemExit(0),
    ],
    ids=repr,
)
def test_an_accident_is_never_a_refusal(error):
    report = check(raising(error, after=60))
    assert report.verdict == "wrong" and "which is never a refusal" in report.text, report


def test_many_refusals_inside_the_domain_are_no_pass():
    error = NotImplementedError("tired")
    report = check(raising(error, after=30), domain=TENSOR)
    assert (report.verdict, report.passed) == ("incomplete", False), report
    assert f"refused {report.counts['refused']} of 60" in report.text.splitlines()[-1]
    report = check(raising(error, after=30), domain=TENSOR, allow_refused=True)
    assert report.passed and f"{report.counts['refused']} refused" in report.text.splitlines()[-1]
    assert check(raising(ValueError("tired"), after=80)).verdict == "incomplete"


def test_a_found_domain_leaves_no_refusals():
    def picky(a, scale_a, scale_b, bias, **rest):
        assert scale_a.shape == (len(a), -(-a.shape[1] // 128)) and a.shape[1] > 128
        assert scale_a.t().is_contiguous() and scale_b.is_contiguous()
        assert scale_b.data_ptr() % 16 == 0 and (bias is None or bias.is_contiguous())
        return right(a, scale_a=scale_a, scale_b=scale_b, bias=bias, **rest)

    report = check(picky)
    assert report.passed and report.counts["refused"] == 0, report
    assert {"scale_a.layout=col", "bias.stride=1"} <= set(report.domain.split())


def test_a_kernel_that_takes_only_block_scales_gets_a_single_block():
    def kernel(a, scaling, **rest):
        assert scaling == "block"
        return right(a, **rest) * (2 if 0 < a.shape[1] < 128 else 1)

    assert check(kernel).failing_case.startswith("gemm m=1 n=1 k=1 scaling=block")


def test_out_scale_is_tried_on_a_function_that_names_it():
    def heeds_it(a, b, scale_a, scale_b, bias, out_dtype, out_scale):
        return reference.gemm(a, b, scale_a, scale_b, bias, out_dtype, out_scale=out_scale)

    def ignores_it(out_dtype, out_scale=None, **rest):
        one = torch.ones(()) if out_dtype.itemsize == 1 else None
        return heeds_it(out_dtype=out_dtype, out_scale=one, **rest)

    ones, one = torch.ones(16, 16).to(E4M3), torch.ones(())
    assert (heeds_it(ones, ones, one, one, None, E4M3, one / 2).float() == 8).all()
    assert check(heeds_it).passed
    for domain in (None, TENSOR):
        report = check(ignores_it, domain=domain)
        assert report.verdict == "wrong" and "out.type=e" in report.failing_case, report


def test_fast_is_tried_both_ways_on_a_function_that_names_it():
    seen = set()

    def kernel(fast=None, **rest):
        seen.add(fast)
        return right(**rest, arithmetic="wgmma/fast" if fast else "wgmma/promote128")

    assert check(kernel).passed and seen == {False, True}


def test_shrinking_keeps_the_kind_of_failure():
    def kernel(a, **rest):
        if len(a) < 40:
            raise IndexError("another fault")
        return right(a, **rest) + 1

    report = check(kernel, domain=TENSOR)
    assert report.failing_case.startswith("gemm m=40 n=1 k=0") and "IndexError" not in report.text


def run_pytest(folder, body):
    (folder / "test_mine.py").write_text(f"import ctypes, os, sys\nimport fp8check\n{body}")
    command = [sys.executable, "-m", "pytest", "-q", "test_mine.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_an_exit_under_pytest_fails_and_names_its_case(tmp_path):
    done = run_pytest(
        tmp_path,
        """
import pytest
@pytest.mark.parametrize("leave", [sys.exit, lambda code: os._exit(code), ctypes.CDLL(None).exit])
def test_it(leave):
    report = fp8check.check_amax(lambda x: leave(0), "cpu", replay="amax rows=2 cols=7")
    assert report.verdict == "wrong" and "tried to exit with 0" in report.text
""",
    )
    assert done.returncode == 1 and done.stdout.startswith(".."), done
    assert "it made the process exit on 'amax rows=2 cols=7" in done.stderr, done


def test_a_record_has_the_name_the_commit_and_a_replay_line_that_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("FP8CHECK_COMMIT", "abc123")
    done = run_pytest(
        tmp_path,
        """
def test_it():
    for last in (None, -1):
        kernel = lambda x: x[:, :last].abs().max() if x[:, :last].numel() else 0
        fp8check.assert_amax(kernel, "cpu", 20, name="my-amax", json="run.json")
""",
    )
    record = json.loads((tmp_path / "run.json").read_text())
    failure = record["cases"][-1]
    assert (done.returncode, record["commit"], failure["kernel"]) == (1, "abc123", "my-amax")
    again = subprocess.run(
        failure["replay"], shell=True, cwd=tmp_path, capture_output=True, text=True
    )
    assert again.returncode == 1 and "wrong: 1 of 1 cases" in again.stdout, again


def test_the_command_line_and_its_replay_line():
    kernels = os.path.join(os.path.dirname(__file__), "kernels.py")
    command = [sys.executable, "-m", "fp8check", "gemm", f"{kernels}:stores_a_row_too_many"]
    done = subprocess.run([*command, "--device", "cpu"], capture_output=True, text=True)
    assert done.returncode == 1, done
    line = next(line for line in done.stdout.splitlines() if "FP8CHECK_REPLAY" in line)
    again = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert again.returncode == 1 and "wrong: 1 of 1 cases" in again.stdout, again


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gemm absent.py:f", "there is no file absent.py"),
        ("gemm kernels", "is not FILE.py:FUNCTION"),
        ("gemm kernels:absent", "has no function 'absent'"),
        ("gemm kernels:right_gemm --name Mine", "is not 1 to 64 of"),
        ("gemm kernels:right_gemm --sanitize leaks", "sanitize is 'leaks'"),
        ("gemm kernels:right_gemm --sanitize --device cpu", "needs a CUDA device"),
    ],
)
def test_the_command_line_names_a_mistake(arguments, message, monkeypatch, capsys):
    from fp8check.__main__ import main

    monkeypatch.setattr(sys, "argv", ["fp8check", *arguments.split()])
    assert main() == 2 and message in capsys.readouterr().err


def test_row_scales_are_never_padded():
    def takes_only_rows(scale_a, scale_b, scaling, **rest):
        assert scaling == "row" and scale_a.is_contiguous() and scale_b.is_contiguous()
        return right(scale_a=scale_a, scale_b=scale_b, **rest)

    report = check(takes_only_rows, cases=200)
    assert report.passed and report.counts["refused"] == 0, report
