import functools

import pytest
import torch
from support import E4M3, E5M2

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
    ("convention", "warnings"),
    [
        ("transformer-engine", []),
        ("transformer-engine/pow2/at-most-input-max", []),
        ("deepgemm/pow2", []),
        ("deepgemm/ue8m0", []),
        ("fp8check/divide/zero-is-one", ["A tiny amax"]),
        ("fp8check/scale-floor=4.359654e-06/amax-cap=1344", ["The amax is capped"]),
        ("vllm", ["NaN is clamped"]),
        ("sglang", ["NaN is clamped"]),
        ("sglang-token", ["NaN is clamped", "A tiny amax"]),
        ("deepseek-v3", []),
        ("fbgemm/amax-cap=1200", ["NaN is clamped", "The amax is capped"]),
        ("torchao-inference", ["The scale is rounded twice"]),
        ("pytorch/pow2-by-log", ["The power of two"]),
        ("mx", []),
        ("mx/mx-ceil", []),
    ],
)
def test_probes_find_a_convention_of_the_reference(convention, warnings):
    def kernel(x, out_dtype):
        return reference.quantize(x, None, out_dtype, "row", convention=convention)

    domain = "scaling=row out.type=e4m3 unchecked"
    report = check(kernel, cases=20, domain=domain)
    assert report.verdict == "exact", report
    assert set(report.arithmetic.split("/")) == set(convention.split("/")), report
    for warning in warnings:
        assert any(seen.startswith(warning) for seen in report.warnings), report
    strict = check(kernel, cases=20, domain=domain, convention=report.arithmetic, strict=True)
    assert strict.verdict == ("wrong" if warnings else "exact"), strict


def per_row(x, scale_of):
    scale = scale_of(x.float().abs().amax(1, keepdim=True))
    return saturated(x.float() / scale, E4M3), scale


def floors_the_amax(x):
    return per_row(x, lambda amax: amax.clamp(min=1e-10) / 448)


def test_one_convention_explains_a_run_and_passes_when_given_back():
    report = check(floors_the_amax, cases=150)
    assert report.verdict == "exact" and report.text.count("exact under") == 1, report
    assert check(floors_the_amax, cases=150, seed=1, convention=report.arithmetic).passed


def test_an_e5m2_cast_may_keep_inf():
    def kernel(x, scale):
        scaled = x.float() / scale
        return scaled.where(scaled.isinf(), scaled.clamp(-57344, 57344)).to(E5M2)

    report = check(kernel, strict=True)
    assert (report.verdict, report.arithmetic) == ("exact", "fp8check/keep-e5m2-inf/divide"), report


def test_overflow_to_nan_is_a_warning():
    assert "overflows to NaN or Inf" in check(divides).warnings[0]
    assert check(divides, strict=True).verdict == "wrong"


def test_an_unknown_formula_is_bounded():
    def kernel(x):
        return per_row(x, lambda amax: amax.clamp(min=1e-10) / 3 / 448 * 3)

    report = check(kernel, domain="scaling=row x.type=f32 out.type=e4m3 cols>=1 unchecked")
    assert (report.verdict, report.passed) == ("bounded", False), report
    assert "within 4 ulp" in report.text


def test_a_convention_for_each_type_is_bounded():
    def kernel(x):
        floor = 1e-4 if x.dtype == torch.float16 else 1e-10
        return per_row(x, lambda amax: amax.clamp(min=floor) / 448)

    report = check(kernel)
    assert report.verdict == "bounded" and "No one convention fits" in report.text, report


def test_probes_stay_inside_the_domain():
    def kernel(x, scale):
        assert scale.item() == 1 and x.isfinite().all() and len(x) <= 8
        return saturated(x.float(), E4M3)

    domain = "scale=given scaling=tensor scales=one values=normal,ties,revealing out.type=e4m3"
    calls = []

    def counting(x, scale):
        calls.append("started")
        result = kernel(x, scale)
        calls.pop()
        return result

    report = check(counting, domain=domain + " rows<=8 unchecked")
    assert report.verdict == "exact" and not calls, report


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


def rounds_through_f16(x, scale):
    return saturated((x.float() / scale).half(), E4M3)


