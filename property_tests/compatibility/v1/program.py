"""A user's program as it was written for release 0.1, on which it passes too.

With --save, and that release on the path, it wrote files/linear.pt.
"""

import functools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import fp8check
from fp8check import ops, reference

CHECKPOINT = Path(__file__).parent / "files/linear.pt"


def gemm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None, out_dtype: Any
) -> Any:
    if a.shape[1] % 16:
        raise NotImplementedError("K must be a multiple of 16")
    return reference.gemm(a, b, scale_a, scale_b, bias, out_dtype, arithmetic="wgmma/promote128")


def halved(scale_a: Tensor, **rest: Any) -> Any:
    return gemm(scale_a=scale_a / 2, **rest)


def quantize(x: Tensor, scale: Tensor | None, out_dtype: Any) -> Any:
    values, made = ops.quantize(x, scale, out_dtype)
    return values if scale is not None else (values, made)


def amax(x: Tensor) -> Any:
    return ops.amax(x)


def use_the_checks(folder: Path) -> None:
    report = fp8check.check_gemm(gemm, "cpu", 30, 1, json=folder / "run.json")
    assert report and (report.verdict, report.arithmetic) == ("exact", "wgmma/promote128"), report
    assert report.counts == {"exact": 30, "wrong": 0, "bounded": 0, "refused": 0}, report
    assert "k%16" in report.domain.split()
    assert json.loads((folder / "run.json").read_text())["summary"]["exact"] == 30

    check = functools.partial(fp8check.check_gemm, device="cpu", domain="k%16 unchecked")
    report = check(halved, save=folder, accept_bounded=False)
    assert not report.passed and report.failing_case and report.diagnosis, report
    assert list(folder.glob("halved-*.safetensors"))
    assert check(gemm, replay=report.failing_case, arithmetic="wgmma/promote128").passed
    assert check(halved, replay=report.failing_case, isolate=True, timeout=60).verdict == "wrong"

    tensor = "scaling=tensor unchecked"
    fp8check.assert_gemm(ops.scaled_mm, "cpu", cases=10)
    fp8check.assert_quantize(quantize, "cpu", 20, domain=tensor, convention="fp8check")
    fp8check.assert_amax(amax, "cpu", 20)
    assert fp8check.check_quantize(quantize, "cpu", 5, domain=tensor)
    assert fp8check.check_amax(amax, "cpu", 5)


def make_model() -> torch.nn.Module:
    return torch.nn.Sequential(ops.Linear(32, 16, dtype=torch.bfloat16, history=4, margin=1))


def step(model: torch.nn.Module, x: Tensor) -> list[Any]:
    """The output and every gradient."""
    x = x.clone().requires_grad_()
    model.zero_grad()
    out = model(x)
    out.backward(out.detach().flip(-1))
    return [out.detach(), x.grad, *(p.grad for p in model.parameters())]


def save_a_checkpoint() -> None:
    torch.manual_seed(0)
    model = make_model()
    for size in (3, 900, 5):
        step(model, size * torch.randn(8, 32).bfloat16())
    x = torch.randn(8, 32).bfloat16()
    resumed = make_model()
    resumed.load_state_dict(model.state_dict())
    torch.save({"model": model.state_dict(), "x": x, "next": step(resumed, x)}, CHECKPOINT)


def resume_from_the_checkpoint() -> None:
    saved = torch.load(CHECKPOINT)

    def continues(state: dict[str, Tensor]) -> bool:
        model = make_model()
        model.load_state_dict(state)
        pairs = zip(step(model, saved["x"]), saved["next"], strict=True)
        return all(torch.equal(*pair) for pair in pairs)

    assert continues(saved["model"])
    # A plain dict has lost the amax histories, and the bits depend on those.
    assert not continues(dict(saved["model"]))


if __name__ == "__main__":
    if sys.argv[1:] == ["--save"]:
        save_a_checkpoint()
    resume_from_the_checkpoint()
    with tempfile.TemporaryDirectory() as scratch:
        use_the_checks(Path(scratch))
