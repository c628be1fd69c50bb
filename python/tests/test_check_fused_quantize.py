import functools

import pytest
import torch
import torch.nn.functional as F
from support import BF16

import fp8check

check_silu = functools.partial(fp8check.check_silu_mul_quantize, device="cpu", cases=80)
check_norm = functools.partial(fp8check.check_rms_norm_quantize, device="cpu", cases=80)


def quantize(y, out_dtype, scaling, scale_of=lambda ideal: ideal, cast=lambda scaled: scaled):
    (rows, cols), largest = y.shape, torch.finfo(out_dtype).max
    width = cols if scaling == "row" else 128
    groups = F.pad(y.float(), (0, -cols % width)).reshape(rows, -(-cols // width), width)
    scales = scale_of(groups.abs().amax(2, keepdim=True).clamp(min=1e-10) / largest)
    codes = cast(groups / scales).clamp(-largest, largest).to(out_dtype)
    return codes.flatten(1)[:, :cols], scales


def silu_kernel(activate, **how):
    def kernel(gate, up, out_dtype, scaling):
        return quantize(activate(gate, up), out_dtype, scaling, **how)

    return kernel


def norm_kernel(normalize):
    def kernel(x, weight, eps, out_dtype, scaling):
        return quantize(normalize(x, weight, eps), out_dtype, scaling)

    return kernel


def in_f32(gate, up):
    return F.silu(gate.float()) * up.float()


def inverse_root(x, eps):
    return (x.float().square().mean(1, keepdim=True) + eps).rsqrt()


def as_llama(x, weight, eps):
    return (x * inverse_root(x, eps)).to(x.dtype) * weight


def next_power_of_two(scale):
    return scale.double().log2().ceil().exp2().float()


@pytest.mark.parametrize(
    "kernel",
    [
        silu_kernel(in_f32),
        silu_kernel(lambda gate, up: F.silu(gate) * up),
        silu_kernel(lambda gate, up: gate * gate.sigmoid() * up),
        silu_kernel(lambda gate, up: in_f32(gate, up).to(BF16)),
        silu_kernel(in_f32, scale_of=next_power_of_two),
    ],
)
def test_an_honest_silu_passes(device, kernel):
    report = check_silu(kernel, device=device)
    assert (report.verdict, report.passed, report.counts["bounded"]) == ("bounded", True, 80), (
        report
    )


@pytest.mark.parametrize(
    "normalize", [as_llama, lambda x, weight, eps: x.float() * weight * inverse_root(x, eps)]
)
def test_an_honest_norm_passes(device, normalize):
    fp8check.assert_rms_norm_quantize(norm_kernel(normalize), device, max_work=3e7)


@pytest.mark.parametrize(
    ("kernel", "diagnosis"),
    [
        (silu_kernel(lambda gate, up: in_f32(up, gate)), "swaps gate and up"),
        (silu_kernel(lambda gate, up: F.gelu(gate.double()) * up), "GELU"),
        (silu_kernel(in_f32, scale_of=lambda ideal: ideal * 1.0001), None),
        (silu_kernel(in_f32, cast=lambda scaled: scaled.half().float()), None),
        (silu_kernel(in_f32, cast=lambda scaled: scaled * 1.0001), None),
        (silu_kernel(lambda gate, up: in_f32(gate, up) * (1 + 2**-10)), None),
    ],
)
def test_an_error_far_below_a_codes_step_is_wrong(kernel, diagnosis):
    report = check_silu(kernel)
    assert (report.verdict, report.diagnosis is None) == ("wrong", diagnosis is None), report
    assert diagnosis is None or diagnosis in report.diagnosis, report


@pytest.mark.parametrize(
    ("normalize", "diagnosis"),
    [
        (lambda x, weight, eps: as_llama(x, weight, 1e-6), "an eps of 1e-6"),
        (lambda x, weight, eps: as_llama(x, weight, 1e-30), "leaves out eps"),
        (lambda x, weight, eps: x * inverse_root(x, eps) * (1 + weight.float()), "1 + weight"),
    ],
)
def test_a_wrong_norm_is_diagnosed(normalize, diagnosis):
    report = check_norm(norm_kernel(normalize))
    assert report.verdict == "wrong" and diagnosis in report.diagnosis, report


def test_a_function_without_eps_gets_the_usual_one():
    def kernel(x, weight, out_dtype):
        return quantize(as_llama(x, weight, 1e-6), out_dtype, "row")

    report = check_norm(kernel)
    assert report.passed and "scaling=row" in report.domain, report


def test_an_amax_that_skips_a_tail_is_shrunk():
    def kernel(gate, up, out_dtype):
        y = in_f32(gate, up)
        whole = max(y.shape[1] // 8 * 8, 1)
        _, scales = quantize(y[:, :whole], out_dtype, "row")
        return quantize(y, out_dtype, "row", scale_of=lambda _: scales)

    report = check_silu(kernel)
    assert report.verdict == "wrong" and "scales lie outside" in report.text, report
