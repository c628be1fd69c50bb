from scaled_mm import scaled_mm

import fp8check


def test_scaled_mm() -> None:
    fp8check.assert_gemm(scaled_mm, cases=40, domain="scaling=row out.type=f32 unchecked")
