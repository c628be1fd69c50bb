"""What a check saves, `fp8check verify` reads: as wrong, and as exact once its output is right."""

import functools
import subprocess

import pytest
import torch
from support import PROGRAM
from test_check_delayed_quantize import delayed
from test_check_routed_gemm import moe
from test_operand_scales import adding

import fp8check
from fp8check import ops


def dequantize(x, scale, out, scaling):
    out.copy_(ops.dequantize(x, scale, out.dtype, scaling))


def steps(x, active, out, history, margin):
    values, scales = delayed(x, active, out.dtype, history, margin)
    return out.copy_(values), scales


CASES = [
    (moe, "routed_gemm m=9 n=16 k=272 experts=4 top_k=2 weighted=yes scaling=block"),
    (dequantize, "dequantize rows=9 cols=70 scaling=block block=1x32 scale.dtype=e8m0"),
    (steps, "delayed_quantize rows=4 cols=64 steps=9 history=2 margin=1 idle=yes"),
    (adding, "gemm m=9 n=16 k=272 out.type=f32 scaling=block accumulate=yes"),
]


def verify(path):
    return subprocess.run([PROGRAM, "verify", path], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("right", "line"), CASES, ids=[line.split()[0] for _, line in CASES])
def test_a_saved_failure_verifies(tmp_path, right, line):
    outputs = []

    @functools.wraps(right)
    def broken(out, **others):
        result = right(out=out, **others)
        outputs.append(bytes(out.contiguous().view(-1).view(torch.uint8).tolist()))
        out.view(-1)[5] = 96
        outputs.append(bytes(out.contiguous().view(-1).view(torch.uint8).tolist()))
        return result

    check = getattr(fp8check, "check_" + line.split()[0])
    assert check(broken, "cpu", replay=line, save=tmp_path).verdict == "wrong"
    [path] = tmp_path.iterdir()
    assert verify(path).returncode == 1

    saved = path.read_bytes()
    [mended] = {good for good, bad in zip(outputs[::2], outputs[1::2], strict=True) if bad in saved}
    path.write_bytes(saved.replace(outputs[outputs.index(mended) + 1], mended))
    run = verify(path)
    assert run.returncode == 0 and "exact" in run.stdout, run
