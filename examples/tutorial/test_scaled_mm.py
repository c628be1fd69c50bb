import os

from scaled_mm import scaled_mm

import fp8check

DOMAIN = "scaling=row out.type=f32 unchecked"


def test_scaled_mm() -> None:
    if os.environ.get("TRITON_INTERPRET") == "1":
        # The interpreter adds in NumPy's order, is slow, and misreads NaN and E5M2's subnormals.
        plain = f"{DOMAIN} [ab].type=e4m3 values=normal,revealing,exact,cancelling"
        fp8check.assert_gemm(scaled_mm, "cpu", 40, domain=plain, max_work=1e6, accept_bounded=True)
    else:
        fp8check.assert_gemm(scaled_mm, "cuda", domain=DOMAIN)
