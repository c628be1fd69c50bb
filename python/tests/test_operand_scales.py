"""Each operand's scales of a kind and a type of their own, in every product."""

import functools

import pytest
import torch

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_gemm, device="cpu", cases=60)
SHORTHANDS = {"tensor": "tensor,tensor", "row": "row,row", "block": "1x128,128x128"}
KINDS = "none,tensor,row,1x128,128x128,1x32,32x32"
ANY_PAIR = f"scale_?.per={KINDS} scale_?.dtype=f32,bf16,e8m0 unchecked"
MX = "scale_?.per=1x32 scale_?.dtype=e8m0 unchecked"


def for_each_element(scale, kind, operand):
    if scale is None:
        return torch.ones(operand.shape)
    wide = torch.exp2(scale.float() - 127) if scale.dtype == torch.uint8 else scale.float()
    if "x" not in kind:
        return wide.expand(operand.shape)
    rows, cols = map(int, kind.split("x"))
    spread = wide.repeat_interleave(rows, 0).repeat_interleave(cols, 1)
    return spread[: operand.shape[0], : operand.shape[1]]


def any_pair(a, b, scale_a, scale_b, out_dtype, scaling, slices=1):
    kinds = SHORTHANDS.get(scaling, scaling).split(",")
    of_a, of_b = map(for_each_element, (scale_a, scale_b), kinds, (a, b))
    k = a.shape[1]
    depth = min((int(kind.split("x")[1]) for kind in kinds if "x" in kind), default=max(k, 1))
    totals = torch.zeros(slices, len(a), len(b))
    for first in range(0, k, depth):
        block = slice(first, first + depth)
        part = reference.gemm(a[:, block], b[:, block]) * (of_a[:, first, None] * of_b[:, first])
        totals[first // depth // -(-k // (depth * slices))] += part
    return sum(totals[1:], totals[0]).to(out_dtype)


def test_every_pair_is_exact():
    seen = set()

    def kernel(a, b, scale_a, scale_b, out_dtype, scaling):
        seen.add(scaling)
        return any_pair(a, b, scale_a, scale_b, out_dtype, scaling)

    report = check(kernel, cases=400, domain=ANY_PAIR)
    assert (report.verdict, report.counts["exact"]) == ("exact", 400), report
    assert len(seen) == 49


def test_only_the_usual_pairs_are_tried_unasked():
    seen = set()

    def kernel(a, b, scale_a, scale_b, out_dtype, scaling):
        seen.add((scaling, scale_a.dtype, scale_b.dtype))
        return any_pair(a, b, scale_a, scale_b, out_dtype, scaling)

    assert check(kernel, cases=150).passed
    assert seen == {(scaling, torch.float32, torch.float32) for scaling in SHORTHANDS}


def test_a_kernel_that_takes_only_a_rare_pair_is_found_to():
    def kernel(a, b, scale_a, scale_b, out_dtype):
        for x, scale in ((a, scale_a), (b, scale_b)):
            assert scale.shape == tuple(-(-side // 128) for side in x.shape)
        return any_pair(a, b, scale_a, scale_b, out_dtype, "128x128,128x128")

    report = check(kernel)
    assert report.verdict == "exact" and "scale_a.per=128x128" in report.domain, report


@pytest.mark.parametrize("per", ["128x128", "32x32"])
def test_inputs_that_repeat_keep_whole_blocks(per):
    line = f"gemm m=700 n=650 k=130 scaling=block scale_a.per={per} scale_b.per=32x32 repeats=yes"
    assert check(any_pair, cases=None, replay=line).verdict == "exact"


def test_square_scales_on_a_under_split_k():
    def each_slice_starts_at_the_first_scale(a, b, scale_a, scale_b, out_dtype):
        half = -(-scale_a.shape[1] // 2)
        scale_a = scale_a[:, :half].repeat(1, 2)
        return any_pair(a, b, scale_a, scale_b, out_dtype, "128x128,128x128", slices=2)

    domain = "scale_?.per=128x128 unchecked"
    assert check(functools.partial(any_pair, slices=2), domain=domain).verdict == "exact"
    report = check(each_slice_starts_at_the_first_scale, domain=domain)
    assert report.failing_case.startswith("gemm m=1 n=1 k=129 "), report


def test_an_e8m0_bias_that_is_off_by_one():
    def kernel(a, b, scale_a, scale_b, out_dtype, scaling):
        return any_pair(a, b, scale_a - 1, scale_b, out_dtype, scaling)

    report = check(kernel, domain=MX)
    assert report.verdict == "wrong" and "0.5" in report.diagnosis, report


def test_a_batch_and_groups_take_them_too():
    def batched(a, b, scale_a, scale_b, out, scaling):
        for i in range(len(a)):
            of_a, of_b = (None if x is None else x[i] for x in (scale_a, scale_b))
            out[i] = any_pair(a[i], b[i], of_a, of_b, out.dtype, scaling)

    def grouped(a, b, scale_a, scale_b, offsets, out, scaling):
        ends = offsets.tolist()
        for i, rows in enumerate(map(slice, [0, *ends], ends)):
            of_a = scale_a if scale_a is None or scale_a.dim() == 0 else scale_a[rows]
            of_b = None if scale_b is None else scale_b[i]
            out[rows] = any_pair(a[rows], b[i], of_a, of_b, out.dtype, scaling)

    fp8check.assert_batched_gemm(batched, "cpu", 80, domain=ANY_PAIR)
    fp8check.assert_grouped_gemm(grouped, "cpu", 80, domain=f"grouping=offsets {ANY_PAIR}")


def test_a_row_scale_that_is_applied_once_after_the_blocks_is_bounded():
    def kernel(a, b, scale_a, scale_b, out_dtype):
        unscaled = any_pair(a, b, None, scale_b, torch.float32, "none,1x128")
        return (unscaled * scale_a).to(out_dtype)

    domain = "scale_a.per=row scale_b.per=1x128 values=normal scales=random unchecked"
    report = check(kernel, domain=domain, accept_bounded=True)
    assert report.verdict == "bounded" and report.passed, report


def test_packed_and_swizzled_scales_lie_where_their_libraries_say():
    def byte_of(scales, row, block):
        if scales.dtype == torch.int32:
            assert scales.stride() == (1, -(-len(scales) // 4) * 4)
            return scales[row, block // 4] >> 8 * (block % 4) & 0xFF
        tile = row // 128 * (scales.shape[1] // 4) + block // 4
        return scales.flatten()[512 * tile + row % 32 * 16 + row % 128 // 32 * 4 + block % 4]

    def kernel(a, b, scale_a, scale_b, out_dtype):
        blocks = torch.arange(-(-a.shape[1] // 32))
        plain = [
            byte_of(scales, torch.arange(len(x))[:, None], blocks).to(torch.uint8)
            for scales, x in ((scale_a, a), (scale_b, b))
        ]
        return any_pair(a, b, *plain, out_dtype, "1x32,1x32")

    report = check(kernel, domain=MX + " scale_?.packing=packed,swizzled m>=2 n>=2 k>=129")
    assert report.verdict == "exact", report


def adding(a, b, scale_a, scale_b, out, scaling, accumulate, keeps=1):
    product = any_pair(a, b, scale_a, scale_b, torch.float32, scaling)
    out.copy_(product + out * keeps if accumulate else product)


def test_a_function_that_names_accumulate_must_add_to_its_output():
    assert check(adding).verdict == "exact"
    report = check(functools.partial(adding, keeps=0), domain="values=normal unchecked")
    assert report.verdict == "wrong" and "accumulate=yes" in report.failing_case, report
    assert "overwrites its output" in report.diagnosis, report
    with pytest.raises(TypeError, match="must also name out"):
        check(lambda a, b, accumulate: None)
