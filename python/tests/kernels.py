"""Kernels for the checks to judge. They are at the top of a module, so that they can be pickled."""

import ctypes
import time

import torch


def spread(scale, rows, k):
    """Any kind of scale, as one for each element."""
    if scale.numel() == 1 or scale.shape == (rows, 1):
        return scale.reshape(-1, 1)
    scale = scale if len(scale) == rows else scale.repeat_interleave(128, 0)[:rows]
    return scale.repeat_interleave(128, 1)[:, :k]


def dequantize_first(a, b, scale_a, scale_b, bias, out_dtype):
    k = a.shape[1]
    x, w = a.float() * spread(scale_a, len(a), k), b.float() * spread(scale_b, len(b), k)
    return torch.nn.functional.linear(x, w, None if bias is None else bias.float()).to(out_dtype)


def in_f64(a, b, scale_a, scale_b, bias, out_dtype):
    """Tensor and row scales. It raises on block scales, by luck and not by design."""
    out = (a.double() @ b.double().T).float() * scale_a * scale_b.t()
    return (out if bias is None else out + bias.float()).to(out_dtype)


def crashes_on_a_tail(x):
    if x.shape[1] % 8 == 3:
        ctypes.string_at(0)
    return x.abs().max() if x.numel() else 0


def hangs_on_a_tail(x):
    if x.shape[1] == 385:
        time.sleep(1000)
    return x.abs().max() if x.numel() else 0


def kills_the_context(x):
    if x.shape[1] % 8 == 3:
        x.flatten()[torch.full((1,), 1 << 40, device=x.device)]
    return x.abs().max() if x.numel() else 0
