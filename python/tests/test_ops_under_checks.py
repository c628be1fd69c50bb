"""The operators, tried as anyone's function would be, in every form that they take."""

import functools

import pytest
import torch
from support import E4M3, assert_same_bits, normal

import fp8check
from fp8check import ops

FORMS = "scale_?.per=none,tensor,row,1x128,128x128,1x32,32x32 scale_?.dtype=f32,bf16,e8m0"
CASES = {"cpu": 60, "cuda": 400}


def forms(packing):
    return f"{FORMS} scale_?.packing={packing} unchecked"


each_packing = pytest.mark.parametrize("packing", ["none,packed", "swizzled"])


@each_packing
def test_scaled_mm(device, packing):
    def gemm(a, b, scale_a, scale_b, bias, out, scaling, accumulate, fast):
        form = dict(fast=fast, scaling=scaling, swizzled=packing == "swizzled")
        if accumulate:
            return ops.scaled_mm_add_(out, a, b, scale_a, scale_b, **form)
        return ops.scaled_mm(a, b, scale_a, scale_b, bias, out.dtype, **form)

    report = fp8check.check_gemm(gemm, device, CASES[device], domain=forms(packing))
    assert report.verdict == "exact", report


@each_packing
def test_grouped_and_batched(device, packing):
    def grouped(a, b, scale_a, scale_b, out_dtype, scaling, fast, offsets=None, counts=None):
        return ops.scaled_grouped_mm(
            a, b, scale_a, scale_b, offsets, counts, out_dtype, fast, scaling, packing == "swizzled"
        )

    for check in (fp8check.check_grouped_gemm, fp8check.check_batched_gemm):
        report = check(grouped, device, CASES[device] // 2, domain=forms(packing))
        assert report.verdict == "exact", report


@pytest.mark.parametrize(
    ("layout", "rule", "convention"),
    [("row", "floor", "mx"), ("packed", "ceil", "mx/mx-ceil"), ("swizzled", "floor", "mx")],
)
def test_mx_both_ways(device, layout, rule, convention):
    def quantize(x, out_dtype):
        return ops.quantize_mx(x, out_dtype, rule, layout)

    def dequantize(x, scale, out_dtype):
        return ops.dequantize(x, scale, out_dtype, "1x32", layout == "swizzled")

    packing = "none" if layout == "row" else layout
    domain = f"scaling=block block=1x32 scale.dtype=e8m0 scale.packing={packing} unchecked"
    options = dict(device=device, cases=CASES[device] // 2, domain=domain)
    fp8check.assert_quantize(quantize, convention=convention, **options)
    fp8check.assert_dequantize(dequantize, **options)


def test_the_fused_quantizers(device):
    def silu(gate, up, out_dtype, scaling):
        return ops.silu_mul_quantize(gate, up, out_dtype, scaling)

    def norm(x, weight, eps, out_dtype, scaling):
        return ops.rms_norm_quantize(x, weight, eps, out_dtype, scaling)

    fp8check.assert_silu_mul_quantize(silu, device, CASES[device] // 2)
    fp8check.assert_rms_norm_quantize(norm, device, CASES[device] // 2)


def test_the_shapes_of_scales_say_their_kinds(device):
    (a, scale_a), (b, scale_b) = (ops.quantize_mx(normal(n, 96, device=device)) for n in (5, 7))
    named = ops.scaled_mm(a, b, scale_a, scale_b, scaling="1x32,1x32")
    assert_same_bits(ops.scaled_mm(a, b, scale_a, scale_b), named)
    with pytest.raises(ValueError, match="scaling must say its kind"):
        ops.scaled_mm(a, b, scale_a, scale_b, swizzled=True)
    with pytest.raises(ValueError, match=r"scale_b has shape \[7, 3\] but must be \[7, 1\]"):
        ops.scaled_mm(a, b, scale_a, scale_b, scaling="1x32,1x128")


def experts(device):
    a, b = normal(40, 64, device=device).to(E4M3), normal(3, 24, 64, device=device).to(E4M3)
    return functools.partial(ops.scaled_grouped_mm, a, b, None, None)


def test_false_offsets_are_taken_as_the_nearest_that_could_be(device):
    multiply = experts(device)
    false, near = (torch.tensor(x, device=device).int() for x in ([25, -3, 99], [25, 25, 40]))
    assert_same_bits(multiply(false), multiply(near))


@pytest.mark.gpu
def test_a_graph_follows_new_offsets():
    multiply = experts("cuda")
    offsets = torch.tensor([0, 1, 40], device="cuda").int()
    multiply(offsets)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = multiply(offsets)
    offsets.copy_(torch.tensor([17, 39, 40]))
    graph.replay()
    assert_same_bits(out, multiply(offsets))
