"""The scales of an FP8 tensor in any of their forms, as the operators take and give them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _tensors as t
from ._shapes import COVERS, blocks, fits, grid

#: In the order of kernels::ScaleLayout.
LAYOUTS = ("row", "col", "packed", "swizzled")
_DTYPES = (torch.float32, torch.bfloat16, torch.uint8, torch.int32)


def from_e8m0(codes: Tensor) -> Tensor:
    """As the exponent field of an F32, which 2^-127 and NaN need a bit of the fraction for."""
    ends = (codes == 0) | (codes == 0xFF)
    return (codes.int() << 23 | ends.int() << 22).view(torch.float32)


def _in_fours(size: int) -> int:
    return 4 * blocks(size, 4)


def empty_e8m0(like: Tensor, shape: Sequence[int], layout: str) -> Tensor:
    """Room for scales of [..., rows, blocks]."""
    *items, rows, cols = shape
    if layout == "packed":
        words = like.new_empty((*items, blocks(cols, 4), _in_fours(rows)), dtype=torch.int32)
        return words.mT[..., :rows, :]
    if layout == "swizzled":
        shape = (*items, 128 * blocks(rows), _in_fours(cols))
    return like.new_empty(shape, dtype=torch.uint8)


def _tiles(padded: Tensor, swizzled: bool) -> Tensor:
    """Takes a matrix of whole tiles from one order to the other."""
    *items, rows, cols = padded.shape
    sides = (cols // 4, 32, 4) if swizzled else (4, 32, cols // 4)
    return padded.reshape(*items, rows // 128, *sides, 4).transpose(-2, -4).reshape(padded.shape)


def arrange(codes: Tensor, target: Tensor, layout: str) -> None:
    """Fills a tensor from `empty_e8m0` with a plain matrix of bytes."""
    cols = target.shape[1] * (4 if layout == "packed" else 1)
    padded = codes.new_zeros(target.shape[0], cols)
    padded[: codes.shape[0], : codes.shape[1]] = codes
    if layout == "packed":
        padded = padded.flatten().view(torch.int32).view(target.shape)
    target.copy_(_tiles(padded, swizzled=False) if layout == "swizzled" else padded)


class Scales(NamedTuple):
    """Of matrices [*items, rows, cols]."""

    tensor: Tensor | None  #: In its full shape, with any strides.
    kind: str
    layout: str  #: "row" stands for any that is not packed or swizzled.
    rows: int
    cols: int

    @staticmethod
    def read(name: str, given: Tensor | None, kind: str, of: Tensor, swizzled: bool) -> "Scales":
        """Checks them against the tensor that they are `of`."""
        *items, rows, cols = of.shape
        if (given is None) != (kind == "none"):
            raise ValueError(f"{name} must be None exactly if its scaling is 'none'")
        if given is None:
            return Scales(None, kind, "row", rows, cols)
        if str(given.dtype) == "torch.float8_e8m0fnu":
            given = given.view(torch.uint8)
        has_blocks = COVERS[kind][1] != 0
        t.require(name, given, _DTYPES if has_blocks else _DTYPES[:3], of.device)
        shape: Sequence[int] = (*items, *grid(kind, rows, cols))
        layout = "row"
        if given.dtype == torch.int32 or (swizzled and has_blocks and given.dtype == torch.uint8):
            layout = "packed" if given.dtype == torch.int32 else "swizzled"
            room = empty_e8m0(given.new_empty(0, device="meta"), shape, layout)
            shape = room.shape
            fit = given.shape == shape if layout == "packed" else given.numel() == room.numel()
        elif kind == "tensor" and given.numel() == 1:
            given, fit = given.reshape(()).expand(shape), True
        else:
            leading, own = given.shape[: len(items)], given.shape[len(items) :]
            fit = list(leading) == items and fits(kind, own, rows, cols)
        t.require_shape(name, given, fit, f"{list(shape)} for {kind}")
        return Scales(given.reshape(shape), kind, layout, rows, cols)

    def export(self) -> tuple[Any, int, int, int]:
        """For the extension's `scales_of`. They are copied only if the kernels need that."""
        tensor, layout = self.tensor, self.layout
        if tensor is not None and layout == "packed":
            shape = (*tensor.shape[:-1], 4 * tensor.shape[-1])
            if (
                tensor.stride()
                != empty_e8m0(tensor.new_empty(0, device="meta"), shape, layout).stride()
            ):
                tensor = empty_e8m0(tensor, shape, layout).copy_(tensor)
            tensor = first_bytes(tensor)
        elif tensor is not None:
            if layout == "row" and not tensor.is_contiguous() and tensor.mT.is_contiguous():
                tensor, layout = tensor.mT, "col"
            tensor = tensor.contiguous().view(-1)
        return t.export(tensor), 1 + list(COVERS).index(self.kind), LAYOUTS.index(layout), 0

    def plain(self) -> "Scales":
        """Neither packed nor swizzled."""
        if self.tensor is None or self.layout == "row":
            return self
        if self.layout == "swizzled":
            codes = _tiles(self.tensor, swizzled=True)
        else:
            codes = self.tensor.new_empty(self.tensor.shape).copy_(self.tensor).view(torch.uint8)
        down, across = grid(self.kind, self.rows, self.cols)
        return self._replace(tensor=codes[..., :down, :across], layout="row")

    def spread(self, depth: int) -> Tensor:
        """Of one matrix on the CPU, as F32: one for each row and each `depth` columns, or all."""
        values = self.plain().tensor
        if values is None:
            values = torch.ones(1, 1)
        values = from_e8m0(values) if values.dtype == torch.uint8 else values.float()
        down, across = (side or 2**62 for side in COVERS[self.kind])
        cols = torch.arange(blocks(self.cols, depth)) * depth
        return values[torch.arange(self.rows) // down][:, cols // across].contiguous()


def first_bytes(tensor: Tensor) -> Tensor:
    """Bytes that start where a tensor of any strides does."""
    return tensor.as_strided((min(tensor.numel(), 1),), (1,)).view(torch.uint8)
