"""The models of 16-bit tensor cores, against a kernel that widens its FP8 operands."""

import pytest

import fp8check

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")


@triton.jit(do_not_specialize=["m", "n", "k"])
def kernel(a, b, scale_a, scale_b, out, m, n, k, WIDE: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    cols = tl.program_id(1) * 64 + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, k, 64):
        ks = first + tl.arange(0, 64)
        x = tl.load(a + rows[:, None] * k + ks, (rows < m)[:, None] & (ks < k), 0.0)
        y = tl.load(b + cols[:, None] * k + ks, (cols < n)[:, None] & (ks < k), 0.0)
        total = tl.dot(x.to(tl.float32).to(WIDE), y.to(tl.float32).to(WIDE).T, total)
    total *= tl.load(scale_a) * tl.load(scale_b)
    tl.store(out + rows[:, None] * n + cols, total, (rows < m)[:, None] & (cols < n))


@pytest.mark.gpu
@pytest.mark.parametrize(("wide", "model"), [(tl.float16, "f16-k16"), (tl.bfloat16, "bf16-k16")])
def test_a_widened_product_follows_its_model(wide, model):
    def gemm(a, b, scale_a, scale_b, out):
        (m, k), n = a.shape, len(b)
        kernel[triton.cdiv(m, 64), triton.cdiv(n, 64)](a, b, scale_a, scale_b, out, m, n, k, wide)

    domain = "[mnk]>=1 scaling=tensor *.layout=row *.ld=0 *.offset=0 out.type=f32 unchecked"
    report = fp8check.assert_gemm(
        gemm, "cuda", 500, domain=domain, arithmetic=f"{model}/fast/unfused"
    )
    print(report)
    assert report.counts["exact"] == 500
