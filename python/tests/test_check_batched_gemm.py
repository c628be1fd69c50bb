import pytest

import fp8check
from fp8check import ops


def looped(a, b, scale_a, scale_b, out):
    for i in range(len(a)):
        own_a, own_b = (scale[i] if scale.dim() == 3 else scale for scale in (scale_a, scale_b))
        out[i] = ops.scaled_mm(a[i], b[i], own_a, own_b, None, out.dtype, batch_invariant=True)


def first_scales(a, b, scale_a, scale_b, out):
    looped(a, b, scale_a[:1].expand_as(scale_a), scale_b[:1].expand_as(scale_b), out)


def test_a_loop_over_our_gemm_is_exact(device):
    report = fp8check.assert_batched_gemm(looped, device, 60, domain="shared_scales=no,yes")
    assert (report.arithmetic, report.counts["exact"]) == ("wgmma/promote128", 60), report


def test_a_function_may_return_its_output():
    def bmm(a, b, scale_a, scale_b, out_dtype):
        if scale_a.shape[2] != 1:
            raise NotImplementedError("no block scales")
        return ((a.double() @ b.double().mT).float() * scale_a * scale_b.mT).to(out_dtype)

    report = fp8check.check_batched_gemm(bmm, "cpu", 40)
    assert report.passed and "scaling=block" not in report.domain, report


def test_a_fault_is_shrunk_diagnosed_and_replayed():
    report = fp8check.check_batched_gemm(first_scales, "cpu", 20, domain="scaling=row unchecked")
    assert report.failing_case.startswith("batched_gemm batch=2 m=1 n=1 k=1 "), report
    assert "scales of item 0" in report.diagnosis, report
    assert fp8check.check_batched_gemm(looped, "cpu", replay=report.failing_case).passed
    with pytest.raises(AssertionError, match='replay="batched_gemm batch=2 m=1'):
        fp8check.assert_batched_gemm(first_scales, "cpu", replay=report.failing_case)
