"""What a check makes of a GEMM's habits, and of faults that only further runs can name."""

import functools

import kernels
import pytest
import torch

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_gemm, device="cpu", cases=40)
PLAIN = "scaling=tensor m<=40 n<=40 unchecked"


def never_promotes(a, b, scale_a, scale_b, out_dtype):
    return reference.gemm(a, b, scale_a, scale_b, None, out_dtype, arithmetic="mma-ada/fast")


def test_an_accumulator_that_is_never_promoted_earns_a_warning():
    report = check(never_promotes, domain=PLAIN, cases=5)
    assert report.passed and "never promoted" in report.text, report
    assert "sum to 683 and not 768" in report.text
    assert check(never_promotes, domain=PLAIN, cases=5, strict=True).verdict == "wrong"


def test_it_is_wrong_if_it_was_passed_fast_false():
    def ignores_fast(a, b, scale_a, scale_b, out_dtype, fast=True):
        return never_promotes(a, b, scale_a, scale_b, out_dtype)

    def heeds_fast(a, b, scale_a, scale_b, out_dtype, fast=True):
        arithmetic = "mma-ada/fast" if fast else "mma-ada/promote128"
        return reference.gemm(a, b, scale_a, scale_b, None, out_dtype, arithmetic=arithmetic)

    report = check(ignores_fast, domain=PLAIN, cases=5)
    assert report.verdict == "wrong" and "fast=False" in report.diagnosis, report
    assert check(heeds_fast, domain=f"{PLAIN} accumulation=promoted,fast", strict=True).passed


def test_a_bias_after_the_cast_earns_a_warning():
    def late(a, b, scale_a, scale_b, bias, out_dtype):
        out = reference.gemm(a, b, scale_a, scale_b, None, out_dtype, arithmetic="f32/fast")
        return out + bias.to(out_dtype)

    report = check(late, domain=f"{PLAIN} bias=bf16,f32 out.type=bf16")
    assert report.verdict == "exact" and "rounded twice" in report.text, report


def test_atomics_may_differ_from_run_to_run():
    generator = torch.Generator().manual_seed(0)

    def split_k(a, b, scale_a, scale_b, noise=0.0):
        out = torch.zeros(len(a), len(b))
        for k in (128 * torch.randperm(4, generator=generator)).tolist():
            operands = a[:, k : k + 128], b[:, k : k + 128], scale_a, scale_b
            out += reference.gemm(*operands, None, torch.float32, arithmetic="wgmma/fast")
        return out * (1 + noise * torch.rand((), generator=generator))

    case = "gemm m=16 n=16 k=512 out.type=f32 launch=repeat"
    report = check(split_k, replay=case)
    assert report.verdict == "exact" and "split4/atomic" in report.text, report
    report = check(functools.partial(split_k, noise=1e-5), replay=case)
    assert report.verdict == "wrong" and "different bits" in report.text, report


def test_an_unscaled_kernel_is_given_no_scales():
    scales = set()

    def unscaled(a, b, scale_a, scale_b):
        scales.update((scale_a.item(), scale_b.item()))
        return a.float().flip(1) @ b.float().flip(1).T

    domain = f"{PLAIN} scales=one out.type=f32"
    report = check(unscaled, domain=domain, accept_bounded=True, cases=20)
    assert report.passed and report.counts["bounded"] > 0, report
    assert scales == {1.0}


def in_bf16(a, b, scale_a, scale_b, out_dtype):
    x, w = (a.float() * scale_a).bfloat16(), (b.float() * scale_b).bfloat16()
    return (x.float() @ w.float().T).bfloat16().to(out_dtype)


def takes_a_as_dense(a, b, scale_a, scale_b, out_dtype):
    dense = a.as_strided(a.shape, (a.shape[1], 1))
    return kernels.dequantize_first(dense, b, scale_a, scale_b, None, out_dtype)


@pytest.mark.parametrize(
    ("kernel", "terms", "diagnosis"),
    [(in_bf16, "", "an extra rounding"), (takes_a_as_dense, "a.layout=row", "the stride of a")],
)
def test_the_diagnosis_names_the_cause(kernel, terms, diagnosis):
    report = check(kernel, domain=f"{PLAIN} {terms}", accept_bounded=True)
    assert report.verdict == "wrong" and diagnosis in report.diagnosis, report
