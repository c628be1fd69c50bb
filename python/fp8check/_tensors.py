"""Checks on torch tensors, and handing them to the extension."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

E4M3 = torch.float8_e4m3fn
E5M2 = torch.float8_e5m2
FP8 = (E4M3, E5M2)
WIDE = (torch.bfloat16, torch.float16, torch.float32)

#: The integers that the narrow formats travel as; see python/src/tensor.h.
CARRIERS = {E4M3: torch.uint8, E5M2: torch.int8, torch.bfloat16: torch.int16}


def require_dtype(name: str, dtype: torch.dtype, allowed: Collection[torch.dtype]) -> None:
    if dtype not in allowed:
        raise TypeError(f"{name} must be {' or '.join(map(str, allowed))}, not {dtype}")


def require(
    name: str, tensor: Tensor, dtypes: Collection[torch.dtype], device: torch.device
) -> None:
    require_dtype(name, tensor.dtype, dtypes)
    if tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device} but must be on {device}, as the first is")


def require_choice(name: str, given: str, choices: Collection[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} is {given!r} but must be one of {', '.join(choices)}")


def require_shape(name: str, tensor: Tensor, fits: bool, wanted: str) -> None:
    if not fits:
        raise ValueError(f"{name} has shape {list(tensor.shape)} but must be {wanted}")


def require_scalars(device: torch.device, **scalars: Tensor) -> None:
    for name, scalar in scalars.items():
        require(name, scalar, [torch.float32], device)
        require_shape(name, scalar, scalar.numel() == 1, "one element")


def as_matrix(tensor: Tensor) -> Tensor:
    """Merges the leading dimensions."""
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1] if tensor.dim() else 1)


def in_rows(matrix: Tensor) -> bool:
    rows, cols = matrix.shape
    return (cols <= 1 or matrix.stride(1) == 1) and (rows <= 1 or matrix.stride(0) >= cols)


def export(tensor: Tensor | None) -> Any:
    if tensor is None:
        return None
    if tensor.numel() == 1 and tensor.dim() > 2:
        tensor = tensor.view(())
    return to_dlpack(tensor.view(CARRIERS.get(tensor.dtype, tensor.dtype)))


def export_rows(tensor: Tensor) -> Any:
    """As a matrix whose rows are contiguous, copied only if they are not."""
    matrix = as_matrix(tensor)
    return export(matrix if in_rows(matrix) else matrix.contiguous())


def export_operand(tensor: Tensor) -> Any:
    """As a matrix whose rows or columns are contiguous, copied only if neither are."""
    matrix = as_matrix(tensor)
    return export(matrix) if in_rows(matrix.t()) and min(matrix.shape) > 1 else export_rows(matrix)


def export_bias(bias: Tensor | None) -> Any:
    if bias is None or bias.numel() == 0:
        return None
    return export(bias if bias.stride(0) > 0 else bias.contiguous())


@contextmanager
def current_stream(device: torch.device) -> Iterator[int]:
    """Makes `device` current, and gives its current stream."""
    if device.type == "cpu":
        yield 0
    elif device.type == "cuda":
        with torch.cuda.device(device):
            yield torch.cuda.current_stream().cuda_stream
    else:
        raise ValueError(f"the tensors are on {device} but must be on a CPU or a CUDA device")


def allocator(device: torch.device) -> Callable[[int], Any]:
    return lambda size: export(torch.empty(size, dtype=torch.uint8, device=device))