def rounds_ties_away(x, scale):
    scaled = (x.float() / scale).clamp(-57344, 57344)
    step = torch.exp2(torch.frexp(scaled).exponent.clamp(min=-13) - 3.0)
    return ((scaled.double().abs() / step + 0.5).floor() * step).copysign(scaled).float().to(E5M2)


def flushes_subnormals(x):
    values, scale = floors_the_amax(x)
    return values.float().where(~(values.float().abs() < 2**-6), 0).to(E4M3), scale


def rounds_the_scale_through_a_logarithm(x):
    return per_row(x, lambda amax: (amax.clamp(min=1e-4) / 448).log2().ceil().exp2())


def takes_a_signed_maximum(x):
    scale = x.float().amax(1, keepdim=True).clamp(min=1e-10) / 448
    return saturated(x.float() / scale, E4M3), scale


def scales_e5m2_to_448(x, out_dtype):
    scale = x.float().abs().amax(1, keepdim=True).clamp(min=1e-10) / 448
    return saturated(x.float() / scale, out_dtype), scale


def stores_with_the_strides_of_x(x, scale):
    values = saturated(x.float() / scale, E4M3).contiguous()
    return values.t().contiguous().view(x.shape) if x.stride(1) > 1 else values


@pytest.mark.parametrize(
    ("kernel", "diagnosis"),
    [
        (rounds_twice, "an extra rounding: the scaled value passes through BF16"),
        (rounds_through_f16, "an extra rounding: the scaled value passes through F16"),
        (rounds_ties_away, "rounds ties away from zero"),
        (flushes_subnormals, "flushes subnormal FP8 values"),
        (swallows_nan, "should be NaN"),
        (has_no_floor, "makes NaN of a block of zeros"),
        (truncates, "truncation"),
        (rounds_the_scale_through_a_logarithm, "through an F32 logarithm"),
        (scales_e5m2_to_448, "as for E4M3"),
        (takes_a_signed_maximum, "not the largest magnitude"),
        (stores_with_the_strides_of_x, "stores out with the strides of x"),
    ],
)
def test_a_fault_is_no_convention(kernel, diagnosis):
    report = fp8check.check_quantize(kernel, "cpu")
    assert report.verdict == "wrong" and diagnosis in report.diagnosis, report
    assert "revealing" not in report.failing_case, report
    assert check(kernel, cases=None, replay=report.failing_case).verdict == "wrong"


def test_a_transposed_input_must_give_the_bytes_of_a_dense_copy():
    line = "quantize rows=32 cols=64 amax=none"
    for layout, verdict in (("row", "exact"), ("col", "wrong")):
        report = check(stores_with_the_strides_of_x, cases=None, replay=f"{line} x.layout={layout}")
        assert report.verdict == verdict, report


def test_a_kernel_that_refuses_transposed_inputs_passes():
    def kernel(x, scale):
        assert x.stride(1) == 1
        return saturated(x.float() / scale, E4M3)

    report = check(kernel)
    assert report.verdict == "exact" and "x.layout=row" in report.domain.split(), report


def test_shrinking_keeps_the_fault_and_the_convention():
    def wrong_at_the_smallest_scale(x):
        values, scale = floors_the_amax(x)
        is_floored = (scale <= 1e-10 / 448 * 1.001) & (x.float().abs().amax(1, keepdim=True) > 0)
        return values.float().where(~is_floored, 1).to(E4M3), scale

    right = check(floors_the_amax).arithmetic
    report = fp8check.check_quantize(wrong_at_the_smallest_scale, "cpu")
    again = check(wrong_at_the_smallest_scale, cases=None, replay=report.failing_case)
    assert report.verdict == again.verdict == "wrong", report
    assert f"Under {right}," in again.text and "a scale of 2.23214" in again.text, again
    assert check(floors_the_amax, cases=None, replay=report.failing_case).passed


def test_amax():
    report = fp8check.check_amax(lambda x: x.abs().max(), "cpu", 100)
    assert (report.verdict, report.arithmetic) == ("exact", "fp8check/keep-nan"), report
    assert {"rows>=1", "cols>=1"} <= set(report.domain.split())
    assert fp8check.check_amax(lambda x: x.max().item(), "cpu", 100).verdict == "wrong"
    report = fp8check.check_amax(lambda x: x[:, : x.shape[1] // 8 * 8].abs().max(), "cpu", 100)
    assert report.verdict == "wrong" and "tail of a row" in report.diagnosis, report
