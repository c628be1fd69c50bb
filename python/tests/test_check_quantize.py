import functools

import pytest
import torch
from support import E4M3

import fp8check
from fp8check import ops, reference

check = functools.partial(fp8check.check_quantize, device="cpu", cases=60)


def saturated(x, dtype):
    limit = torch.finfo(dtype).max
    return x.clamp(-limit, limit).to(dtype)


def ours(x, scale, out_dtype, scaling):
    return ops.quantize(x, scale, out_dtype, scaling)


def divides(x, scale, out_dtype):
    return (x.float() / scale).to(out_dtype)


def multiplies(x, scale, out_dtype):
    return saturated(x.float() * scale, out_dtype)


def as_pytorch_describes(x, out_dtype):
    multiplier = (torch.finfo(out_dtype).max / x.abs().max().double().clamp(min=1e-12)).float()
    return saturated(x.float() * multiplier, out_dtype), multiplier


def as_deepgemm_describes(x):
    groups = x.float().unflatten(1, (-1, 128))
    step = groups.abs().amax(2, keepdim=True).clamp(min=1e-4) / 448
    return (groups * (1 / step)).to(E4M3).flatten(1), step


def test_our_operators_are_exact(device):
    report = check(ours, device=device, cases=150)
    assert (report.verdict, report.arithmetic) == ("exact", "fp8check"), report
    assert report.counts["refused"] == 0
    assert fp8check.assert_amax(ops.amax, device, 100).arithmetic == "fp8check"


@pytest.mark.parametrize(
    ("kernel", "convention"),
    [
        (divides, "fp8check/overflow/divide"),
        (multiplies, "fp8check/multiplier"),
        (as_pytorch_describes, "pytorch"),
        (as_deepgemm_describes, "deepgemm"),
    ],
)
def test_probes_find_the_convention(device, kernel, convention):
    # On a GPU, PyTorch divides by a constant as a product with its reciprocal.
    if (convention, device) == ("deepgemm", "cpu"):
        convention = "deepgemm/quotient"
    report = check(kernel, device=device)
    assert (report.verdict, report.arithmetic) == ("exact", convention), report
    assert check(kernel, device=device, convention=convention).passed
    assert check(kernel, device=device, convention="fp8check").verdict == "wrong"


@pytest.mark.parametrize(
    "convention", ["transformer-engine", "deepgemm/pow2", "fp8check/divide/zero-is-one"]
)
def test_probes_find_a_convention_of_the_reference(convention):
    def kernel(x, out_dtype):
        return reference.quantize(x, None, out_dtype, "row", convention=convention)

    report = check(kernel, domain="scaling=row x.type=f32 out.type=e4m3 unchecked")
    assert (report.verdict, report.arithmetic) == ("exact", convention), report


def rounds_twice(x, scale, out_dtype):
    return saturated((x.float() / scale).bfloat16(), out_dtype)


def swallows_nan(x, scale, out_dtype):
    return saturated((x.float() / scale).nan_to_num(), out_dtype)


def has_no_floor(x, out_dtype):
    step = x.abs().amax(1, keepdim=True).float() / torch.finfo(out_dtype).max
    return saturated(x.float() / step, out_dtype), step


def truncates(x, scale):
    scaled = (x.float() / scale).clamp(-448, 448)
    return (scaled.view(torch.int32) & -(1 << 20)).view(torch.float32).to(E4M3)


@pytest.mark.parametrize(
    ("kernel", "diagnosis"),
    [
        (rounds_twice, "of out differ"),
        (swallows_nan, "should be NaN"),
        (has_no_floor, "Under "),
        (truncates, "truncation"),
    ],
)
def test_a_fault_is_no_convention(kernel, diagnosis):
    report = check(kernel, cases=200)
    assert report.verdict == "wrong" and diagnosis in report.text, report


def test_amax():
    report = fp8check.check_amax(lambda x: x.abs().max(), "cpu", 100)
    assert (report.verdict, report.arithmetic) == ("exact", "fp8check/keep-nan"), report
    assert {"rows>=1", "cols>=1"} <= set(report.domain.split())
    assert fp8check.check_amax(lambda x: x.max().item(), "cpu", 100).verdict == "wrong"
    report = fp8check.check_amax(lambda x: x[:, : x.shape[1] // 8 * 8].abs().max(), "cpu", 100)
    assert report.verdict == "wrong" and "tail of a row" in report.diagnosis, report
