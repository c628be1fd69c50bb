import functools

import pytest
import torch

import fp8check
from fp8check import reference

check = functools.partial(fp8check.check_delayed_quantize, device="cpu", cases=60)


def delayed(x, active, out_dtype, history, margin, *, extra=0, ages=False, warm=False, keep=True):
    """It multiplies, and reports the multiplier."""
    limit = torch.tensor(torch.finfo(out_dtype).max)
    amaxes, multiplier = [], torch.tensor(1.0)
    values, multipliers = torch.empty(x.shape, dtype=out_dtype), torch.empty(len(x))
    for step, is_active in enumerate(active.tolist()):
        if not (is_active or ages):
            continue
        amax = x[step].abs().max().float() if is_active else torch.tensor(0.0)
        if (warm and step == 0) or not keep:
            multiplier = limit / amax / 2**margin
        values[step] = (x[step].float() * multiplier).clamp(-limit, limit).to(out_dtype)
        multipliers[step] = multiplier
        amaxes = [*amaxes, amax][-max(history + extra, 1) :]
        if max(amaxes) > 0:
            multiplier = limit / max(amaxes) / 2**margin
    return values, multipliers


@pytest.mark.parametrize("warm", [False, True])
def test_a_right_quantizer_is_exact(warm):
    report = check(functools.partial(delayed, warm=warm))
    assert (report.verdict, report.arithmetic) == ("exact", "transformer-engine"), report
    assert check(functools.partial(delayed, warm=warm), convention=report.arithmetic).passed


def test_a_default_check_reaches_every_class():
    report = check(functools.partial(delayed, history=16, margin=0), cases=None)
    assert report.passed and "NEVER HIT" not in report.text, report


def test_our_own_recipe_is_exact():
    def ours(x, active, out_dtype, history):
        values, scales, amaxes = torch.empty(x.shape, dtype=out_dtype), torch.ones(len(x)), []
        for step in active.nonzero().flatten().tolist():
            if amaxes:
                scales[step] = reference.quantize(torch.stack(amaxes[-history:]), None, out_dtype)[
                    1
                ]
            values[step] = reference.quantize(x[step], scales[step], out_dtype)[0]
            amaxes.append(reference.amax(x[step]))
        return values, scales

    report = check(ours)
    assert (report.verdict, report.arithmetic) == ("exact", "fp8check"), report
    assert check(ours, convention="pytorch").verdict == "wrong"


@pytest.mark.parametrize(
    ("fault", "diagnosis"),
    [
        ({"ages": True}, "ages on idle steps"),
        ({"extra": 1}, "for longer than its history"),
        ({"extra": 1000}, "for longer than its history"),
        ({"extra": -1}, "before its history is full"),
        ({"keep": False}, "is not delayed"),
    ],
)
def test_a_history_that_is_kept_wrongly(fault, diagnosis):
    report = check(functools.partial(delayed, history=16, margin=0, **fault), cases=None)
    assert report.verdict == "wrong" and diagnosis in report.diagnosis, report
    assert ("idle=yes" in report.failing_case) == ("ages" in fault), report


def test_codes_that_use_another_scale_than_is_reported():
    def kernel(x, active, out_dtype):
        values, _ = delayed(x, active, out_dtype, 16, 0, keep=False)
        return values, delayed(x, active, out_dtype, 16, 0)[1]

    report = check(kernel)
    assert report.verdict == "wrong" and "in step 0" in report.text, report


def test_overflow_is_a_warning():
    def kernel(x, active, out_dtype):
        multipliers = delayed(x, active, out_dtype, 16, 0)[1]
        return (x.float() * multipliers[:, None, None]).to(out_dtype), multipliers

    report = check(kernel)
    assert report.verdict == "exact" and "overflows" in report.warnings[0], report
