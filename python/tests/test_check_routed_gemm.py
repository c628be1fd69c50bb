import functools

import torch

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_routed_gemm, device="cpu", cases=60)
ROWS = "scaling=row unchecked"


def moe(a, b, scale_a, scale_b, topk_ids, topk_weights, out, room=None):
    for expert in topk_ids.unique().tolist():
        tokens, slots = (x[:room] for x in torch.nonzero(topk_ids == expert, as_tuple=True))
        rows = a.view(torch.uint8)[tokens].view(a.dtype)
        of_a = scale_a[tokens] if scale_a.dim() == 2 else scale_a
        product = reference.gemm(rows, b[expert], of_a, scale_b[expert])
        if topk_weights is not None:
            product *= topk_weights[tokens, slots, None]
        out[tokens, slots] = product.to(out.dtype)


def test_a_right_kernel_is_exact():
    report = check(moe, cases=100)
    assert (report.verdict, report.arithmetic) == ("exact", "wgmma/promote128"), report
    assert report.counts["exact"] == 100


def test_a_default_check_reaches_every_class():
    report = check(moe, cases=None, domain=ROWS)
    assert report.passed and "NEVER HIT" not in report.text, report


def test_the_weight_of_another_slot():
    def kernel(a, b, scale_a, scale_b, topk_ids, topk_weights, out):
        first = None if topk_weights is None else topk_weights[:, :1].expand_as(topk_ids)
        moe(a, b, scale_a, scale_b, topk_ids, first, out)

    report = check(kernel, domain=ROWS)
    assert report.verdict == "wrong", report
    assert " top_k=2 " in report.failing_case and "weighted=yes" in report.failing_case, report


def test_a_function_that_names_no_weights_gets_none():
    report = check(functools.partial(moe, topk_weights=None), domain=ROWS)
    assert (report.verdict, report.counts["refused"]) == ("exact", 0), report


def test_tokens_past_an_experts_capacity_are_dropped():
    report = check(functools.partial(moe, room=16), domain=ROWS)
    assert report.failing_case.startswith("routed_gemm m=17 n=1 "), report
    assert "those routed to that expert, out[0,0], out[1," in report.text, report


def test_a_wrong_expert_is_named():
    def kernel(a, b, scale_a, scale_b, topk_ids, topk_weights, out):
        moe(a, b, scale_a, scale_b, topk_ids.clamp(max=max(len(b) - 2, 0)), topk_weights, out)

    report = check(kernel, domain=ROWS)
    assert "It takes the wrong group" in report.diagnosis, report
