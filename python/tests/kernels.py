"""Kernels for the checks to judge. They are at the top of a module, so that they can be pickled."""

import ctypes
import time

import torch

from fp8check import ops, reference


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


def amax(x):
    return x.float().abs().amax()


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


def right_gemm(a, b, scale_a, scale_b, bias, out_dtype, arithmetic="wgmma/promote128"):
    return reference.gemm(a, b, scale_a, scale_b, bias, out_dtype, arithmetic=arithmetic)


def beyond(tensor, first, count):
    """Elements counted from a tensor's first, whether or not it has them, as a pointer gives."""
    width = tensor.element_size()
    storage = torch._C._construct_storage_from_data_pointer(
        tensor.data_ptr() + first * width, tensor.device, count * width
    )
    return tensor.new_empty(0).set_(storage)


def stores_a_row_too_many(**given):
    result = right_gemm(**given)
    out = torch.empty(result.shape, dtype=result.dtype).copy_(result)
    if len(out) % 16 and out.numel():
        beyond(out, out.numel(), out.shape[1]).zero_()
    return out


def reads_what_nothing_wrote(**given):
    torch.empty(64, device="cuda").sum()
    return ops.scaled_mm(**given)
