"""NumPy arrays and torch tensors as one thing. PyTorch is touched only if a tensor is given."""

import sys
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: Each format under the name that both libraries give it, and what it travels as (see tensor.h).
CARRIERS = {
    "float8_e4m3fn": "uint8",
    "float8_e5m2": "int8",
    "bfloat16": "int16",
    "float16": "float16",
    "float32": "float32",
}
FP8 = tuple(CARRIERS)[:2]
WIDE = tuple(CARRIERS)[2:]


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def format_of(name: str, dtype: Any, allowed: tuple[str, ...]) -> str:
    text = (
        str(dtype).removeprefix("torch.")
        if str(dtype).startswith("torch.")
        else np.dtype(dtype).name
    )
    if text not in allowed:
        raise TypeError(f"{name} must be {' or '.join(allowed)}, not {text}")
    return text


def carried(name: str, value: Any, allowed: tuple[str, ...]) -> Array:
    """The elements of `value` on the host, as their carrier. Python's numbers are F32."""
    if is_tensor(value):
        carrier = getattr(sys.modules["torch"], CARRIERS[format_of(name, value.dtype, allowed)])
        array: Array = value.detach().view(carrier).cpu().numpy()
        return array
    array = np.asarray(value, np.float32 if isinstance(value, int | float) else None)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    # A field of a record may lie at strides that are no whole number of elements.
    return np.require(array.view(CARRIERS[format_of(name, array.dtype, allowed)]), requirements="A")


def empty(shape: tuple[int, ...], format_name: str) -> Array:
    return np.empty(shape, CARRIERS[format_name])


def like(model: Any, array: Array, format_name: str) -> Any:
    """A carrier as its format, in the library and on the device of `model`."""
    if not is_tensor(model):
        return array.view(getattr(ml_dtypes, format_name, format_name))
    torch = sys.modules["torch"]
    return torch.from_numpy(array).view(getattr(torch, format_name)).to(model.device)
