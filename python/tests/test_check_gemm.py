import functools
import json
import runpy
import subprocess
import sys
import unittest
from pathlib import Path

import kernels
import pytest
import torch
from kernels import right_gemm as right
from support import EXAMPLES

import fp8check
from fp8check import ops

check = functools.partial(fp8check.check_gemm, device="cpu", cases=60)


def test_our_operator_is_exact(device):
    report = check(ops.scaled_mm, device=device, cases=150)
    assert (report.verdict, report.arithmetic) == ("exact", "wgmma/promote128"), report
    assert report.counts == {"exact": 150, "wrong": 0, "bounded": 0, "refused": 0}
    assert report and report.failing_case is None


@pytest.mark.parametrize(
    "arithmetic",
    ["mma-ada/promote64/split3/scale-a-b/unfused", "f16-k16/fast", "f32/promote256/scale-b-a"],
)
def test_probes_find_the_arithmetic(arithmetic):
    kernel = functools.partial(right, arithmetic=arithmetic)
    report = check(kernel, domain="scaling=row unchecked", cases=10)
    assert (report.verdict, report.arithmetic) == ("exact", arithmetic), report


def test_a_library_may_switch_kernels_by_shape():
    def library(a, **rest):
        return right(a, **rest, arithmetic="f16-chain/fast" if len(a) <= 16 else "wgmma/fast")

    report = check(library, domain="scaling=tensor unchecked")
    assert report.verdict == "exact" and "f16-chain/fast" in report.text, report
    assert (
        check(library, domain="scaling=tensor unchecked", arithmetic="wgmma/fast").verdict
        == "wrong"
    )


@pytest.mark.parametrize("kernel", [kernels.dequantize_first, kernels.in_f64])
def test_a_correct_kernel_is_not_called_wrong(device, kernel):
    report = check(kernel, device=device, cases=150, accept_bounded=True)
    assert report.passed and report.counts["exact"] > 0, report


def test_a_product_in_f64_is_exact():
    report = check(kernels.in_f64, cases=300)
    assert (report.verdict, report.arithmetic) == ("exact", "f64/fast/scale-a-b/unfused"), report


def test_bounded_is_no_pass_unless_accepted():
    report = check(kernels.dequantize_first, domain="out.type=f32 unchecked", cases=5)
    assert (report.verdict, report.passed, report.arithmetic) == ("bounded", False, None)


def drops_the_k_tail(a, b, **rest):
    whole = a.shape[1] // 32 * 32
    return right(a[:, :whole], b[:, :whole], **rest)


def reads_past_k(a, b, **rest):
    return right(a, b, **rest) + torch.arange(len(b)).to(rest["out_dtype"]) * (a.shape[1] % 64 > 0)


