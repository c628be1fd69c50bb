import functools

import pytest
import torch

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_grouped_gemm, device="cpu", cases=60)
ROWS = "grouping=offsets scaling=row unchecked"


def product(a, b, scale_a, scale_b, out_dtype, arithmetic="wgmma/promote128"):
    on_host = (x.cpu() for x in (a, b, scale_a, scale_b))
    return reference.gemm(*on_host, out_dtype=out_dtype, arithmetic=arithmetic).to(a.device)


def by_offsets(a, b, scale_a, scale_b, offsets, out, expert=None, arithmetic=None):
    ends = offsets.tolist()
    for group, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
        own = group if expert is None else expert(group, ends)
        rows = slice(first, end)
        of_a = scale_a[rows] if scale_a.dim() == 2 else scale_a
        how = "wgmma/promote128" if arithmetic is None else arithmetic(group)
        out[rows] = product(a[rows], b[own], of_a, scale_b[own], out.dtype, how)


def masked(a, b, scale_a, scale_b, counts, out, tile=64):
    """Like DeepGEMM, it writes whole tiles."""
    for group, count in enumerate(counts.tolist()):
        whole = product(a[group], b[group], scale_a[group], scale_b[group], out.dtype)
        rows = -(-count // tile) * tile if tile > 0 else count // -tile * -tile
        out[group, :rows] = whole[:rows]


@pytest.mark.parametrize(("kernel", "other"), [(by_offsets, "masked"), (masked, "offsets")])
def test_each_grouping_is_exact_and_the_other_is_left_out(device, kernel, other):
    report = check(kernel, device=device)
    assert (report.verdict, report.arithmetic) == ("exact", "wgmma/promote128"), report
    assert report.counts["exact"] == 60 and f"grouping={other}" not in report.domain, report


def test_a_default_check_reaches_every_class():
    report = check(by_offsets, cases=None, domain=ROWS)
    assert report.passed and "NEVER HIT" not in report.text, report


def test_a_row_at_a_groups_edge_that_takes_the_wrong_expert():
    def one_row_late(a, b, scale_a, scale_b, offsets, out):
        late = (offsets + 1).clamp(max=len(a))
        by_offsets(a, b, scale_a, scale_b, late, out)

    report = check(one_row_late, domain=ROWS)
    assert report.failing_case.startswith("grouped_gemm group_m=0,1 n=1 k=1 "), report
    assert "In group 1 of 2" in report.text, report
    assert "row 0 of group 1 is computed with b and scale_b of group 0" in report.diagnosis, report
    assert check(by_offsets, cases=None, replay=report.failing_case).passed


def test_experts_that_are_counted_without_the_empty_groups():
    def expert(group, ends):
        return len({0, *ends[:group]}) - 1

    report = check(functools.partial(by_offsets, expert=expert), domain=ROWS)
    assert "group_m=0,1 " in report.failing_case and "wrong group" in report.diagnosis, report


def test_a_diagnosis_cites_the_groups_of_the_shrunk_case():
    def expert(group, ends):
        return group - (group > 0 and group == len(ends) - 1)

    report = check(functools.partial(by_offsets, expert=expert), domain=ROWS + " n>=16")
    assert "group_m=0,1 " in report.failing_case and "row 0 of group 1 " in report.diagnosis, report


def test_a_masked_tail_that_is_never_written():
    report = check(functools.partial(masked, tile=-16), domain="grouping=masked unchecked")
    assert "group_m=1 " in report.failing_case and "never written" in report.diagnosis, report


def test_one_arithmetic_must_explain_every_group():
    def arithmetic(group):
        return ["wgmma/promote128", "f32/fast"][group]

    line = "grouped_gemm group_m=20,20 n=32 k=512 out.type=f32"
    report = check(functools.partial(by_offsets, arithmetic=arithmetic), cases=None, replay=line)
    assert (report.verdict, report.passed) == ("bounded", False), report


def test_group_sizes_outside_the_domain_are_not_tried():
    def kernel(a, b, scale_a, scale_b, offsets, out):
        by_offsets(a, b, scale_a, scale_b, offsets // 16 * 16, out)

    assert check(kernel, cases=150, domain="grouping=offsets group_m%16").passed
    assert check(kernel, domain="grouping=offsets").verdict == "wrong"


@pytest.mark.gpu
def test_pytorchs_grouped_gemm_is_exact():
    def grouped(a, b, scale_a, scale_b, offsets):
        return torch._scaled_grouped_mm(
            a, b.mT, scale_a[:, 0], scale_b[..., 0], offsets, out_dtype=torch.bfloat16
        )

    domain = (
        "grouping=offsets scaling=row [ab].type=e4m3 out.type=bf16 [ab].layout=row *.ld=0 *.gap=0 "
        "*.offset%16 group_m>=1 n%16 n>=16 k%16 k>=16 unchecked"
    )
    report = check(grouped, device="cuda", cases=200, domain=domain)
    assert report.verdict == "exact", report


@pytest.mark.parametrize("kernel", [by_offsets, masked])
def test_a_declared_domain_need_not_name_the_grouping(kernel):
    report = check(kernel, cases=20, domain="scaling=row unchecked")
    assert (report.verdict, report.counts["refused"]) == ("exact", 0), report


def test_a_domain_may_ask_for_masked_items_of_whole_tiles():
    def whole_tiles(a, b, scale_a, scale_b, counts, out):
        assert a.shape[1] % 64 == 0
        masked(a, b, scale_a, scale_b, counts, out)

    assert check(whole_tiles, cases=20, domain="m_multiple=64 scaling=row").verdict == "exact"
