"""MX blocks, E8M0 and padded scales, a transposed copy, and the way back."""

import functools

import pytest
import torch
from support import E4M3

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_quantize, device="cpu", cases=60)
ROWS = "scaling=row unchecked"


def to_mx(x, rule="mx"):
    assert x.shape[1] % 32 == 0
    values, scales = reference.quantize(x.reshape(-1, 32), None, E4M3, "row", convention=rule)
    return values.reshape(x.shape), (scales.view(torch.int32) >> 23).to(torch.uint8)


def by_rows(x, out_dtype):
    return reference.quantize(x, None, out_dtype, "row")


@pytest.mark.parametrize("rule", ["mx", "mx/mx-ceil"])
@pytest.mark.parametrize(
    "domain", [None, "scaling=block block=1x32 scale.dtype=e8m0 out.type=e4m3 cols%32 unchecked"]
)
def test_both_mx_rules_are_exact(rule, domain):
    report = check(functools.partial(to_mx, rule=rule), domain=domain)
    assert (report.verdict, report.arithmetic) == ("exact", rule), report
    assert "block=1x32" in report.domain
    line = "quantize rows=3 cols=64 scaling=block block=1x32 amax=none"
    assert check(functools.partial(to_mx, rule=rule), cases=None, replay=line).passed


def test_an_mx_scale_from_half_of_its_block():
    def kernel(x):
        halves = x.clone().unflatten(1, (-1, 32))
        halves[..., 16:] = 0
        return to_mx(x)[0], to_mx(halves.flatten(1))[1]

    report = check(kernel)
    assert report.verdict == "wrong" and "block=1x32" in report.domain, report


def test_mx_codes_are_open_under_a_nan_scale_and_nowhere_else():
    def kernel(x, under):
        values, scales = to_mx(x)
        values.view(torch.uint8).view(-1, 32)[scales.flatten() == under] = 0x38
        return values, scales

    assert check(functools.partial(kernel, under=255), cases=200).verdict == "exact"
    assert check(functools.partial(kernel, under=0), cases=200).verdict == "wrong"


def test_a_tiny_block_left_unscaled_is_not_blamed_on_a_rounding():
    def kernel(x):
        values, scales = to_mx(x)
        is_tiny = scales.flatten() == 0
        values.view(torch.uint8).view(-1, 32)[is_tiny] &= 0x80
        return values, scales

    report = check(kernel, cases=200)
    assert report.verdict == "wrong" and "extra rounding" not in report.text, report


def test_a_transposed_copy_is_judged():
    def kernel(x, out_dtype, transposed, rows=None):
        values, scales = by_rows(x, out_dtype)
        if transposed is not None:
            transposed[:, :rows] = values[:rows].T
        return values, scales

    assert check(kernel).verdict == "exact"
    assert check(kernel, domain=f"transpose=none,also,only {ROWS}").verdict == "exact"
    for domain in (None, f"transpose=only {ROWS}"):
        report = check(functools.partial(kernel, rows=16), domain=domain)
        assert report.verdict == "wrong" and "transposed" in report.text, report
        assert report.failing_case.startswith("quantize rows=17 cols=1 "), report


def test_the_padding_of_scales_must_be_written():
    def filled(x, out_dtype):
        values, scales = by_rows(x, out_dtype)
        padded = torch.zeros(len(x) + -len(x) % 128, 4)
        padded[: len(x), :1] = scales
        return values, padded

    def unwritten(x, out_dtype):
        values, scales = by_rows(x, out_dtype)
        padded = torch.empty(len(x) + -len(x) % 128, 4)
        padded[: len(x)] = scales
        return values, padded

    domain = f"scale.row_multiple=128 scale.col_multiple=4 {ROWS}"
    report = check(filled, domain=domain)
    assert report.verdict == "exact", report
    report = check(unwritten, domain=domain)
    assert report.verdict == "wrong" and "scale[1,0] is" in report.text, report


def dequantize(x, scale, out_dtype, scaling, through=torch.float32, of_255=torch.nan):
    wide = scale.to(through)
    if scale.dtype == torch.uint8:
        wide = torch.where(scale == 255, of_255, torch.exp2(wide - 127))
    if "x" in scaling:
        rows, cols = map(int, scaling.split("x"))
        wide = wide.repeat_interleave(rows, 0).repeat_interleave(cols, 1)[: len(x), : x.shape[1]]
    return (x.float() * wide).to(out_dtype)


def test_dequantize_is_exact_under_every_kind_of_scale():
    fp8check.assert_dequantize(dequantize, "cpu", 100)
    domain = "scaling=block block=1x32,32x32 scale.dtype=f32,bf16,e8m0"
    fp8check.assert_dequantize(dequantize, "cpu", 100, domain=domain)


def test_a_dequantize_that_reads_the_nan_scale_as_infinity():
    kernel = functools.partial(dequantize, of_255=torch.inf)
    domain = "scaling=block block=1x32 scale.dtype=e8m0"
    report = fp8check.check_dequantize(kernel, "cpu", domain=domain)
    assert "E8M0 scale 255 as infinity" in str(report)


def test_a_dequantize_that_rounds_its_scale():
    report = fp8check.check_dequantize(functools.partial(dequantize, through=torch.bfloat16), "cpu")
    assert report.verdict == "wrong", report