def spoils_the_tail_rows(**given):
    out = right(**given)
    out[len(out) // 64 * 64 :].neg_().sub_(7)
    return out


def skips_the_last_column(out, **given):
    result = right(**given)
    columns = out.shape[1] // 2 * 2
    out[:, :columns] = result[:, :columns]


def halves(scale_a, **rest):
    return right(scale_a=scale_a / 2, **rest)


def shifts_scales(scale_b, **rest):
    return right(scale_b=scale_b.roll(1, 0) if scale_b.dim() else scale_b, **rest)


def truncates(out_dtype, **rest):
    out = right(**rest, out_dtype=torch.float32)
    if out_dtype == torch.bfloat16:
        out = (out.view(torch.int32) & -65536).view(torch.float32)
    return out.to(out_dtype)


def races(**given):
    out = right(**given)
    out[:1, :1] += torch.rand(()) * 1000
    return out


def forgets_the_bias(bias, **rest):
    return right(bias=None, **rest)


@pytest.mark.parametrize(
    ("kernel", "diagnosis", "shrunk"),
    [
        (drops_the_k_tail, "last K tile", "gemm m=1 n=1 k=1"),
        (reads_past_k, "last K tile", "gemm m=1 n=2 k=1"),
        (spoils_the_tail_rows, "tail row", "gemm m=1 n=1 k=0"),
        (skips_the_last_column, "never written", "gemm m=1 n=1 k=0"),
        (halves, "constant factor of 0.5", "gemm m=1 n=1 k=1"),
        (shifts_scales, "neighbour's scale", "gemm m=1 n=2 k=1"),
        (truncates, "truncation", "gemm m="),
        (races, "different on each run", "gemm m=1 n=1 k=0"),
        (forgets_the_bias, "leaves out the bias", "gemm m=1 n=1 k=0"),
    ],
)
def test_a_fault_is_caught_shrunk_and_diagnosed(kernel, diagnosis, shrunk):
    report = check(kernel, cases=200)
    assert report.verdict == "wrong" and not report
    assert diagnosis in report.diagnosis, report
    assert report.failing_case.startswith(shrunk), report
    assert check(kernel, replay=report.failing_case).verdict == "wrong"
    assert check(right, replay=report.failing_case).verdict == "exact"


def test_exact_sums_catch_what_the_bound_hides():
    def drops_a_term(a, b, **rest):
        return kernels.dequantize_first(a[:, 1:], b[:, 1:], **rest)

    report = check(drops_a_term, replay="gemm m=8 n=8 k=16384")
    assert report.verdict == "wrong" and "values=exact" in report.text


def test_writing_outside_the_output_or_to_an_input_is_wrong():
    def fills_its_padding(out, **given):
        out.copy_(right(**given))
        if len(out) > 1 and 0 < out.shape[1] < out.stride(0):
            out.as_strided((1, out.shape[1] + 1), (1, 1))[0, -1] = 0

    def scales_in_place(scale_a, **rest):
        return right(scale_a=scale_a.mul_(2), **rest) / 2

    assert "the padding after line 0 of out was overwritten" in check(fills_its_padding).text
    assert "scale_a, an input, was overwritten" in check(scales_in_place).text


def test_cases_stay_inside_a_declared_domain_but_for_a_few():
    seen = []

    def strict(a, bias, **rest):
        seen.append(a)  # Its memory must outlive its case.
        if a.shape[1] % 16 or bias is not None:
            raise NotImplementedError("K in sixteens, and no bias")
        return right(a, bias=bias, **rest)

    report = check(strict, domain="k%16 bias=none", cases=200)
    assert report.verdict == "exact" and 0 < report.counts["refused"] < 30, report
    assert sum(a.float().nan_to_num().abs().sum() > 0 for a in seen) > 100

    report = check(drops_the_k_tail, domain="k%32 scaling=tensor", cases=400)
    assert "outside the declared domain (k%32)" in report.diagnosis
    assert check(drops_the_k_tail, domain="k%32 scaling=tensor unchecked").passed


def test_a_function_that_is_told_the_scaling_gets_block_scales_at_any_depth():
    def told(scaling, **rest):
        return right(**rest)

    assert "k>=129" in check(right).domain and "k>=129" not in check(told, cases=1).domain


def test_an_exception_is_a_refusal_unless_the_case_was_promised():
    def picky(a, **rest):
        assert a.shape[1] % 16 == 0 and a.dtype == torch.float8_e4m3fn
        return right(a, **rest)

    report = check(picky)
    assert report.passed and {"k%16", "a.type=e4m3"} <= set(report.domain.split())
    assert "raised AssertionError" in check(picky, domain="").text
    assert check(picky, domain="").verdict == "wrong"

    report = check(lambda a: 1 / 0)
    assert (report.verdict, report.passed) == (
        "refused",
        False,
    ) and "ZeroDivisionError" in report.text


@pytest.mark.parametrize("result", [None, torch.zeros(3), torch.zeros(128, 256, dtype=torch.int8)])
def test_a_result_that_is_not_the_output_is_wrong(result):
    report = check(lambda **given: result)
    assert report.verdict == "wrong" and "it returned" in report.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"domain": "k%16 a.layuot=row"}, "did you mean 'a.layout'"),
        ({"domain": "k<=5 k>=6"}, "admits no case"),
        ({"arithmetic": "wgmma/slow"}, "found 'slow'"),
        ({"cases": 0}, "cases is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"device": "meta"}, "device is meta"),
        ({"replay": "amax rows=1"}, "cannot run"),
        ({"isolate": True}, "top of a module"),
        ({"fn": lambda x, w: x}, "cannot be given x"),
        ({"json": "/nowhere/run.json"}, "cannot write"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check(**{"fn": lambda **given: right(**given)} | options)


def test_ctrl_c_comes_through():
    def interrupted(**given):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(interrupted, domain="")


def test_assertions_records_and_saved_failures(tmp_path):
    assert fp8check.assert_gemm(right, "cpu", 20, json=tmp_path / "run.json").passed
    assert json.loads((tmp_path / "run.json").read_text())["summary"]["cases"] == 20
    with pytest.raises(AssertionError, match=r'replay="gemm m=1 n=1 k=1'):
        fp8check.assert_gemm(halves, "cpu", save=tmp_path)
    assert list(tmp_path.glob("halves-*.safetensors"))
    with pytest.raises(unittest.SkipTest):
        fp8check.assert_gemm(right, "cuda:99")


def test_accepted_cases_are_not_shown_as_failures():
    report = check(
        kernels.dequantize_first, domain="out.type=f32 unchecked", cases=5, accept_bounded=True
    )
    assert report.counts["bounded"] > 0 and "Shrunk" not in report.text, report


def check_in_a_process(kernel, device, **options):
    code = (
        f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import fp8check, kernels; "
        f"print(fp8check.check_amax(kernels.{kernel}, {device!r}, **{options}))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    return done.stdout + done.stderr


def test_a_crash_names_its_case():
    assert "it crashed on 'amax rows=" in check_in_a_process("crashes_on_a_tail", "cpu")


def test_isolation_survives_crashes_and_hangs():
    report = fp8check.check_amax(kernels.crashes_on_a_tail, "cpu", 100, isolate=True)
    assert report.failing_case == "amax rows=0 cols=3" and "Segmentation" in report.text, report
    report = fp8check.check_amax(
        kernels.hangs_on_a_tail, "cpu", replay="amax cols=385", isolate=True, timeout=1
    )
    assert report.verdict == "wrong" and "it hung" in report.text


@pytest.mark.gpu
@pytest.mark.parametrize("isolate", [False, True])
def test_a_dead_context_is_reported_with_its_case(isolate):
    text = check_in_a_process("kills_the_context", "cuda", isolate=isolate, cases=100)
    assert "the kernel faulted" in text and 'replay="amax rows=' in text, text
    assert ("cols=3" if isolate else "isolate=True") in text, text


@pytest.mark.gpu
def test_a_kernel_on_the_wrong_stream_is_caught():
    def on_the_default_stream(out, **given):
        with torch.cuda.stream(torch.cuda.default_stream()):
            out.copy_(ops.scaled_mm(**given))

    report = check(on_the_default_stream, device="cuda", cases=300)
    assert "launch=stream" in report.failing_case and "its stream" in report.diagnosis, report


@pytest.mark.gpu
def test_the_triton_example_is_exact_and_its_twin_is_diagnosed():
    example = runpy.run_path(str(EXAMPLES / "triton_gemm.py"))
    report = fp8check.assert_gemm(example["gemm"], "cuda", 1200, domain=example["DOMAIN"])
    assert report.counts["exact"] >= 1000
    twin = functools.partial(example["gemm"], broken=True)
    report = fp8check.check_gemm(twin, "cuda", domain=example["DOMAIN"])
    assert "neighbour's scale" in report.diagnosis, report
    assert report.failing_case.startswith("gemm m=2 n=1 k=1 "), report


@pytest.mark.gpu
@pytest.mark.parametrize(
    "kind",
    [f"{s} accumulation={a}" for s in ("tensor", "row") for a in ("promoted", "fast")] + ["block"],
)
def test_torch_scaled_mm_is_exact(kind):
    example = runpy.run_path(str(EXAMPLES / "torch_scaled_mm.py"))
    domain = f"{example['DOMAIN']} scaling={kind}"
    report = fp8check.assert_gemm(example["gemm"], "cuda", 1200, domain=domain)
    print(report)
    assert report.counts["exact"] >= 1000, report
