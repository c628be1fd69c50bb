import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
from support import BF16, E4M3, assert_same_bits, normal

from fp8check import ops, reference


def test_numpy_and_torch_give_the_same_bits(device):
    x, w = normal(5, 300, device=device), normal(130, 300, device=device)
    (a, sa), (b, sb) = (
        reference.quantize(x, scaling="1x128"),
        reference.quantize(w, scaling="128x128"),
    )
    out = reference.gemm(a, b, sa, sb, out_dtype=BF16)
    assert out.device == x.device
    assert_same_bits((a, sa), ops.quantize(x, scaling="1x128"))

    x, w = (t.float().cpu().numpy().astype(ml_dtypes.bfloat16) for t in (x, w))
    (a, sa), (b, sb) = (
        reference.quantize(x, scaling="1x128"),
        reference.quantize(w, scaling="128x128"),
    )
    on_numpy = reference.gemm(np.asfortranarray(a), b, sa, sb, out_dtype=ml_dtypes.bfloat16)
    assert (a.dtype, on_numpy.dtype) == (ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16)
    assert np.array_equal(on_numpy.astype(np.float32), out.float().cpu().numpy())
    assert np.array_equal(
        reference.gemm(a[::-1], b, sa[::-1], sb)[::-1], reference.gemm(a, b, sa, sb)
    )


def test_known_values():
    x = np.array([2800, np.nan, -1e9], np.float32)
    assert reference.quantize(x, 7.0)[0].view(np.uint8).tolist() == [0x7D, 0x7F, 0xFE]
    assert reference.quantize(x, 7.0, convention="divide/overflow")[0][0] == 384
    assert reference.amax(x) == 1e9 and np.isnan(reference.amax(x, convention="pytorch"))

    row = np.ones((1, 4224), ml_dtypes.float8_e4m3fn)
    row[0, :128] = [256] + [0] * 127
    assert reference.gemm(row, row).item() == 69632
    assert reference.gemm(row, row, arithmetic="wgmma/fast").item() == 65536


def test_verify():
    a, b = normal(9, 700).to(E4M3), normal(7, 700).to(E4M3)
    out = reference.gemm(a, b, 0.3, arithmetic="mma-hopper/fast")
    assert reference.verify(out, a, b, 0.3)
    judgement = reference.verify(out, a, b, 0.6)
    assert judgement.verdict == "wrong" and "constant factor of 0.5" in judgement.diagnosis


def test_mistakes_are_named():
    a = torch.zeros(2, 3).to(E4M3)
    with pytest.raises(TypeError, match="b must be float8"):
        reference.gemm(a, a.float())
    with pytest.raises(ValueError, match=r"scale_a has shape \[5\]"):
        reference.gemm(a, a, torch.ones(5))
    with pytest.raises(ValueError, match="found 'te'"):
        reference.amax(a.float(), convention="te")


def test_it_needs_no_pytorch():
    code = "import sys, fp8check; fp8check.reference.amax(1.0); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
